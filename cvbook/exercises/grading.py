"""Run an exercise's grader on a reader's answer, so that neither can disturb the other."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from importlib import import_module
from typing import Any

import numpy as np

from cvbook.exercises.comparing import WrongAnswer, answered
from cvbook.strict import is_strict


def grade(exercise: str, /, *answers: Any, **context: Any) -> None:
    """Print "Correct.", or what is wrong with an answer.

    Args:
        exercise: The chapter and the exercise, as in ``"first_network.forward"``.
        answers: The reader's values or functions.
        context: Any of the chapter's own variables that the exercise is about.
    """
    chapter, name = exercise.split(".")
    grader = getattr(import_module(f"cvbook.exercises.graders.{chapter}"), name)
    try:
        with np.errstate(all="ignore"):
            attempt(grader, [isolated(answer) for answer in answers], deepcopy(context))
    except WrongAnswer as wrong:
        if is_strict():
            raise
        print(f"Not yet: {wrong}")
    else:
        print("Correct.")


def attempt(grader: Callable[..., None], answers: list[Any], context: dict[str, Any]) -> None:
    """An answer can go wrong in more ways than a grader foresees, and each gets one line."""
    try:
        grader(*answers, **context)
    except WrongAnswer:
        raise
    except Exception as error:
        raise WrongAnswer(f"trying the answer raised {type(error).__name__}: {error}") from error


def isolated(answer: Any) -> Any:
    """Return a copy of a value, or a function that works on copies and returns one."""
    if not inspect.isroutine(answer):
        return deepcopy(answered(answer))

    def call(*arguments: Any) -> Any:  # by position, so that the reader may rename them
        return deepcopy(answered(answer(*deepcopy(arguments))))

    return call
