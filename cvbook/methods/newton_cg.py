"""Newton's method, with the equations solved only roughly, by conjugate gradients."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np

from cvbook.checks import Array, check_count, length
from cvbook.methods.descent import Curvature, LineSearchMethod, Move
from cvbook.optimize.krylov import conjugate_gradients
from cvbook.optimize.objective import Point

SHORT = 1e-3  # of the radius: a move along which the gradient is as good as linear


def truncated_newton(
    times: Callable[[Array], Array], b: Array, radius: float, unsolved: float, most: int
) -> tuple[Array, int]:
    """Solve Hessian · d = b within a radius, as Steihaug does. Return d and the products made."""
    d, products = np.zeros_like(b), 0
    for products, turn in enumerate(islice(conjugate_gradients(times, b), most), 1):
        if not (turn.curvature > 0 and length(turn.d) < radius):
            return to_edge(d, turn.direction, radius), products
        d = turn.d
        if turn.unsolved <= unsolved:
            break
    return d, products


def to_edge(d: Array, direction: Array, radius: float) -> Array:
    """Go on from d along a direction, until the length is ``radius``."""
    inside, unit = d / radius, direction / length(direction)
    along = inside @ unit
    return d + radius * (np.sqrt(along**2 + 1 - inside @ inside) - along) * unit


class TrustRegion(Curvature):
    """No estimate is kept: only the radius within which Newton's model has lately held."""

    lifetime = 25  # it cannot learn that the units have changed, and loses nothing by a reset

    def __init__(self, products: int) -> None:
        self.products, self.radius, self.steepest = products, 0.0, 0.0

    def update(self, move: Move) -> Array:
        s, _, gradient, step, hessian_times = move
        self.radius = max(self.radius, 2 * length(s)) if step == 1 else length(s)
        self.learnt, self.evaluations, size = True, 0, length(gradient)
        if not (0 < size < math.inf and self.radius):
            return 0 * gradient

        def times(v: Array) -> Array:  # in units that make the radius and the gradient 1
            stretch = SHORT / length(v)
            change = hessian_times((self.radius * stretch * v).view(gradient.dtype))
            return change.view(float) / (stretch * size)

        # The nearer the minimum, the closer the solution, so that convergence is superlinear.
        self.steepest = max(self.steepest, size)
        unsolved = min(0.5, math.sqrt(size / self.steepest))
        b = -gradient.view(float) / size
        d, self.evaluations = truncated_newton(
            times, b, 1.0, unsolved, min(self.products, 4 * len(b))
        )
        return (self.radius * d).view(gradient.dtype)


@dataclass(frozen=True)
class NewtonCG(LineSearchMethod):
    """Newton's method from products with the Hessian, in memory linear in the weights.

    Conjugate gradients solve for each step, and stop early at negative curvature or at the edge
    of a trust region. The products are exact for an ``MLP`` with squared error, and otherwise
    differences of the gradient. Each counts as an evaluation.

    Args:
        products: The most products in one iteration.

    The other settings are those of :class:`BFGS`.
    """

    products: int = 100
    max_iter = 2_000

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.products, "products")

    def curvature(self, point: Point, scale: float) -> Curvature:
        return TrustRegion(self.products)
