"""Damped linear least squares, formed on the smaller side of H and solved by Cholesky's factor."""

import math
from typing import Any

import numpy as np
from scipy.linalg import blas, get_lapack_funcs

from cvbook.checks import Array, length
from cvbook.kernels.stacks import gram
from cvbook.optimize.fitting import ModelPoint
from cvbook.wirtinger import inner


def back(H: Array, v: Array) -> Array:
    """Return Hᴴ v without copying H."""
    return (v.conj() @ H).conj()


class NormalEquations:
    """The step d that minimises ‖e − H d‖² + ridge ‖w + d‖² + damping ‖D d‖².

    For a network D = I. Unknowns with units of their own get the largest norm that their column
    of H has lately had, and ``D2`` hands its square on to the next iteration.
    """

    def __init__(self, point: ModelPoint, D2: Any = 0.0) -> None:
        objective = point.objective
        self.w, self.ridge = objective.form.vector(point.w), objective.ridge
        self.own_units = objective.supplied and not self.ridge
        self.wide = objective.samples * objective.rows < len(self.w)
        self.stored = objective.samples <= point.piece  # so that H is all of the Jacobian
        self.downhill, self.normal, columns, misfit = -self.ridge * self.w, np.zeros(()), 0.0, 0.0
        for H, e, _ in point.pieces(point.piece):
            self.H, self.e = H, e.ravel()
            self.downhill = self.downhill + back(H, self.e)
            columns, misfit = columns + np.vecdot(H.T, H.T).real, misfit + inner(e, e)
            if not self.wide:
                self.normal = self.normal + gram(H, outer=False)
        self.D2, self.D = np.maximum(D2 / 2, columns), np.ones(len(self.w))
        if self.own_units:
            reach = abs(self.w).max()  # an unknown with almost no effect must not run away
            least = misfit / reach**2 if reach > 1e-100 else 0.0
            self.D = np.sqrt(np.where(self.D2 > 0, np.maximum(self.D2, least), 1.0))
        self.largest = float(np.max(columns / self.D**2))
        if self.wide:
            kernel = point.kernel()
            self.normal = gram(self.H * (1 / self.D), outer=True) if kernel is None else kernel
        elif self.own_units:
            self.normal /= np.outer(self.D, self.D)

    def factorize(self, damping: float) -> bool:
        """Prepare to solve at this damping. Return False if it is too small to do so."""
        self.damping, self.shift = damping, damping + self.ridge
        if (
            self.own_units
            and self.stored
            and self.shift < 1e-10 * self.normal.diagonal().real.max()
        ):
            # Forming the product lost what this damping reveals, so factorise H itself.
            H = (self.H / self.D).conj().T if self.wide else self.H / self.D
            damped = np.vstack([H, math.sqrt(self.shift) * np.eye(H.shape[1])])
            self.factor = np.conj(np.linalg.qr(damped, "r")).T
            return self.shift > 0
        A = self.normal.copy("F")
        np.einsum("ii->i", A)[:] += self.shift
        potrf = get_lapack_funcs("potrf", (A,))
        self.factor, failed = potrf(A, lower=True, overwrite_a=True, clean=False)
        return not failed

    def solve(self, miss: Array | None = None) -> Array:
        """Return d, with ``miss`` taken from e."""
        if self.wide:
            shrink = self.ridge / self.shift * self.w
            e = self.e if miss is None else self.e - miss
            return (
                back(self.H, self.divide(e + self.H @ shrink if self.ridge else e)) / self.D**2
                - shrink
            )
        downhill = self.downhill if miss is None else self.downhill - back(self.H, miss)
        return self.divide(downhill / self.D) / self.D

    def divide(self, b: Array) -> Array:
        """Solve L Lᴴ x = b. For one vector, two calls of BLAS are faster than one of LAPACK."""
        trsv = blas.get_blas_funcs("trsv", (self.factor, b))
        return trsv(self.factor, trsv(self.factor, b, lower=True), lower=True, trans=2)

    def size(self, d: Array) -> float:
        """Return ‖D d‖."""
        return length(self.D * d)

    def fall(self, d: Array) -> float:
        """Return by how much the solution d lowers ‖e − H d‖² + ridge ‖w + d‖²."""
        return self.damping * self.size(d) ** 2 + inner(self.downhill, d)
