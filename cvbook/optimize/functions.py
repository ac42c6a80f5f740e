"""Minimise a function, or a sum of squares, that the caller supplies."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from cvbook.checks import as_finite
from cvbook.methods.bfgs import BFGS
from cvbook.methods.levenberg_marquardt import LevenbergMarquardt
from cvbook.models.function import Residuals
from cvbook.optimize.loop import Callback, Options, run_one
from cvbook.optimize.method import Method
from cvbook.optimize.result import Result, pick
from cvbook.optimize.slips import GradientCheck
from cvbook.optimize.supplied import Function, Supplied
from cvbook.optimize.uncertainty import deferred_covariance

SMALL_JACOBIAN = 500_000


def minimize(
    f: Supplied,
    z0: ArrayLike,
    gradient: Supplied | None = None,
    method: Method = BFGS(),
    *,
    target: float | None = None,
    max_iter: int | None = None,
    callback: Callback | None = None,
    record: bool = False,
    progress: bool = True,
) -> Result:
    """Minimise a real function of a real or complex array.

    Args:
        f: The function. Outside its domain it should return NaN or inf, as NumPy does;
            an exception ends the run and reaches the caller.
        z0: The start, of any shape. If it is real, the search stays real.
        gradient: A function that returns ∂f/∂x + i ∂f/∂y = 2 ∂f/∂z̄, shaped like z0.
            By default it is found by central differences.
        method: Any method but Levenberg–Marquardt and the filters.

    The other arguments and the result are those of :func:`cvbook.train`.
    """
    z0 = as_finite(z0, "z0")
    options = Options(target, max_iter, callback, record, progress)
    return run_one(method, Function(f, gradient, z0), z0, options)


def least_squares(
    residual: Supplied,
    z0: ArrayLike,
    jacobian: Supplied | None = None,
    method: Method = LevenbergMarquardt(),
    *,
    target: float | None = None,
    max_iter: int | None = None,
    callback: Callback | None = None,
    record: bool = False,
    progress: bool = True,
) -> Result:
    """Minimise Σ |residual(z)|² over a real or complex array.

    Args:
        residual: A function that returns a real or complex array.
        z0: The start, of any shape. If it is real, the search stays real.
        jacobian: A function that returns ∂r/∂z, shaped (residuals, unknowns), or the tuple
            (∂r/∂z, ∂r/∂z̄) if r is not holomorphic. By default both are found numerically.
        method: Any method but a filter. With any but Levenberg–Marquardt, the result has a
            covariance only if residuals × unknowns is at most 500,000.

    The other arguments and the result are those of :func:`cvbook.train`.
    """
    z0 = as_finite(z0, "z0")
    options = Options(target, max_iter, callback, record, progress)
    residuals = Residuals(residual, jacobian, z0)
    fit = run_one(method, residuals, z0, options)
    if fit.find_P or residuals.outputs * z0.size > SMALL_JACOBIAN:
        return fit
    return replace(
        fit, find_P=partial(pick, deferred_covariance(residuals, None, np.ravel(fit.w)), 0)
    )


def check_gradient(f: Supplied, gradient: Supplied, z: ArrayLike) -> GradientCheck:
    """Compare a gradient with finite differences of f near z, and say what is wrong with it.

    The result prints as a sentence, and is true if the gradient is right to about 0.1%. Up to
    50 real unknowns are tested one by one, and more in random mixtures.

    Args:
        f: A real function, as for :func:`minimize`.
        gradient: A function that should return 2 ∂f/∂z̄, shaped like z.
        z: Where to compare them. It must be complex if the unknowns are.
    """
    if not callable(gradient):
        raise TypeError(f"gradient must be a function of z, not {gradient!r}")
    z = as_finite(z, "z")
    function, flat = Function(f, gradient, z), z.ravel()
    with np.errstate(all="ignore"):
        if not np.isfinite(function.loss(flat)):
            raise ValueError("f is NaN or inf at z; check the gradient at another point")
        return function.check(flat)
