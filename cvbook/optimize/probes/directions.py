"""The directions in which a probe begins. Their number is bounded, however many unknowns."""

import numpy as np

from cvbook.checks import FEW_UNKNOWNS, Array
from cvbook.optimize.probes.scales import Terrain, equilibrate, finite, first_lengths, signs

KRYLOV_STEPS = 32


def first_frame(terrain: Terrain, x: Array, level: Array) -> Array:
    """Return each unknown's axis if they are few, and else six directions that promise most."""
    if x.shape[1] <= FEW_UNKNOWNS:
        return first_lengths(x)[..., None] * np.eye(x.shape[1])
    lengths, gradient = equilibrate(terrain, x, level), terrain.gradients(x)
    directions = []
    for b in (finite(-gradient * lengths / level[:, None]), signs(2, x.shape[1]) + 0 * x):
        directions += [b, *conjugate_gradients(terrain, x, gradient, lengths, level, b)]
    basis, _ = np.linalg.qr(finite(np.stack(directions, axis=2)))
    return basis.mT * lengths[:, None]


def conjugate_gradients(
    terrain: Terrain, x: Array, gradient: Array, lengths: Array, level: Array, b: Array
) -> tuple[Array, Array]:
    """Start to solve Hessian · d = b, with each unknown measured in its length.

    Return d, and the last search direction. That one curves downwards if any did.
    """
    d, residual, direction = np.zeros_like(b), b, b
    square = first_square = np.vecdot(b, b)[:, None]
    going = square > 0
    for _ in range(KRYLOV_STEPS):
        if not going.any():
            break
        size = np.where(going, abs(direction).max(axis=1, keepdims=True), np.inf)
        change = terrain.gradients(x + direction * lengths / size) - gradient
        product = finite(change * lengths * (size / level[:, None]))
        curvature = np.vecdot(direction, product)[:, None]
        going &= curvature > 0
        step = np.where(going, square / curvature, 0)
        d, residual = d + step * direction, residual - step * product
        square, previous = np.vecdot(residual, residual)[:, None], square
        going &= square > 1e-12 * first_square
        direction = np.where(going, residual + square / previous * direction, direction)
    return d, direction
