"""A caller's function, model or residuals, in the form that the methods minimise.

Nothing of theirs is taken on trust, and none of it shares an array with the methods.
"""

import copy
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from cvbook.checks import FEW_UNKNOWNS, Array, as_inexact, count_reals, length
from cvbook.models.passes import Pass
from cvbook.optimize.differences import SHARP, USABLE, Differences, Slope
from cvbook.optimize.fitting import ModelLoss, ModelPoint
from cvbook.optimize.objective import Objective, Point
from cvbook.optimize.probes.scales import magnitudes, natural_units
from cvbook.optimize.result import Status
from cvbook.optimize.slips import GradientCheck, Pair, as_pair, find_slip, sections
from cvbook.wirtinger import from_partials, to_r

Supplied = Callable[[Any], Any]

TESTED_SAMPLES = 16


class _Supplied(Objective):
    """An objective whose gradient is found by differences, unless it is ``exact``."""

    supplied = True
    exact: bool

    @cached_property
    def of_loss(self) -> Differences:
        return Differences()

    @abstractmethod
    def loss(self, w: Array) -> float:
        """Return the number to minimise."""

    def measured_gradient(self, w: Array, loss: float) -> Array:
        slopes = self.of_loss.slopes(self.loss, w, loss)
        return np.fromiter((slope.value for slope in slopes), float).view(w.dtype)

    def slopes(self, w: Array) -> Iterator[Slope] | None:
        if self.exact and count_reals(w) > FEW_UNKNOWNS:
            return None
        return self.of_loss.slopes(self.loss, w, self.loss(w))

    def compare(self, f: Supplied, derivatives: Callable[[Array], Pair], w: Array) -> GradientCheck:
        """Compare supplied derivatives with their function, near w."""
        many = count_reals(w) > FEW_UNKNOWNS
        units = natural_units(self, w, self.loss(w)) if many else None
        units = magnitudes(w) if units is None else units.reshape(len(w), -1).min(axis=1)
        return find_slip(f, derivatives, w, units)

    def check(self, w: Array) -> GradientCheck:
        """Compare the gradient with the loss, near w."""
        return self.compare(self.loss, lambda w: as_pair(self.at(w).gradient()), w)


def check_functions(f: object, derivative: object) -> None:
    if not callable(f) or not (derivative is None or callable(derivative)):
        raise TypeError("the objective and its derivative must be functions")


def call(function: Any, w: Array, like: Array) -> Any:
    """Call a function with a copy of the unknowns, in the shape that its author gave them."""
    return function(w.reshape(like.shape).copy()[()])


def as_gradient(given: Any, w: Array, name: str, shape: tuple[int, ...]) -> Array:
    """Check a gradient by unknowns of this shape, and return a flat copy."""
    gradient = as_inexact(given, name)
    if gradient.squeeze().shape != w.reshape(shape).squeeze().shape:
        raise ValueError(f"{name} has shape {gradient.shape}, but the start {shape}")
    if gradient.dtype == complex and w.dtype == float:
        raise TypeError(f"{name} is complex but the start is real; add 0j to the start")
    return gradient.astype(w.dtype, order="C").ravel()


class Function(_Supplied):
    """A real function and, if there is one, its gradient."""

    def __init__(self, f: Supplied, gradient: Supplied | None, z0: Array) -> None:
        check_functions(f, gradient)
        self.f, self.derivative, self.z0, self.exact = f, gradient, z0, gradient is not None

    def at(self, w: Array) -> Point:
        return _FunctionPoint(self, w)

    def loss(self, w: Array) -> float:
        value = as_inexact(call(self.f, w, self.z0), "the value of the objective")
        if value.dtype == complex:
            raise TypeError("the objective returned a complex value; return abs(z)**2 or .real")
        if value.size != 1:
            raise ValueError(f"the objective must return one number, not shape {value.shape}")
        return float(value.item())

    def fault(self, w: Array) -> Status | None:
        return self.check(w).status if self.exact else None


class _FunctionPoint(Point):
    objective: Function

    def __init__(self, function: Function, w: Array) -> None:
        self.objective, self.w, self.loss = function, w, function.loss(w)

    def gradient(self) -> Array:
        function, w = self.objective, self.w
        if not function.exact:
            return function.measured_gradient(w, self.loss)
        given = call(function.derivative, w, function.z0)
        return as_gradient(given, w, "the gradient", function.z0.shape)


