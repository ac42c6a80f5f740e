"""What a method may ask of the function that it minimises."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from cvbook.checks import Array
from cvbook.optimize.differences import Slope
from cvbook.optimize.result import Status


class Point(ABC):
    """The loss at ``w``. Derivatives are found only when asked for, and reuse that work."""

    objective: Objective
    w: Array
    loss: Any  # a float, or one a start for a stack

    @abstractmethod
    def gradient(self) -> Array:
        """Return 2 ∂E/∂w̄, or ∂E/∂w if w is real."""

    def hessian_times(self, v: Array) -> Array:
        """Return the change of the gradient that a short move v would make, to first order."""
        ahead, behind = self.objective.at(self.w + v), self.objective.at(self.w - v)
        return (ahead.gradient() - behind.gradient()) / 2


class Objective(ABC):
    """A real function of a flat real or complex vector."""

    supplied: bool = False  # a caller's function, whose units and derivatives are in doubt
    true_zero: bool = False  # it is never negative, and holds no constant that could hide a fall
    small_B: bool = (
        False  # the Hessian's block B shrinks with the errors, and nothing holds them up
    )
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

    def vouches(self, w: Array) -> bool:
        """Say whether a quick test finds that any Jacobian is right at w."""
        return True

    def fault(self, w: Array) -> Status | None:
        """Return what is wrong with the derivatives at w, if anything is."""
        return None
