"""The directions in which a probe begins. Their number is bounded, however many unknowns."""

from itertools import islice

import numpy as np

from cvbook.checks import FEW_UNKNOWNS, Array
from cvbook.optimize.krylov import conjugate_gradients
from cvbook.optimize.probes.scales import Terrain, equilibrate, finite, first_lengths, signs

KRYLOV_STEPS = 32


def first_frame(terrain: Terrain, x: Array, level: Array) -> Array:
    """Return each unknown's axis if they are few, and else six directions that promise most."""
    if x.shape[1] <= FEW_UNKNOWNS:
        return first_lengths(x)[..., None] * np.eye(x.shape[1])
    lengths, gradient = equilibrate(terrain, x, level), terrain.gradients(x)
    directions = []
    for b in (finite(-gradient * lengths / level[:, None]), signs(2, x.shape[1]) + 0 * x):
        directions += [b, *newton_directions(terrain, x, gradient, lengths, level, b)]
    basis, _ = np.linalg.qr(finite(np.stack(directions, axis=2)))
    return basis.mT * lengths[:, None]


def newton_directions(
    terrain: Terrain, x: Array, gradient: Array, lengths: Array, level: Array, b: Array
) -> tuple[Array, Array]:
    """Start to solve Hessian · d = b, with each unknown measured in its length.

    Return d, and the last search direction. That one curves downwards if any did.
    """

    def times(v: Array) -> Array:
        size = abs(v).max(axis=1, keepdims=True)
        change = terrain.gradients(x + finite(v * lengths / size)) - gradient
        return finite(change * lengths * (size / level[:, None]))

    d, direction, going = np.zeros_like(b), b, b.any(axis=1, keepdims=True)
    for turn in islice(conjugate_gradients(times, b), KRYLOV_STEPS):
        direction, going = np.where(going, turn.direction, direction), going & (turn.curvature > 0)
        d, going = np.where(going, turn.d, d), going & (turn.unsolved > 1e-6)
        if not going.any():
            break
    return d, direction
