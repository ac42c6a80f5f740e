"""Matrix products for one run, or for a stack of runs with the start as the first axis.

BLAS is slow on thousands of tiny matrices. Such a stack is *interleaved* in memory, with the
start varying fastest, so that each arithmetic step is one long loop over the starts.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import blas

from cvbook.checks import Array
from cvbook.kernels.compiler import compiled

MANY_STARTS = 32
FEW_WEIGHTS = 64


def arrange(w: Array) -> Array:
    """Copy weights into the memory layout that suits their number."""
    interleave = w.ndim == 2 and len(w) >= MANY_STARTS and w.shape[1] <= FEW_WEIGHTS
    return w.copy("F" if interleave else "C")


def is_interleaved(a: Array) -> bool:
    """Say whether the starts of a stack of matrices are neighbours in memory."""
    return a.ndim > 2 and a.shape[-3] > 1 and a.strides[-3] == a.itemsize


def empty(like: Array, *shape: int, dtype: DTypeLike | None = None) -> Array:
    """Allocate one array of this shape for each matrix in ``like``, in the same layout."""
    dtype = like.dtype if dtype is None else dtype
    if is_interleaved(like):
        return np.empty((*shape, len(like)), dtype).transpose(-1, *range(len(shape)))
    return np.empty(like.shape[:-2] + shape, dtype)


def select(rows: Array | None, *stacks: Array) -> tuple[Array, ...]:
    """Keep the chosen starts of each stack, in its layout. None keeps them all."""
    if rows is None:
        return stacks
    return tuple(
        stack.T.compress(rows, axis=-1).T if stack.strides[0] == stack.itemsize else stack[rows]
        for stack in stacks
    )


def adjoint(a: Array) -> Array:
    """Return the conjugate transpose of each matrix."""
    return a.mT.conj()


def product(a: Array, b: Array) -> Array:
    """Return a @ b. Either may be one matrix for all the starts, and b may have one more axis."""
    if a.ndim == 2 == b.ndim or not (is_interleaved(a) or is_interleaved(b)):
        return a * b if a.shape[-1] == 1 else a @ b  # matmul is slow on an outer product
    starts = len(a) if a.ndim == 3 else b.shape[-3]
    out = np.empty((*b.shape[:-3], a.shape[-2], b.shape[-1], starts), np.result_type(a, b))
    for extra in np.ndindex(b.shape[:-3]):
        _multiply(_starts_last(a), _starts_last(b[extra]), out[extra])
    return out.transpose(*range(out.ndim - 3), -1, -3, -2)


def _starts_last(a: Array) -> Array:
    a = a.transpose(1, 2, 0) if a.ndim == 3 else a[:, :, None]
    return a if a.strides[2] == a.itemsize else a.copy()


@compiled(fastmath={"contract"})
def _multiply(a: Array, b: Array, out: Array) -> None:
    """Multiply matrices whose last axis is the start, or has length one if all starts share it."""
    for i, k, j in np.ndindex(len(a), b.shape[1], len(b)):
        x, y, total = np.ascontiguousarray(a[i, j]), np.ascontiguousarray(b[j, k]), out[i, k]
        for start in range(len(total)):
            term = x[start if len(x) > 1 else 0] * y[start if len(y) > 1 else 0]
            total[start] = total[start] + term if j else term


def subtract_product(c: Array, a: Array, b: Array) -> None:
    """Subtract a @ b from c in place, with no temporary where c is large."""
    if c.shape[-1] < FEW_WEIGHTS or not c.flags.c_contiguous:
        c -= product(a, b)
        return
    gemm, ger = (blas.zgemm, blas.zgeru) if c.dtype == complex else (blas.dgemm, blas.dger)
    for start in range(len(c)):
        if b.shape[1] == 1:
            ger(-1.0, b[start, 0], a[start, :, 0], a=c[start].T, overwrite_a=True)
        else:
            gemm(-1.0, b[start].T, a[start].T, 1.0, c[start].T, overwrite_c=True)


def gram(A: Array, outer: bool) -> Array:
    """Return the lower triangle of A Aᴴ if ``outer``, or else of Aᴴ A, for one matrix."""
    if A.dtype == complex:
        return blas.zherk(1.0, A, trans=0 if outer else 2, lower=True)
    return blas.dsyrk(1.0, A, trans=0 if outer else 1, lower=True)


def squared_norm(a: Array) -> Any:
    """Return Σ |entry|² of a matrix as a float, or of each matrix in a stack."""
    if a.ndim == 2:
        return float(np.vdot(a, a).real)
    return np.einsum("sij,sij->s", a.conj(), a).real
