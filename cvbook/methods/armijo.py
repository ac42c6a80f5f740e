"""Line searches. Each returns a point and all its trials, with the accepted one last."""

import math

import numpy as np

from cvbook.checks import Array
from cvbook.optimize.objective import Point
from cvbook.optimize.result import Trial


def backtrack(
    start: Point, direction: Array, slope: float, armijo: float, shrink: float
) -> tuple[Point, list[Trial]]:
    """Shrink the step from 1 until E(w + η d) ≤ E(w) + armijo · η · slope.

    If no step will do, the point is ``start``.
    """
    step, trials = 1.0, []
    while True:
        point = start.objective.at(start.w + step * direction)
        trials.append(Trial(step, point.loss))
        # NaN and inf fail this test, so a trial outside the domain backs off too.
        if -math.inf < point.loss <= start.loss + armijo * step * slope:
            return point, trials
        if step == 0 or (point.loss == start.loss and np.array_equal(point.w, start.w)):
            return start, trials
        step *= shrink


def refine(
    start: Point, direction: Array, slope: float, point: Point, trials: list[Trial]
) -> tuple[Point, list[Trial]]:
    """Move an accepted step to the bottom of its parabola, for as long as that is lower."""
    while point is not start:
        step = trials[-1].step
        bend = point.loss - start.loss - slope * step
        bottom = min(-slope * step / (2 * bend), 10) * step if bend > 0 else 10 * step
        trial = start.objective.at(start.w + bottom * direction)
        if not -math.inf < trial.loss < point.loss:
            return point, [*trials[:-1], Trial(bottom, trial.loss), trials[-1]]
        point, trials = trial, [*trials, Trial(bottom, trial.loss)]
        if bottom < 2 * step:
            break
    return point, trials
