"""Nonlinear conjugate gradients: each direction keeps a share of the last one."""

from dataclasses import dataclass

from cvbook.checks import Array, length
from cvbook.methods.armijo import refine
from cvbook.methods.descent import Curvature, LineSearchMethod, Move
from cvbook.optimize.objective import Point
from cvbook.optimize.result import Trial
from cvbook.wirtinger import inner


class LastMove(Curvature):
    """The last move is all that is remembered."""

    def update(self, move: Move) -> Array:
        s, u, gradient, _, _ = move
        self.learnt, su, size = True, inner(s, u), length(gradient)
        if not (su > 0 and size > 0):  # nothing is known of the curvature, so go twice as far
            return -2 * length(s) / (size or 1) * gradient
        down = gradient / size
        direction = -down + max(inner(down, u) / su, 0) * s  # so that directionᵀ u = 0
        # The first trial is for a step that gains as much as the last.
        return direction * abs(inner(s, gradient - u) / (inner(direction, gradient) or size))


@dataclass(frozen=True)
class ConjugateGradient(LineSearchMethod):
    """Hestenes and Stiefel's conjugate gradients, restarted when their factor is negative.

    It stores only a few vectors. It needs a closer search than Armijo's, so each accepted step
    is moved to the bottom of a parabola. The settings are those of :class:`BFGS`.
    """

    def curvature(self, point: Point, scale: float) -> Curvature:
        return LastMove()

    def search(self, start: Point, direction: Array, slope: float) -> tuple[Point, list[Trial]]:
        return refine(start, direction, slope, *super().search(start, direction, slope))
