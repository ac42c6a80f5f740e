"""Armijo backtracking."""

import math

import numpy as np
from scipy.linalg import norm

from cvbook.checks import Array
from cvbook.optimize.objective import Objective, Point
from cvbook.optimize.result import Trial


def backtrack(
    objective: Objective, start: Point, direction: Array, slope: float, armijo: float, shrink: float
) -> tuple[Point, list[Trial]]:
    """Shrink the step from 1 until E(w + η d) ≤ E(w) + armijo · η · slope.

    Return the point and all the trials. If no step will do, the point is ``start``.
    """
    step, trials = 1.0, []
    while True:
        point = objective.at(start.w + step * direction)
        trials.append(Trial(step, point.loss))
        # NaN and inf fail this test, so a trial outside the domain backs off too.
        if -math.inf < point.loss <= start.loss + armijo * step * slope:
            return point, trials
        if step == 0 or (point.loss == start.loss and np.array_equal(point.w, start.w)):
            return start, trials
        step *= shrink


def length(v: Array) -> float:
    """Return ‖v‖, even where its square would overflow or underflow."""
    return float(norm(v, check_finite=False))
