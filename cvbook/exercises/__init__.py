"""Checks for the book's exercises. Each says what is wrong with an answer, and never gives it."""

from cvbook.exercises.comparing import WrongAnswer, answered, check, check_that
from cvbook.exercises.grading import grade

__all__ = ["WrongAnswer", "answered", "check", "check_that", "grade"]
