"""Levenberg–Marquardt: Gauss–Newton steps, damped until they lower the loss."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, get_lapack_funcs

from cvbook.checks import DENSE_LIMIT, EPSILON, Array, check_dense, check_number, count_reals
from cvbook.kernels.stacks import gram
from cvbook.methods.armijo import length
from cvbook.optimize.method import Iterates, Method
from cvbook.optimize.objective import Squares, SquaresPoint
from cvbook.optimize.result import State, Status
from cvbook.wirtinger import from_r, inner, to_r

STORED_ENTRIES = 2**22  # a tall Jacobian with more entries is used piece by piece
CORRECTIONS = 4


def back(J: Array, v: Array) -> Array:
    """Return Jᴴ v without copying J."""
    return (v.conj() @ J).conj()


class LinearModel:
    """The step d that minimises ‖e + J d‖² + ridge ‖w + d‖² + damping ‖D d‖².

    The equations are complex if J is, and are formed on its smaller side. For a network D = I.
    Unknowns with units of their own get the largest norm that their column of J has lately had.
    """

    def __init__(self, objective: Squares, point: SquaresPoint, D2: Array | float) -> None:
        self.ridge, self.supplied = objective.weight_decay * objective.samples, objective.supplied
        self.w = to_r(point.w) if objective.real_form else point.w
        self.wide = objective.samples * objective.outputs < len(point.w)
        size = max(STORED_ENTRIES // len(self.w), len(self.w)) // objective.outputs + 1
        self.stored = objective.samples <= size
        self.slope, self.normal, self.columns = self.ridge * self.w, np.zeros(()), np.zeros(())
        for H, error, _ in objective.pieces(point, size):
            self.J, self.error = H.reshape(-1, len(self.w)), error.ravel()
            self.slope = self.slope + back(self.J, self.error)
            self.columns = self.columns + np.vecdot(self.J.T, self.J.T).real
            if not self.wide:
                self.normal = self.normal + gram(self.J, outer=False)
        self.D2 = np.maximum(D2 / 2, self.columns) if objective.supplied else np.ones(len(self.w))
        # An unknown that has almost no effect must not be free to run away.
        reach = abs(self.w).max()
        least = point.loss / reach**2 if objective.supplied and reach > 1e-100 else 0.0
        self.D = np.sqrt(np.where(self.D2 > 0, np.maximum(self.D2, least), 1.0))
        if not self.wide:
            self.normal /= np.outer(self.D, self.D)
        elif objective.supplied:
            self.normal = gram(self.J * (1 / self.D), outer=True)
        else:
            self.normal = point.kernel()

    def factorize(self, damping: float) -> bool:
        """Prepare to solve at this damping. Return False if it is too small to do so."""
        self.shift = damping + self.ridge
        if self.supplied and self.shift < 1e-10 * self.normal.diagonal().real.max():
            # Forming the product lost what this damping reveals, so factorise J itself.
            J = (self.J / self.D).conj().T if self.wide else self.J / self.D
            damped = np.vstack([J, math.sqrt(self.shift) * np.eye(J.shape[1])])
            self.factor = np.conj(np.linalg.qr(damped, "r")).T
            return self.shift > 0
        A = self.normal.copy("F")
        np.einsum("ii->i", A)[:] += self.shift
        potrf = get_lapack_funcs("potrf", (A,))
        self.factor, failed = potrf(A, lower=True, overwrite_a=True, clean=False)
        return not failed

    def solve(self, b: Array) -> Array:
        """Solve L Lᴴ x = b. For one vector, two calls of BLAS are faster than one of LAPACK."""
        trsv = blas.get_blas_funcs("trsv", (self.factor, b))
        return trsv(self.factor, trsv(self.factor, b, lower=True), lower=True, trans=2)

    def step(self, miss: Array | None = None) -> Array:
        """Solve for d, with ``miss`` added to the errors."""
        if self.wide:
            shrink = self.ridge / self.shift * self.w
            error = self.error if miss is None else self.error + miss
            if self.ridge:
                error = error - self.J @ shrink
            return -shrink - back(self.J, self.solve(error)) / self.D**2
        slope = self.slope if miss is None else self.slope + back(self.J, miss)
        return -self.solve(slope / self.D) / self.D


@dataclass(frozen=True)
class LevenbergMarquardt(Method):
    """The method of choice for sums of squares with up to a few thousand unknowns.

    The damping follows Nielsen's rule. Each step is then bent along the valley: what the
    linear model missed is added to the errors, and the same equations are solved again.

    Args:
        tol: Ask for the verdict when a step could lower the loss by no more than this share of it.
    """

    tol: float = 1e-12
    max_iter = 5_000

    def __post_init__(self) -> None:
        check_number(self.tol, "tol", closed=True)

    def iterate(self, objective: Squares, w: Array) -> Iterates:
        if not isinstance(objective, Squares):
            raise TypeError("LevenbergMarquardt needs residuals: use least_squares or train")
        rows = objective.samples * objective.outputs * count_reals(w) // len(w)
        check_dense(min(rows, count_reals(w)), "LevenbergMarquardt")
        if rows < count_reals(w) and rows * count_reals(w) > DENSE_LIMIT**2:
            check_dense(count_reals(w), "LevenbergMarquardt")
        point = start = objective.at(w)
        yield State(w, point.loss)
        D2: Array | float = 0.0
        damping = math.nan
        while True:
            model = LinearModel(objective, point, D2)
            D2, largest = model.D2, float((model.columns / model.D**2).max())
            if not math.isfinite(largest):
                return Status.DIVERGED
            if not model.slope.any():
                return Status.CONVERGED
            if math.isnan(damping):
                damping = 1e-3 * largest
            enough = max(self.negligible(start.loss, point.loss), EPSILON * point.loss / 2)
            trial, damping, evaluations = search(objective, point, model, damping, enough)
            if trial is point:
                return Status.CONVERGED
            point = trial
            yield State(point.w, point.loss, evaluations=evaluations)


def search(
    objective: Squares, point: SquaresPoint, model: LinearModel, damping: float, enough: float
) -> tuple[SquaresPoint, float, int]:
    """Raise the damping until a step lowers the loss. Return ``point`` if none promises enough."""
    evaluations, growth = 0, 2.0
    while damping < math.inf:
        if model.factorize(damping):
            d = model.step()
            promised = damping * length(model.D * d) ** 2 - inner(model.slope, d)
            promised /= objective.samples
            if promised <= enough:
                break
            trial, used = bend(objective, point, model, d)
            evaluations += used
            ratio = min((point.loss - trial.loss) / promised, 1.0)
            if ratio > 0:
                return trial, damping * max(1 / 3, 1 - (2 * ratio - 1) ** 3), evaluations
        damping, growth = max(damping * growth, 1e-300), 2 * growth
    return point, damping, evaluations


def bend(
    objective: Squares, point: SquaresPoint, model: LinearModel, straight: Array
) -> tuple[SquaresPoint, int]:
    """Try a step, and correct it while that helps. Return the best point and the count."""

    def attempt(d: Array) -> SquaresPoint:
        return objective.at(point.w + (from_r(d) if objective.real_form else d))

    d, best, evaluations = straight, attempt(straight), 1
    while model.stored and evaluations <= CORRECTIONS:
        d = model.step(miss=best.errors().ravel() - model.error - model.J @ d)
        if not 1e-6 < length(model.D * (d - straight)) / length(model.D * straight) < 0.75:
            break
        trial = attempt(d)
        evaluations += 1
        if not trial.loss < best.loss:
            break
        best = trial
    return best, evaluations
