"""Minimise a function, or a sum of squares, that the caller supplies."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvbook import wirtinger
from cvbook.checks import Array, as_finite, as_inexact
from cvbook.optimize.bfgs import BFGS
from cvbook.optimize.levenberg_marquardt import LevenbergMarquardt
from cvbook.optimize.line_search import length
from cvbook.optimize.loop import Callback, Method, Options, run_one
from cvbook.optimize.objective import Linearization, Objective, Point, Squares, SquaresPoint
from cvbook.optimize.result import Result
from cvbook.wirtinger import RELATIVE_STEP, to_r

Supplied = Callable[[Any], Any]


class _Caller:
    """Calls the supplied functions with a private copy of z, in the shape of z0."""

    def __init__(self, f: Supplied, derivative: Supplied | None, z0: Array) -> None:
        if not callable(f) or not (derivative is None or callable(derivative)):
            raise TypeError("the objective and its derivative must be functions of z")
        self.f, self.derivative, self.z0 = f, derivative, z0

    def call(self, function: Supplied, w: Array) -> Any:
        return function(w.reshape(self.z0.shape).copy()[()])

    def value(self, w: Array) -> Array:
        try:
            return as_inexact(self.call(self.f, w), "the value of the objective")
        except (ArithmeticError, ValueError) as error:
            # The math module raises where NumPy returns NaN. After the start, back off.
            outside = isinstance(error, ArithmeticError) or _from_math(error)
            if not outside or np.array_equal(w.ravel(), self.z0.ravel()):
                raise
            return np.full(self.value(self.z0).shape, np.nan)

    @cached_property
    def scale(self) -> Array:
        """Each unknown's size for finite differences: 1, unless it starts small and matters."""
        z0 = self.z0.ravel()
        scale, start = np.ones(len(z0)), self.value(z0)
        for i in np.flatnonzero(abs(z0) < 0.1):
            moved = z0.copy()
            moved[i] *= 1.001
            if not length(np.ravel(self.value(moved) - start)) <= 1e-7 * length(start.ravel()):
                scale[i] = abs(z0[i])
        return scale


def _from_math(error: Exception) -> bool:
    return str(error).startswith(("math domain error", "expected a "))


class Function(_Caller, Objective):
    """A supplied real function and, if there is one, its gradient."""

    def at(self, w: Array) -> Point:
        return _FunctionPoint(self, w)

    def loss(self, w: Array) -> float:
        value = self.value(w)
        if value.dtype == complex:
            raise TypeError("the objective returned a complex value; return abs(z)**2 or .real")
        if value.size != 1:
            raise ValueError(f"the objective must return one number, not shape {value.shape}")
        return float(value.item())


class _FunctionPoint(Point):
    def __init__(self, function: Function, w: Array) -> None:
        self.function, self.w, self.loss = function, w, function.loss(w)

    def gradient(self) -> Array:
        function, w = self.function, self.w
        if function.derivative is None:
            return wirtinger.gradient(function.loss, w.ravel(), function.scale).reshape(w.shape)
        gradient = as_inexact(function.call(function.derivative, w), "the gradient")
        if gradient.squeeze().shape != function.z0.squeeze().shape:
            raise ValueError(f"the gradient has shape {gradient.shape}, but z0 {function.z0.shape}")
        if gradient.dtype == complex and w.dtype == float:
            raise TypeError("the gradient is complex but z0 is real; start from z0 + 0j")
        return gradient.astype(w.dtype, order="C").reshape(w.shape)


