"""Check and tidy covariance matrices, which may be too large to copy twice."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import get_lapack_funcs

from cvbook.checks import EPSILON, Array, as_finite
from cvbook.kernels.stacks import adjoint

TILE = 256
SLACK = 1e-6  # the share of a variance that rounding may have spoilt


def mirrored_tiles(P: Array) -> Iterator[tuple[Array, Array]]:
    """Yield views of each square on or above the diagonal, and of its mirror image."""
    cuts = [slice(first, first + TILE) for first in range(0, P.shape[-1], TILE)]
    for rows, columns in combinations_with_replacement(cuts, 2):
        yield P[..., rows, columns], P[..., columns, rows]


def make_hermitian(P: Array) -> Array:
    """Average away the asymmetry that rounding leaves, in place."""
    for upper, lower in mirrored_tiles(P):
        mean = 0.5 * (upper + adjoint(lower))
        lower[...], upper[...] = adjoint(mean), mean
    return P


def as_covariance(given: ArrayLike, name: str, size: int | None = None) -> Array:
    """Return a copy of a Hermitian matrix that has no negative variance in any direction."""
    given = np.atleast_2d(as_finite(given, name))
    size = size or len(given)
    if given.shape != (size, size):
        raise ValueError(f"{name} must have shape {(size, size)}, not {given.shape}")
    variances = given.diagonal().real
    skew = max(abs(upper - adjoint(lower)).max() for upper, lower in mirrored_tiles(given))

    # Cholesky's factor exists only if the matrix is positive definite. It borrows the copy.
    P = given.copy("C")
    np.fill_diagonal(P, (1 + SLACK) * variances + EPSILON * variances.max() + 1e-300)
    _, indefinite = get_lapack_funcs("potrf", (P,))(P.T, lower=True, overwrite_a=True, clean=False)
    if indefinite or variances.min() < 0 or skew > SLACK * variances.max():
        raise ValueError(f"{name} must be Hermitian and positive definite")
    P[...] = given
    return make_hermitian(P)
