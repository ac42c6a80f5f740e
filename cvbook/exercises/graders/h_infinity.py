"""The exercises of "H∞ learning"."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cvbook.checks import Array
from cvbook.exercises.comparing import compare, numbers, require


def opponent(disturbance: Any, error_matrix: Callable[..., Array], scales: Array) -> None:
    T = error_matrix(scales, np.inf)
    u = numbers(disturbance, T.shape[1:], real=True)
    require(u.any(), "a disturbance of zero has no energy ratio")

    def ratio(u: Array) -> float:
        return float(np.sum((T @ u) ** 2) / (u @ u))

    opposed = ratio(np.r_[-u[0], u[1:]]) > ratio(u)
    hint = "the starting error works against the noise" if opposed else "try another rate of fading"
    require(ratio(u) > 2, f"the energy ratio is {ratio(u):.2f}; {hint}")


def price(limit: Any) -> None:
    c = 1 - 1.7**-2
    mistakes = {
        "that is the limit of kP, and P is no longer a variance": 1 / c,
        "that is the Kalman filter's limit, with c = 1": 1,
        "that is the limit of V; multiply by k": 0,
    }
    compare(limit, 1 / (c * (2 - c)), mistakes=mistakes)
