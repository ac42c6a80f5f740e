"""Invert small positive definite matrices, one or a stack. Any other matrix gives NaN."""

import numpy as np
from scipy.linalg import lapack

from cvbook.checks import Array
from cvbook.kernels.compiler import compiled
from cvbook.kernels.stacks import adjoint, is_interleaved, product, starts_last


def inverse(A: Array) -> Array:
    """Return A⁻¹."""
    if A.size == 1:
        return np.reciprocal(A) if A.item().real > 0 else A * np.nan
    T = inverse_root(A)
    return product(adjoint(T), T)


def inverse_root(A: Array) -> Array:
    """Return the lower triangular T for which Tᴴ T = A⁻¹. It undoes Cholesky's factor."""
    if A.ndim == 2:
        L, failed = (lapack.zpotrf if A.dtype == complex else lapack.dpotrf)(A, lower=True)
        trtri = lapack.ztrtri if A.dtype == complex else lapack.dtrtri
        return A * np.nan if failed else trtri(L, lower=True, overwrite_c=True)[0]
    T = _invert_factor(A.transpose(1, 2, 0).copy()).transpose(2, 0, 1)
    return T if is_interleaved(A) else T.copy()


def solve_lower(A: Array, b: Array) -> Array:
    """Solve A x = b for a column, reading only the lower triangle of A."""
    if A.ndim == 2:
        return (lapack.ztrtrs if A.dtype == complex else lapack.dtrtrs)(A, b, lower=True)[0]
    x = _substitute(starts_last(A), b[..., 0].T.copy()).T[..., None]
    return x if is_interleaved(A) else x.copy()


@compiled(error_model="numpy", fastmath={"contract"})
def _invert_factor(A: Array) -> Array:
    """Eliminate below the diagonal of A, and do the same to the identity. Starts come last."""
    m, _, starts = A.shape
    T = np.zeros_like(A)
    for k in range(m):
        for s in range(starts):
            T[k, k, s] = 1 / np.sqrt(A[k, k, s].real)
        for j in range(m):
            row = T if j < k else A
            for s in range(starts):
                row[k, j, s] *= T[k, k, s].real
        for i in range(k + 1, m):
            for j in range(m):
                row = T if j <= k else A
                for s in range(starts if j <= k or j >= i else 0):
                    row[i, j, s] -= np.conj(A[k, i, s]) * row[k, j, s]
    return T


@compiled(error_model="numpy", fastmath={"contract"})
def _substitute(A: Array, x: Array) -> Array:
    for k in range(len(A)):
        for j in range(k):
            for s in range(x.shape[1]):
                x[k, s] -= A[k, j, s] * x[j, s]
        for s in range(x.shape[1]):
            x[k, s] *= 1 / A[k, k, s].real
    return x
