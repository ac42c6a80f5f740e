"""The exercises of "Line search"."""

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

import cvbook as cv
from cvbook.exercises.comparing import compare, numbers, require


def _line(bottom: float, edge: float = np.inf, beyond: float = np.nan) -> Callable[..., Any]:
    """Return a parabola that ends at an edge, and that stops a search which would never end."""
    calls = count()

    def phi(eta: Any) -> Any:
        require(next(calls) < 5000, "the search does not end; does the step shrink at each trial?")
        return np.where(eta < edge, 3 + (eta - bottom) ** 2, beyond)[()]

    return phi


def own(answer: Callable[..., Any]) -> None:
    def search(bottom: float, c1: float, *edge: float) -> Any:
        return numbers(answer(_line(bottom, *edge), -2 * bottom, c1), real=True)

    require(abs(search(3, 0.5) - 1) < 0.01, "where the full step is good enough, return 1")
    for bottom, c1, step in [
        (0.1, 0.5, 1 / 16),
        (0.1, 0.01, 1 / 8),
        (0.7, 0.8, 1 / 4),
        (0.003, 0.5, 1 / 512),
    ]:
        slips = {
            "the step is too long; does your test use c1, η and the slope?": 2 * step,
            "the step was halved once too often": step / 2,
        }
        compare(search(bottom, c1), step, mistakes=slips)
    for beyond in (np.nan, np.inf):
        compare(search(2, 0.5, 0.3, beyond), 1 / 4, mistakes={f"a loss of {beyond} passed": 1})


def interpolate(answer: Callable[..., Any]) -> None:
    for bottom, bend, eta in [(0.3, 1.0, 1.5), (0.1, 7.0, 0.25), (1.2, 0.4, 5.0)]:
        height, value = (2 + bend * (step - bottom) ** 2 for step in (0, eta))
        slips = {
            "check the power of η": bottom / eta,
            "check the power of η; a square is written eta**2": 2 * bottom / eta,
        }
        compare(answer(height, -2 * bend * bottom, eta, value), bottom, mistakes=slips)


def twins(answer: Any) -> None:
    net, x, y = cv.MLP((1, 2, 1)), [0, 1, 2], [0, 0, 0]
    w = numbers(answer, (net.n_weights,))
    loss, size = net.loss(w, x, y), np.linalg.norm(net.gradient(w, x, y))
    require(abs(w) >= 0.5, f"the smallest weight has modulus {abs(w).min():.3g}, below 0.5")
    require(np.isfinite(loss), "the loss is not finite; is a sample exactly on a pole?")
    require(loss < 10, f"the loss is {loss:.3g}; can two large outputs cancel?")
    require(size > 1e6, f"the gradient's length is only {size:.3g}; where is g steep?")
