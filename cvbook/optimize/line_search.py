"""Armijo backtracking, and a check on the point where a search gives up."""

import math

import numpy as np
from scipy.linalg import norm

from cvbook.checks import Array
from cvbook.optimize.objective import Objective, Point
from cvbook.optimize.result import Status, Trial

EPSILON = float(np.finfo(float).eps)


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


def diagnose(objective: Objective, point: Point, gradient: Array) -> Status:
    """Tell a minimum from a wrong gradient, by measuring the slope that the gradient claims."""
    claimed = length(gradient)
    if claimed == 0:
        return Status.CONVERGED
    for h in (length(point.w) or 1.0) * np.array([1e-6, 1e-9, 1e-12]):
        move = h * (gradient / claimed)
        ahead, behind = objective.at(point.w + move).loss, objective.at(point.w - move).loss
        if not math.isfinite(ahead - behind):
            continue
        promised, measured = h * claimed, (ahead - behind) / 2
        blur = 10 * abs(ahead + behind - 2 * point.loss) + 1e3 * EPSILON * abs(point.loss)
        wrong = promised > blur and abs(measured - promised) > 0.1 * promised
        return Status.BAD_GRADIENT if wrong else Status.CONVERGED
    return Status.DIVERGED