class Residuals(_Caller, Squares):
    """Supplied residuals, as one sample with many outputs."""

    samples = 1
    own_units = True

    def __init__(self, residual: Supplied, jacobian: Supplied | None, z0: Array) -> None:
        super().__init__(residual, jacobian, z0)
        first = self.value(z0)
        self.outputs = first.size
        if self.outputs == 0:
            raise ValueError("the residual is empty")
        self.real_form = z0.dtype == complex
        if self.real_form and jacobian and not isinstance(self.call(jacobian, z0), tuple):
            self.require_holomorphic()
            self.real_form = False
        # Real unknowns see a complex residual as two real ones.
        self.split = self.real_form or first.dtype > z0.dtype

    def require_holomorphic(self) -> None:
        z0 = self.z0.ravel()
        direction = np.maximum(abs(z0), self.scale) * np.exp(1j * np.arange(1, len(z0) + 1))
        along, across = (
            wirtinger.slope(self.value, z0, turn * direction, RELATIVE_STEP).ravel()
            for turn in (1, 1j)
        )
        if length(across - 1j * along) > 1e-4 * length(along) + 1e-8 * length(
            self.value(z0).ravel()
        ):
            raise ValueError(
                "the residual is not holomorphic, so jacobian must return the pair (∂r/∂z, ∂r/∂z̄)"
            )

    def at(self, w: Array, samples: slice | None = None) -> SquaresPoint:
        return _ResidualPoint(self, w)

    def jacobians(self, w: Array) -> tuple[Array, ...]:
        """Return ∂r/∂z and ∂r/∂z̄ as matrices."""
        given: Any
        if self.derivative is None:
            given = wirtinger.derivatives(lambda z: self.value(z).ravel(), w, self.scale)
        else:
            given = self.call(self.derivative, w)
        if self.derivative and not self.real_form:
            given = (given, np.zeros_like(given))
        shape = (self.outputs, len(w))
        pair = [as_inexact(part, "the Jacobian") for part in given]
        for part in pair:
            transposed = part.shape != shape and part.shape == shape[::-1]
            if part.size != shape[0] * shape[1] or transposed:
                raise ValueError(f"the Jacobian must have shape {shape}, not {part.shape}")
        return tuple(part.reshape(shape) for part in pair)


class _ResidualPoint(SquaresPoint):
    def __init__(self, residuals: Residuals, w: Array) -> None:
        self.residuals, self.w, self.value = residuals, w, residuals.value(w).ravel()
        if len(self.value) != residuals.outputs:
            raise ValueError(
                f"the residual changed size from {residuals.outputs} to {len(self.value)}"
            )
        self.loss = wirtinger.inner(self.value, self.value)

    def errors(self) -> Array:
        if self.residuals.split:
            return to_r(self.value)[:, None]
        if self.value.dtype > self.w.dtype:
            raise TypeError("the residual was real at z0 and is complex now; add 0j to it")
        return self.value.astype(self.w.dtype)[:, None]

    def linearize(self) -> Linearization:
        by_z, by_conjugate = self.residuals.jacobians(self.w.ravel())
        if self.residuals.real_form:
            J = wirtinger.jacobian_to_r(by_z, by_conjugate)
        elif self.residuals.split:
            J = to_r(by_z + by_conjugate, axis=0)
        else:
            J = (by_z + by_conjugate).astype(self.w.dtype)
        return Linearization(J[:, None], self.errors(), self.value[:, None])

    def gradient(self) -> Array:
        by_z, by_conjugate = self.residuals.jacobians(self.w.ravel())
        gradient = 2 * ((self.value.conj() @ by_z).conj() + self.value.conj() @ by_conjugate)
        return (gradient.real if self.w.dtype == float else gradient).reshape(self.w.shape)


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
        f: The function. It may return NaN or inf outside its domain.
        z0: The start, of any shape. If it is real, the search stays real.
        gradient: A function that returns ∂f/∂x + i ∂f/∂y = 2 ∂f/∂z̄, shaped like z0.
            By default it is found by central differences.
        method: ``BFGS``, ``LBFGS``, ``SteepestDescent``, ``Momentum`` or ``Adam``.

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
        method: Any method but a filter.

    The other arguments and the result are those of :func:`cvbook.train`.
    """
    z0 = as_finite(z0, "z0")
    options = Options(target, max_iter, callback, record, progress)
    with np.errstate(all="ignore"):
        residuals = Residuals(residual, jacobian, z0)
    return run_one(method, residuals, z0, options)
