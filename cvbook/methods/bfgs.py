"""BFGS on the real and imaginary parts of the weights, at O(n²) an iteration."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cvbook.checks import Array, check_dense, count_reals
from cvbook.kernels.compiler import compiled
from cvbook.methods.descent import Curvature, LineSearchMethod

PAD = 16  # rows are stored to a multiple of this length, which the processor takes whole


@compiled(fastmath={"contract", "reassoc"})
def update_and_multiply(rows: Array, padded: Array) -> Array:
    """Add s vᵀ + v sᵀ to a symmetric matrix, and return its product with g, in one pass.

    ``rows`` holds each row from its start to just past the diagonal. Two are done at a time.
    """
    s, v, g = padded[0], padded[1], padded[2]
    out, stored, start = np.zeros(len(g)), np.empty(len(g)), 0
    for i in range(0, len(g), 2):
        width = (i // PAD + 1) * PAD
        upper, lower = rows[start : start + width], rows[start + width : start + 2 * width]
        start += 2 * width
        s0, v0, g0, s1, v1, g1 = s[i], v[i], g[i], s[i + 1], v[i + 1], g[i + 1]
        total0 = total1 = 0.0
        for j in range(width):
            entry0, entry1 = upper[j] + s0 * v[j] + v0 * s[j], lower[j] + s1 * v[j] + v1 * s[j]
            total0 += entry0 * g[j]
            total1 += entry1 * g[j]
            upper[j], lower[j] = entry0, entry1
            out[j] += entry0 * g0 + entry1 * g1  # the part of row j that is not stored
        stored[i], stored[i + 1] = total0, total1
        if i + 2 == width:
            for j in range(width - PAD, width):  # the diagonal block is stored whole
                out[j] = stored[j]
    return out


@compiled(error_model="numpy")
def secant_term(s: Array, y: Array, My: Array, scale: float, v: Array) -> None:
    """Set v so that scale · (M + s vᵀ + v sᵀ) is the BFGS update of G = scale · M."""
    sy = np.dot(s, y)
    along_s = (1 / scale + np.dot(y, My) / sy) / (2 * sy)
    for i in range(len(s)):
        v[i] = along_s * s[i] - My[i] / sy


class InverseHessian(Curvature):
    """The BFGS matrix G = scale · M. An update to M waits to share the next product's pass.

    A complex vector is viewed as real numbers, which is the r form in another order.
    """

    def __init__(self, w: Array, scale: float, method: BFGS) -> None:
        self.n = count_reals(w)
        check_dense(self.n, "BFGS")
        self.scale, self.dtype, self.method = scale, w.dtype, method
        index = np.arange(-(-self.n // PAD) * PAD)
        self.widths = (index // PAD + 1) * PAD
        self.rows = aligned_zeros(int(self.widths.sum()))
        self.rows[np.cumsum(self.widths) - self.widths + index] = 1
        self.padded = aligned_zeros(3 * len(index)).reshape(3, -1)
        self.s, self.v, self.g = self.padded[:, : self.n]

    def update(self, s: Array, y: Array, gradient: Array, step: float) -> Array:
        s, y, g = s.view(float), y.view(float), gradient.view(float)
        self.g[:] = g
        Mg = update_and_multiply(self.rows, self.padded)[: self.n]
        My = Mg + s * (1 / (step * self.scale))  # since s = −step · G · (the last gradient)
        sy, yMy, sg = s.dot(y), y.dot(My), s.dot(g)
        convex = sy > 0 and yMy > 0
        if self.method.scaling:
            # BFGS soon mends a G that is too large, but not one that is too small.
            if convex and not self.learnt:
                self.scale = 10 * sy / yMy
            elif step == 1:
                self.scale *= max(1.01, (sy - sg) / sy) if convex else 2  # sᵀG⁻¹s / sᵀy
        self.s[:], self.learnt = s, True
        if convex or (sy != 0 and not self.method.skip_negative):
            secant_term(s, y, My, self.scale, self.v)
        else:
            self.v[:] = 0
        Mg += self.v.dot(g) * s + sg * self.v
        return (-self.scale * Mg).view(self.dtype)

    def matrix(self) -> Array:
        M = np.zeros((len(self.widths),) * 2)
        M[np.arange(len(M)) < self.widths[:, None]] = self.rows
        M = np.tril(M[: self.n, : self.n])
        M += np.tril(M, -1).T + np.outer(self.s, self.v) + np.outer(self.v, self.s)
        order = np.arange(self.n).reshape(-1, 2 if self.dtype == complex else 1).T.ravel()
        return self.scale * M[np.ix_(order, order)]


@compiled()
def aligned_zeros(size: int) -> Array:
    """Numba aligns its arrays to the processor's vectors, and NumPy does not."""
    return np.zeros(size)


@dataclass(frozen=True)
class BFGS(LineSearchMethod):
    """The quasi-Newton method that learns the inverse Hessian G from its own steps.

    G is reset when its direction leads uphill, and when the loss stalls. The run rests when the
    step after a reset stalls too.

    Args:
        armijo: The share of the decrease promised by the slope that a step must deliver.
        shrink: What a rejected step is multiplied by.
        tol: The loss has stalled when it falls by no more than this share of itself.
        scaling: Fit the size of G to the curvature met, so that the units of the loss and of
            the unknowns do not matter.
        skip_negative: Skip updates from negative curvature, which keeps G positive definite.
    """

    skip_negative: bool = True

    @classmethod
    def published(cls) -> Self:
        """Return Suzumura and Nakano's algorithm exactly, with no safeguard added."""
        return cls(
            armijo=0.5, shrink=0.5, tol=1e-6, scaling=False, skip_negative=False, resume=False
        )

    def curvature(self, w: Array, scale: float) -> Curvature:
        return InverseHessian(w, scale, self)