class SuppliedLoss(_Supplied, ModelLoss):
    """The loss of a caller's model."""

    subject, derivative_pair = "model", "(∂f/∂w, ∂f/∂w̄)"

    def survey(self, w: Array) -> tuple[int, type, bool]:
        self.has_jacobian, self.has_backward = map(self.model.defines, ("jacobian", "backward"))
        self.exact, self.of_value = self.has_jacobian or self.has_backward, Differences()
        with np.errstate(all="ignore"):
            first = self.predict(w, self.x)
            self.outputs, self.dtype = first.shape[1], complex if first.dtype == complex else float
            if not self.outputs:
                raise ValueError(f"the {self.subject} is empty")
            self.tested = self.x[:: -(-len(self.x) // TESTED_SAMPLES)]
            self.paired = w.dtype == complex
            if self.paired and self.has_jacobian:
                self.paired = isinstance(self.model.jacobian(w.copy(), self.tested.copy()), tuple)
                if not (self.paired or self.vouches(w)):
                    self.require_holomorphic(w)
        return self.outputs, self.dtype, not self.paired

    def vouches(self, w: Array) -> bool:
        # One short move, to which each weight adds as much. A doubt only asks for a closer look.
        if not self.has_jacobian:
            return True
        by_w, by_conjugate = self.derivatives(w, self.tested)
        sizes = np.linalg.norm(abs(by_w) + abs(by_conjugate), axis=0)
        d = np.random.default_rng(0).uniform(0.5, 1, count_reals(w)).view(w.dtype)
        d *= 1e-6 * np.min(magnitudes(abs(w)) * sizes) / sizes
        if not np.isfinite(d).all():
            return False
        claimed = by_w @ d + by_conjugate @ d.conj()
        change = (self.value(w + d, self.tested) - self.value(w - d, self.tested)) / 2
        return length(change - claimed) < 1e-4 * length(claimed)

    def require_holomorphic(self, w: Array) -> None:
        lines = sections(partial(self.value, x=self.tested), w, magnitudes(w))
        for along, across in zip(lines, lines, strict=True):
            if not (
                across.allows(1j * along.slope.value) or along.allows(-1j * across.slope.value)
            ):
                raise ValueError(
                    f"the {self.subject} is not holomorphic, "
                    f"so jacobian must return the pair {self.derivative_pair}"
                )

    def predict(self, w: Array, x: Array) -> Array:
        return as_outputs(self.model.predict(w.copy(), x.copy()), len(x), self.subject)

    def value(self, w: Array, x: Array) -> Array:
        """Return a copy of the outputs, in the order of the Jacobian's rows."""
        f = self.predict(w, x)
        if f.shape[1] != self.outputs:
            raise ValueError(f"the {self.subject} changed size from {self.outputs} to {f.shape[1]}")
        if f.dtype == complex and self.dtype is float:
            raise TypeError(f"the {self.subject} was real at the start and is complex now; add 0j")
        return f.flatten("F").astype(self.dtype, copy=False)

    def derivatives(self, w: Array, x: Array, value: Array | None = None) -> Pair:
        """Return the derivatives of :meth:`value` by w and by w̄."""
        if not self.has_jacobian:
            return from_partials(*self.of_value.partials(partial(self.value, x=x), w, value))
        given, shape = self.model.jacobian(w.copy(), x.copy()), (len(x) * self.outputs, len(w))
        pair = [as_inexact(part, "the Jacobian") for part in (given if self.paired else [given])]
        for part in pair:
            transposed = part.shape != shape and part.shape == shape[::-1]
            if part.size != shape[0] * shape[1] or transposed:
                raise ValueError(f"the Jacobian must have shape {shape}, not {part.shape}")
        pair = [part.reshape(len(x), -1, len(w)).swapaxes(0, 1).reshape(shape) for part in pair]
        return pair[0].copy(), pair[1].copy() if self.paired else np.zeros(shape)

    def at_its_surest(self, w: Array) -> ModelLoss:
        # A rough Jacobian may lead to the minimum, but it gives the wrong standard errors.
        surest = copy.copy(self)
        surest.has_jacobian = self.has_jacobian and (self.vouches(w) or not self.jacobian_fault(w))
        surest.of_value = Differences()
        return surest

    def blur(self) -> float | None:
        blurs = [blur for _, blur in self.of_value.known.values() if blur < USABLE]
        return None if self.has_jacobian else max([SHARP, *blurs])

    def forward(self, w: Array, x: Array) -> Pass:
        return _SuppliedPass(self, w, x)

    def at(self, w: Array) -> ModelPoint:
        return ModelPoint(self, w) if self.exact else _MeasuredPoint(self, w)

    def loss(self, w: Array) -> float:
        return self.at(w).loss

    def jacobian_fault(self, w: Array) -> Status | None:
        tested = partial(self.value, x=self.tested), partial(self.derivatives, x=self.tested)
        return self.compare(*tested, w).status if self.has_jacobian else None

    def fault(self, w: Array) -> Status | None:
        if fault := self.jacobian_fault(w) or super().fault(w):
            return fault
        return self.check(w).status if self.has_backward else None


def as_outputs(given: Any, samples: int, subject: str = "model") -> Array:
    """Return outputs as (samples, outputs). A vector is one output."""
    f = as_inexact(given, f"the {subject}'s value")
    if f.ndim not in (1, 2) or len(f) != samples:
        raise ValueError(
            f"the {subject} must return a row for each of its {samples} samples, "
            f"not shape {f.shape}"
        )
    return f if f.ndim == 2 else f[:, None]


class _MeasuredPoint(ModelPoint):
    """Differences of the loss itself need no room for a Jacobian."""

    objective: SuppliedLoss

    def gradient(self) -> Array:
        return self.objective.measured_gradient(self.w, self.loss)


class _SuppliedPass(Pass):
    def __init__(self, objective: SuppliedLoss, w: Array, x: Array) -> None:
        self.objective, self.w, self.x, self.value = objective, w, x, objective.value(w, x)
        self.output = self.value.reshape(-1, len(x)).T

    def gradient(self, by_output: Array) -> Array:
        objective, w = self.objective, self.w
        if objective.has_backward:
            given = objective.model.backward(w.copy(), self.x.copy(), by_output.copy())
            return as_gradient(given, w, "the value of backward", w.shape)
        by_w, by_conjugate = objective.derivatives(w, self.x, self.value)
        row = by_output.ravel("F").conj()
        gradient = (row @ by_w).conj() + row @ by_conjugate
        return gradient.real if w.dtype == float else gradient

    def jacobian(self, imaginary: bool) -> Array:
        by_w, by_conjugate = self.objective.derivatives(self.w, self.x, self.value)
        if self.w.dtype == float:
            J = by_w + by_conjugate
            return to_r(J, axis=0) if imaginary else J.real
        rows = (by_w + by_conjugate.conj()).astype(complex, copy=False)
        return np.vstack([rows, 1j * (by_conjugate.conj() - by_w)]) if imaginary else rows
