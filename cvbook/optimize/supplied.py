"""A caller's function or residuals, in the form that the methods minimise."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cvbook.checks import FEW_UNKNOWNS, Array, as_inexact, count_reals
from cvbook.optimize.differences import Differences, Slope
from cvbook.optimize.objective import Linearization, Objective, Point, Squares, SquaresPoint
from cvbook.optimize.probes.scales import magnitudes, natural_units
from cvbook.optimize.result import Status
from cvbook.optimize.slips import GradientCheck, Pair, as_pair, find_slip, sections
from cvbook.wirtinger import from_partials, inner, jacobian_to_r, to_r

Supplied = Callable[[Any], Any]


class _Supplied(Objective):
    """A function and perhaps its derivative. Neither shares an array with the methods."""

    supplied = True

    def __init__(self, f: Supplied, derivative: Supplied | None, z0: Array) -> None:
        if not callable(f) or not (derivative is None or callable(derivative)):
            raise TypeError("the objective and its derivative must be functions of z")
        self.f, self.derivative, self.z0 = f, derivative, z0
        self.of_loss = Differences()

    @abstractmethod
    def value(self, w: Array) -> Any:
        """Return what the function gives."""

    @abstractmethod
    def loss(self, w: Array) -> float:
        """Return the number to minimise."""

    @abstractmethod
    def derivatives(self, w: Array) -> Pair:
        """Return the derivatives of :meth:`value` by z and by z̄."""

    def call(self, function: Supplied | None, w: Array) -> Any:
        assert function
        return function(w.reshape(self.z0.shape).copy()[()])

    def measured_gradient(self, w: Array, loss: float) -> Array:
        slopes = self.of_loss.slopes(self.loss, w.ravel(), loss)
        return np.fromiter((slope.value for slope in slopes), float).view(w.dtype).reshape(w.shape)

    def slopes(self, w: Array) -> Iterator[Slope] | None:
        if self.derivative and count_reals(w) > FEW_UNKNOWNS:
            return None
        return self.of_loss.slopes(self.loss, w, self.loss(w))

    def check(self, w: Array) -> GradientCheck:
        """Compare the supplied derivative with the function, near w."""
        many = count_reals(w) > FEW_UNKNOWNS
        units = natural_units(self, w, self.loss(w)) if many else None
        units = magnitudes(w) if units is None else units.reshape(len(w), -1).min(axis=1)
        return find_slip(self.value, self.derivatives, w, units)

    def fault(self, w: Array) -> Status | None:
        return self.check(w).status if self.derivative else None


class Function(_Supplied):
    """A real function and, if there is one, its gradient."""

    def at(self, w: Array) -> Point:
        return _FunctionPoint(self, w)

    def loss(self, w: Array) -> float:
        value = as_inexact(self.call(self.f, w), "the value of the objective")
        if value.dtype == complex:
            raise TypeError("the objective returned a complex value; return abs(z)**2 or .real")
        if value.size != 1:
            raise ValueError(f"the objective must return one number, not shape {value.shape}")
        return float(value.item())

    value = loss

    def given_gradient(self, w: Array) -> Array:
        gradient = as_inexact(self.call(self.derivative, w), "the gradient")
        if gradient.squeeze().shape != self.z0.squeeze().shape:
            raise ValueError(f"the gradient has shape {gradient.shape}, but z0 {self.z0.shape}")
        if gradient.dtype == complex and w.dtype == float:
            raise TypeError("the gradient is complex but z0 is real; start from z0 + 0j")
        return gradient.astype(w.dtype, order="C").reshape(w.shape)

    def derivatives(self, w: Array) -> Pair:
        return as_pair(self.given_gradient(w))


class _FunctionPoint(Point):
    def __init__(self, function: Function, w: Array) -> None:
        self.function, self.w, self.loss = function, w, function.loss(w)

    def gradient(self) -> Array:
        if self.function.derivative is None:
            return self.function.measured_gradient(self.w, self.loss)
        return self.function.given_gradient(self.w)


class Residuals(_Supplied, Squares):
    """Residuals and perhaps their Jacobian, as one sample with many outputs."""

    samples = 1

    def __init__(self, residual: Supplied, jacobian: Supplied | None, z0: Array) -> None:
        super().__init__(residual, jacobian, z0)
        first = as_inexact(self.call(residual, z0), "the residual")
        self.outputs, self.of_value = first.size, Differences()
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
        lines = sections(self.value, z0, magnitudes(z0))
        for along, across in zip(lines, lines, strict=True):
            if not (
                across.allows(1j * along.slope.value) or along.allows(-1j * across.slope.value)
            ):
                raise ValueError(
                    "the residual is not holomorphic, "
                    "so jacobian must return the pair (∂r/∂z, ∂r/∂z̄)"
                )

    def at(self, w: Array, samples: slice | None = None) -> SquaresPoint:
        return _ResidualPoint(self, w)

    def value(self, w: Array) -> Array:
        value = as_inexact(self.call(self.f, w), "the residual").flatten()
        if len(value) != self.outputs:
            raise ValueError(f"the residual changed size from {self.outputs} to {len(value)}")
        return value

    def loss(self, w: Array) -> float:
        return float(self.at(w).loss)

    def derivatives(self, w: Array) -> Pair:
        given = self.call(self.derivative, w)
        shape = (self.outputs, w.size)
        pair = [as_inexact(part, "the Jacobian") for part in (given if self.real_form else [given])]
        for part in pair:
            transposed = part.shape != shape and part.shape == shape[::-1]
            if part.size != shape[0] * shape[1] or transposed:
                raise ValueError(f"the Jacobian must have shape {shape}, not {part.shape}")
        by_conjugate = pair[1].reshape(shape).copy() if self.real_form else np.zeros(shape)
        return pair[0].reshape(shape).copy(), by_conjugate


class _ResidualPoint(SquaresPoint):
    def __init__(self, residuals: Residuals, w: Array) -> None:
        self.residuals, self.w, self.value = residuals, w, residuals.value(w)
        self.loss = inner(self.value, self.value)

    def errors(self) -> Array:
        if self.residuals.split:
            return to_r(self.value)[:, None]
        if self.value.dtype > self.w.dtype:
            raise TypeError("the residual was real at z0 and is complex now; add 0j to it")
        return self.value.astype(self.w.dtype)[:, None]

    def linearize(self) -> Linearization:
        residuals = self.residuals
        if residuals.derivative:
            by_z, by_conjugate = residuals.derivatives(self.w)
        else:
            partials = residuals.of_value.partials(residuals.value, self.w, self.value)
            by_z, by_conjugate = from_partials(*partials)
        if residuals.real_form:
            J = jacobian_to_r(by_z, by_conjugate)
        elif residuals.split:
            J = to_r(by_z + by_conjugate, axis=0)
        else:
            J = (by_z + by_conjugate).astype(self.w.dtype)
        return Linearization(J[:, None], self.errors(), self.value[:, None])

    def gradient(self) -> Array:
        if self.residuals.derivative is None:
            return self.residuals.measured_gradient(self.w, self.loss)
        by_z, by_conjugate = self.residuals.derivatives(self.w)
        gradient = 2 * ((self.value.conj() @ by_z).conj() + self.value.conj() @ by_conjugate)
        return (gradient.real if self.w.dtype == float else gradient).reshape(self.w.shape)
