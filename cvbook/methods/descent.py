"""Methods that choose a direction and search along it. Steepest descent is the simplest."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from cvbook.checks import Array, check_number, length
from cvbook.kernels.stacks import dot
from cvbook.methods.armijo import backtrack
from cvbook.optimize.method import Iterates, Method
from cvbook.optimize.objective import Objective, Point
from cvbook.optimize.probes.scales import natural_units
from cvbook.optimize.result import State, Status, Trial

ALIKE = 100  # unknowns whose units differ by less than this factor share one


class Move(NamedTuple):
    """What an iteration has taught."""

    s: Array  # the change of the weights
    u: Array  # the change of the gradient
    gradient: Array  # the new gradient
    step: float  # the multiple η of the direction that was taken
    hessian_times: Callable[[Array], Array]


class Curvature(ABC):
    """An estimate G of the inverse Hessian, which starts as a multiple of the identity."""

    learnt = False  # whether G has taken in a step, so that a reset would change it
    stale = False  # whether it should be started afresh, though it has not failed
    lifetime = math.inf  # the updates for which it can go on with units that were measured once
    evaluations = 0  # those that the last update made

    @abstractmethod
    def update(self, move: Move) -> Array:
        """Take in a move, and return the next direction, −G · gradient."""

    def matrix(self) -> Array:
        raise TypeError("only BFGS stores an inverse Hessian")


class InUnits(Curvature):
    """Another estimate, which sees each real unknown divided by its unit."""

    def __init__(self, inner: Curvature, units: Array, w: Array) -> None:
        self.inner, self.units, self.unknowns, self.age = inner, units, len(w), 0

    def update(self, move: Move) -> Array:
        (s, u, gradient, step, hessian_times), units = move, self.units
        scaled = times(s, 1 / units), times(u, units), times(gradient, units), step
        direction = self.inner.update(
            Move(*scaled, lambda v: times(hessian_times(times(v, units)), units))
        )
        self.learnt, self.evaluations, self.age = True, self.inner.evaluations, self.age + 1
        self.stale = self.age >= self.inner.lifetime
        return times(direction, units)

    def matrix(self) -> Array:
        units = self.units.reshape(self.unknowns, -1).T.ravel()  # in the r form
        return units[:, None] * self.inner.matrix() * units


def times(w: Array, factors: Array) -> Array:
    """Multiply each real and imaginary part by its own factor."""
    return (w.view(float) * factors).view(w.dtype)


@dataclass(frozen=True)
class LineSearchMethod(Method):
    """The settings and the iteration that all the methods with a line search share."""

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
    def curvature(self, point: Point, scale: float) -> Curvature:
        """Return a fresh estimate of the inverse Hessian, ``scale`` times the identity."""

    def search(self, start: Point, direction: Array, slope: float) -> tuple[Point, list[Trial]]:
        return backtrack(start, direction, slope, self.armijo, self.shrink)

    def afresh(self, point: Point, gradient: Array, reset: str | None) -> tuple[Curvature, Array]:
        """Return a first estimate and its direction. With ``scaling``, no units matter to them.

        A network's weights are taken to be of one size, until that has led to a reset.
        """
        objective, w, scale = point.objective, point.w, 1.0
        if self.scaling:
            scale = max(1.0, np.abs(w).max()) / length(gradient)
            measured = self.takes_units and (objective.supplied or reset)
            if measured and (units := natural_units(objective, w, point.loss)) is not None:
                if units.max() > ALIKE * units.min():
                    G = InUnits(self.curvature(point, 1.0), units, w)
                    return G, -times(times(gradient, units), units)
                scale = np.median(units) ** 2
        return self.curvature(point, scale), -scale * gradient

    def iterate(self, objective: Objective, w: Array) -> Iterates:
        point = start = objective.at(w)
        G = self.curvature(point, 1.0)
        yield State(w, point.loss, inverse_hessian=G.matrix)
        gradient, reset = point.gradient(), None
        direction = None
        while True:
            if direction is None:
                size = length(gradient)
                if not 0 < size < math.inf:
                    return Status.CONVERGED if size == 0 else Status.DIVERGED
                G, direction = self.afresh(point, gradient, reset)
            slope = dot(gradient, direction).real
            if not -math.inf < slope < 0:
                if not G.learnt:
                    return Status.CONVERGED if slope == 0 else Status.DIVERGED
                direction, reset = None, "uphill"
                continue

            old, old_gradient, informed = point, gradient, G.learnt
            point, trials = self.search(old, direction, slope)
            gradient = point.gradient()
            s, u = point.w - old.w, gradient - old_gradient
            direction = G.update(Move(s, u, gradient, trials[-1].step, point.hessian_times))
            evaluations = len(trials) + G.evaluations
            yield State(point.w, point.loss, 0, evaluations, trials, reset, G.matrix)

            reset = None
            stalled = old.loss - point.loss <= self.negligible(start.loss, point.loss)
            if stalled and not informed:
                return Status.CONVERGED
            if stalled or G.stale:
                direction, reset = None, "stalled"


class LastStep(Curvature):
    """G stays a multiple of the identity: a little more than the last step, up to a ceiling."""

    def __init__(self, scale: float, growth: float, ceiling: float) -> None:
        self.scale, self.growth, self.ceiling = scale, growth, ceiling

    def update(self, move: Move) -> Array:
        self.scale = min(self.ceiling, self.growth * move.step * self.scale)
        return -self.scale * move.gradient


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

    def curvature(self, point: Point, scale: float) -> Curvature:
        return LastStep(scale, self.growth, math.inf if self.scaling else 1.0)
