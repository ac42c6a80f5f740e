"""What a method may ask of the function that it minimises."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cvbook.checks import Array
from cvbook.optimize.differences import Slope
from cvbook.optimize.result import Status


class Point(ABC):
    """The loss at ``w``. Derivatives are found only when asked for, and reuse that work."""

    w: Array
    loss: Any  # a float, or one a start for a stack

    @abstractmethod
    def gradient(self) -> Array:
        """Return 2 ∂E/∂w̄, or ∂E/∂w if w is real."""


class Objective(ABC):
    """A real function of a flat real or complex vector."""

    supplied: bool = False  # a caller's function, whose units, zero and derivatives are unknown
    solved: float = -math.inf  # a loss so low that rounding would hide it beside the data

    @abstractmethod
    def at(self, w: Array) -> Point:
        """Evaluate the function."""

    def losses(self, stack: Array) -> Array:
        """Return the loss at each row of a stack."""
        return np.array([self.at(w).loss for w in stack])

    def gradients(self, stack: Array) -> Array:
        """Return the gradient at each row of a stack."""
        return np.array([self.at(w).gradient() for w in stack])

    def slopes(self, w: Array) -> Iterator[Slope] | None:
        """Return the loss's finite differences along each real axis, if they are affordable."""
        return None

    def fault(self, w: Array) -> Status | None:
        """Return what is wrong with the derivatives at w, if anything is."""
        return None


class Linearization(NamedTuple):
    """The errors near a point: error + H Δw. Both are in the r form if they have to be."""

    H: Array  # (..., outputs, samples, weights)
    error: Array  # (..., outputs, samples)
    prediction: Array  # (..., outputs, samples), never in the r form


class SquaresPoint(Point):
    """A point of a sum of squares."""

    @abstractmethod
    def errors(self) -> Array:
        """Return the errors, as :meth:`linearize` gives them."""

    @abstractmethod
    def linearize(self) -> Linearization:
        """Return the errors and their Jacobian."""

    def kernel(self) -> Array:
        """Return the lower triangle of H Hᴴ. It is not asked for if it is ``supplied``."""
        raise NotImplementedError


class Squares(Objective):
    """The loss Σ |error|² / samples + weight_decay · ‖w‖²."""

    samples: int
    outputs: int
    weight_decay: float = 0.0
    by_sample: bool = False  # the samples can be evaluated apart, as a filter needs
    real_form: bool  # the weights are complex, but the errors are not holomorphic in them

    @abstractmethod
    def at(self, w: Array, samples: slice | None = None) -> SquaresPoint:
        """Evaluate the errors. Given only some samples, the point has no ``loss``."""

    def pieces(self, point: SquaresPoint, size: int) -> Iterator[Linearization]:
        """Linearise ``size`` samples at a time, so that the whole Jacobian is never stored."""
        if self.samples <= size:
            yield point.linearize()
            return
        for first in range(0, self.samples, size):
            yield self.at(point.w, slice(first, first + size)).linearize()
