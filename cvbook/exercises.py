"""Checks for the book's exercises. Each says what is wrong with an answer."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvbook.checks import as_inexact


class WrongAnswer(AssertionError):
    """An exercise's answer is missing or wrong."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this line in place of a traceback."""
        return [f"Not yet: {self}"]


def answered(answer: Any) -> Any:
    """Return the answer, unless it is still the starter's ``...``."""
    parts = answer if isinstance(answer, tuple | list) else [answer]
    if any(part is ... or part is None for part in parts):
        raise WrongAnswer("there is no answer; replace the ... with your own code")
    return answer


def check_that(holds: Any, otherwise: str) -> None:
    """Pass if a condition holds, and otherwise say what is wrong."""
    if not np.all(holds):
        raise WrongAnswer(otherwise)
    print("Correct.")


def check(
    answer: Any,
    expected: ArrayLike,
    tolerance: float = 1e-6,
    mistakes: Mapping[str, ArrayLike] | None = None,
) -> None:
    """Compare an answer with the expected value, relative to its largest entry.

    ``mistakes`` maps a hint to the value that a likely slip would give.
    """
    right = as_inexact(expected)
    try:
        given = as_inexact(answered(answer), "the answer")
    except (TypeError, ValueError) as error:
        raise WrongAnswer(str(error)) from None
    if given.squeeze().shape != right.squeeze().shape:
        raise WrongAnswer(f"the answer has shape {given.shape}, but should have {right.shape}")
    if not np.isfinite(given).all():
        raise WrongAnswer("the answer contains NaN or inf")
    given = given.reshape(right.shape)

    def matches(value: ArrayLike) -> bool:
        return bool(abs(given - value).max() <= tolerance * (np.abs(value).max() or 1))

    slips = dict(mistakes or {}) | {
        "the sign is wrong": -right,
        "this is the conjugate of the right answer": right.conj(),
        "the imaginary part has been dropped": right.real,
        "this is twice the right answer": 2 * right,
        "this is half the right answer": right / 2,
    }
    fallback = f"the answer is off by up to {abs(given - right).max():.3g}"
    check_that(matches(right), next((hint for hint in slips if matches(slips[hint])), fallback))
