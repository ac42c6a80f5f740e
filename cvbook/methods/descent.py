"""Methods that choose a direction and search along it. Steepest descent is the simplest."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from cvbook.checks import Array, check_number
from cvbook.methods.armijo import backtrack, length
from cvbook.optimize.method import Iterates, Method
from cvbook.optimize.objective import Objective, Point
from cvbook.optimize.probes.scales import natural_units
from cvbook.optimize.result import State, Status
from cvbook.wirtinger import inner

ALIKE = 100  # unknowns whose units differ by less than this factor share one


class Curvature(ABC):
    """An estimate G of the inverse Hessian, which starts as ``scale`` times the identity."""

    learnt = False  # whether G has taken in a step, so that a reset would change it

    def __init__(self, scale: float) -> None:
        self.scale = scale

    @abstractmethod
    def update(self, s: Array, y: Array, gradient: Array, step: float) -> Array:
        """Take in a move s and the change y of the gradient. Return −G · gradient."""

    def matrix(self) -> Array:
        raise TypeError("only BFGS stores an inverse Hessian")


class InUnits(Curvature):
    """Another estimate, which sees each real unknown divided by its unit."""

    def __init__(self, inner: Curvature, units: Array, w: Array) -> None:
        self.inner, self.units, self.unknowns = inner, units, len(w)

    def update(self, s: Array, y: Array, gradient: Array, step: float) -> Array:
        self.learnt, units = True, self.units
        scaled = times(s, 1 / units), times(y, units), times(gradient, units)
        return times(self.inner.update(*scaled, step), units)

    def matrix(self) -> Array:
        G = self.inner.matrix()
        units = self.units.reshape(self.unknowns, -1).T.ravel()  # in the r form
        return units[:, None] * G * units


def times(w: Array, factors: Array) -> Array:
    """Multiply each real and imaginary part by its own factor."""
    return (w.view(float) * factors).view(w.dtype)


@dataclass(frozen=True)
class LineSearchMethod(Method):
    """The settings and the iteration that steepest descent, BFGS and L-BFGS share."""

    armijo: float = 1e-4
    shrink: float = 0.5
    tol: float = 1e-12
    scaling: bool = True
    takes_units: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_number(self.armijo, "armijo", 0, 1)
        check_number(self.shrink, "shrink", 0, 1)
        check_number(self.tol, "tol", closed=True)

    @abstractmethod
    def curvature(self, w: Array, scale: float) -> Curvature:
        """Return a fresh estimate of the inverse Hessian."""

    def afresh(
        self, objective: Objective, point: Point, gradient: Array, reset: str | None
    ) -> tuple[Curvature, Array]:
        """Return a first estimate and its direction. With ``scaling``, no units matter to them.

        A network's weights are taken to be of one size, until that has led to a reset.
        """
        w, scale = point.w, 1.0
        if self.scaling:
            scale = max(1.0, np.abs(w).max()) / length(gradient)
            measured = self.takes_units and (objective.supplied or reset)
            if measured and (units := natural_units(objective, w, point.loss)) is not None:
                if units.max() > ALIKE * units.min():
                    G = InUnits(self.curvature(w, 1.0), units, w)
                    return G, -times(times(gradient, units), units)
                scale = np.median(units) ** 2
        return self.curvature(w, scale), -scale * gradient

    def iterate(self, objective: Objective, w: Array) -> Iterates:
        G = self.curvature(w, 1.0)
        point = start = objective.at(w)
        yield State(w, point.loss, inverse_hessian=G.matrix)
        gradient, reset = point.gradient(), None
        direction = None
        while True:
            if direction is None:
                size = length(gradient)
                if not 0 < size < math.inf:
                    return Status.CONVERGED if size == 0 else Status.DIVERGED
                G, direction = self.afresh(objective, point, gradient, reset)
            slope = inner(gradient, direction)
            if not -math.inf < slope < 0:
                if not G.learnt:
                    return Status.CONVERGED if slope == 0 else Status.DIVERGED
                direction, reset = None, "uphill"
                continue

            old, old_gradient, informed = point, gradient, G.learnt
            point, trials = backtrack(objective, old, direction, slope, self.armijo, self.shrink)
            gradient = point.gradient()
            direction = G.update(
                point.w - old.w, gradient - old_gradient, gradient, trials[-1].step
            )
            yield State(point.w, point.loss, 0, len(trials), trials, reset, G.matrix)

            reset = None
            if old.loss - point.loss <= self.negligible(start.loss, point.loss):
                if not informed:
                    return Status.CONVERGED
                direction, reset = None, "stalled"


class LastStep(Curvature):
    """G stays a multiple of the identity: a little more than the last step, up to a ceiling."""

    def __init__(self, scale: float, growth: float, ceiling: float) -> None:
        self.scale, self.growth, self.ceiling = scale, growth, ceiling

    def update(self, s: Array, y: Array, gradient: Array, step: float) -> Array:
        self.scale = min(self.ceiling, self.growth * step * self.scale)
        return -self.scale * gradient


@dataclass(frozen=True)
class SteepestDescent(LineSearchMethod):
    """Step against the gradient, as far as Armijo backtracking allows.

    Args:
        armijo: The share of the decrease promised by the slope that a step must deliver.
        shrink: What a rejected step is multiplied by.
        tol: Ask for the verdict when an iteration lowers the loss by no more than this share of it.
        scaling: Fit the steps to the loss's units. Without it, no search starts above η = 1.
        growth: Each search starts from this multiple of the last step.
    """

    armijo: float = 0.1
    growth: float = 2.0
    takes_units = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scaling or self.growth != math.inf:
            check_number(self.growth, "growth", 1)

    @classmethod
    def published(cls) -> Self:
        """Return Suzumura and Nakano's batch backpropagation: every search starts at η = 1."""
        return cls(armijo=0.5, shrink=0.5, tol=1e-6, scaling=False, growth=math.inf, resume=False)

    def curvature(self, w: Array, scale: float) -> Curvature:
        return LastStep(scale, self.growth, math.inf if self.scaling else 1.0)
