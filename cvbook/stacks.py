"""Matrix products for one run, or for a stack of runs with the start as the first axis.

BLAS is slow on thousands of tiny matrices. Such a stack is *interleaved* in memory, with the
start varying fastest, so that each arithmetic step is one long loop over the starts.
"""

from typing import Any

import numba
import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import blas

from cvbook.checks import Array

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
        np.moveaxis(np.moveaxis(stack, 0, -1).compress(rows, axis=-1), -1, 0)
        if stack.strides[0] == stack.itemsize
        else stack[rows]
        for stack in stacks
    )


def adjoint(a: Array) -> Array:
    """Return the conjugate transpose of each matrix."""
    return a.mT.conj()


def product(a: Array, b: Array) -> Array:
    """Return a @ b."""
    if a.ndim == 2 == b.ndim or not (is_interleaved(a) or is_interleaved(b)):
        return a @ b
    if b.ndim == 4:
        return np.stack([product(a, one).transpose(1, 2, 0) for one in b]).transpose(0, 3, 1, 2)
    a, b = (m.transpose(1, 2, 0) if m.ndim == 3 else m[:, :, None] for m in (a, b))
    a, b = (m if m.strides[2] == m.itemsize else m.copy() for m in (a, b))
    out = np.zeros((len(a), b.shape[1], max(a.shape[2], b.shape[2])), np.result_type(a, b))
    _add_products(a, b, out)
    return out.transpose(2, 0, 1)


@numba.njit(cache=True, nogil=True, fastmath={"contract"})
def _add_products(a: Array, b: Array, out: Array) -> None:
    """Multiply matrices whose last axis is the start, or has length one if all starts share it."""
    for i, k, j in np.ndindex(len(a), b.shape[1], len(b)):
        x, y, total = np.ascontiguousarray(a[i, j]), np.ascontiguousarray(b[j, k]), out[i, k]
        for start in range(len(total)):
            total[start] += x[start if len(x) > 1 else 0] * y[start if len(y) > 1 else 0]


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


def squared_norm(a: Array) -> Any:
    """Return Σ |entry|² of a matrix as a float, or of each matrix in a stack."""
    if a.ndim == 2:
        return float(np.vdot(a, a).real)
    return np.einsum("sij,sij->s", a.conj(), a).real
