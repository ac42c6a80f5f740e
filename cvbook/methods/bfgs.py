"""BFGS, at O(n²) an iteration: on the real and imaginary parts, or with a Hermitian matrix."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from cvbook.checks import Array, check_dense, check_flag, count_reals
from cvbook.kernels.stacks import dot
from cvbook.kernels.triangle import Triangle
from cvbook.methods.descent import Curvature, LineSearchMethod, Move
from cvbook.optimize.objective import Point
from cvbook.wirtinger import jacobian_to_r


def secant_update(G: Triangle, s: Array, u: Array, Gu: Array) -> None:
    """Make G ← Vᴴ G V + s sᴴ / Re sᴴu, where V = I − ρ u sᴴ, as one change of rank two."""
    su = dot(s, u)
    rho, uGu = 1 / su, dot(u, Gu).real
    v = (1 / su.real + abs(rho) * uGu * abs(rho)) / 2 * s - rho * Gu
    G.add_rank_two(s, v)  # G + s vᴴ + v sᴴ


def self_scaling(su: float, uGu: float, sg: float, step: float, first: bool) -> float:
    """Return a factor for G. BFGS soon mends a G that is too large, but not one too small."""
    convex = su > 0 and uGu > 0
    if first and convex:
        return 10 * su / uGu  # ten times the size that fits the first move
    if step < 1:
        return 1.0
    return max(1.01, (su - sg) / su) if convex else 2.0  # sᵀG⁻¹s / sᵀu, after a full step


class InverseHessian(Curvature):
    """The BFGS matrix G. If it is real, complex vectors are viewed as pairs of real numbers."""

    def __init__(self, w: Array, scale: float, method: BFGS, hermitian: bool) -> None:
        check_dense(count_reals(w), "BFGS")
        self.method, self.w_dtype = method, w.dtype
        self.dtype = w.dtype if hermitian else np.dtype(float)
        self.G = Triangle(len(w.view(self.dtype)), self.dtype, scale)
        np.fill_diagonal(self.G.entries, 1)

    def update(self, move: Move) -> Array:
        G, step, dtype = self.G, move.step, self.dtype
        s, u, g = move.s.view(dtype), move.u.view(dtype), move.gradient.view(dtype)
        Gu = G.times(g) + s / step  # since s = −step · G · (the last gradient)
        su, uGu, factor = dot(s, u).real, dot(u, Gu).real, 1.0
        if self.method.scaling:
            factor = self_scaling(su, uGu, dot(s, g).real, step, first=not self.learnt)
            G.scale(factor)
        if (su > 0 and uGu > 0) or (abs(su) > 0 and not self.method.skip_negative):
            secant_update(G, s, u, factor * Gu)
        self.learnt = True
        return -G.times(g).view(self.w_dtype)

    def matrix(self) -> Array:
        G = self.G.copy().matrix()
        if G.dtype == complex:
            return jacobian_to_r(G, 0 * G)
        order = np.arange(len(G)).reshape(-1, 2 if self.w_dtype.kind == "c" else 1).T.ravel()
        return G[np.ix_(order, order)]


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
        hermitian: Keep an n × n complex matrix, and not a 2n × 2n real one. Each step then
            teaches it two directions, but it cannot learn the Hessian's block B. By default it
            is used where B is small: for a holomorphic ``MLP`` with squared error and no
            weight decay.
    """

    skip_negative: bool = True
    hermitian: bool | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hermitian is not None:
            check_flag(self.hermitian, "hermitian")

    @classmethod
    def published(cls) -> Self:
        """Return Suzumura and Nakano's algorithm exactly, with no safeguard added."""
        return cls(
            0.5, 0.5, 1e-6, scaling=False, skip_negative=False, hermitian=False, resume=False
        )

    def curvature(self, point: Point, scale: float) -> Curvature:
        hermitian = point.objective.small_B if self.hermitian is None else self.hermitian
        return InverseHessian(point.w, scale, self, hermitian)
