"""Compare an answer with what is expected, and give a hint where the slip is a known one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvbook.checks import Array, as_inexact

FAIR = 0.01  # three significant digits always pass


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


def require(holds: Any, otherwise: str) -> None:
    """Say what is wrong, unless a condition holds."""
    if not np.all(holds):
        raise WrongAnswer(otherwise)


def numbers(answer: Any, shape: tuple[int, ...] = (), real: bool = False) -> Array:
    """Return the answer as finite numbers of this shape. Axes of length one do not matter."""
    try:
        given = as_inexact(answered(answer), "the answer")
    except (TypeError, ValueError) as error:
        raise WrongAnswer(str(error)) from None
    wanted = f"have shape {shape}" if shape else "be one number"
    fits = given.squeeze().shape == tuple(length for length in shape if length != 1)
    require(fits, f"the answer has shape {given.shape}, but should {wanted}")
    require(np.isfinite(given), "the answer contains NaN or inf")
    require(not (real and given.imag.any()), "the answer should be real")
    return (given.real if real else given).reshape(shape)


def compare(
    answer: Any,
    expected: ArrayLike,
    tolerance: float = FAIR,
    mistakes: Mapping[str, ArrayLike] | None = None,
) -> None:
    """Require the expected value, within a share of its largest entry.

    ``mistakes`` maps a hint to the value that a likely slip would give.
    """
    right = as_inexact(expected)
    given = numbers(answer, right.shape)

    def matches(value: ArrayLike) -> bool:
        return bool(abs(given - value).max() <= tolerance * (np.abs(value).max() or 1))

    slips = dict(mistakes or {}) | {
        "the sign is wrong": -right,
        "this is the conjugate of the right answer": right.conj(),
        "the imaginary part has been dropped": right.real,
        "this is twice the right answer": 2 * right,
        "this is half the right answer": right / 2,
    }
    if not matches(right):
        hints = (hint for hint in slips if matches(slips[hint]))
        # For a single number, the size of the error would give the answer away.
        gap = f"up to {abs(given - right).max():.3g}" if right.size > 1 else "more than rounding"
        raise WrongAnswer(next(hints, f"the answer is off by {gap}"))


def check_that(holds: Any, otherwise: str) -> None:
    """For an exercise of your own: print "Correct." if a condition holds, or raise the hint."""
    require(holds, otherwise)
    print("Correct.")


def check(
    answer: Any,
    expected: ArrayLike,
    tolerance: float = 1e-6,
    mistakes: Mapping[str, ArrayLike] | None = None,
) -> None:
    """For an exercise of your own: compare an answer with a value, relative to its largest entry.

    ``mistakes`` maps a hint to the value that a likely slip would give.
    """
    compare(answer, expected, tolerance, mistakes)
    print("Correct.")
