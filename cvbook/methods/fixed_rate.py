"""Gradient methods with a fixed rate. Each iteration uses all the data."""

from dataclasses import dataclass

import numpy as np

from cvbook.checks import Array, check_number
from cvbook.kernels.stacks import select
from cvbook.optimize.method import Iterates, Method
from cvbook.optimize.objective import Objective
from cvbook.optimize.result import State


@dataclass(frozen=True)
class Momentum(Method):
    """Backpropagation with momentum: Δw ← momentum · Δw − rate · gradient.

    Args:
        rate: The learning rate. It has the units of weight² / loss.
        momentum: The share of the last step that is kept.
        tol: With no target, ask for the verdict once the loss changes by less than this share.
    """

    rate: float = 0.01
    momentum: float = 0.9
    tol: float = 1e-9
    stacked = True

    def __post_init__(self) -> None:
        check_number(self.rate, "rate")
        check_number(self.momentum, "momentum", 0, 1, closed=True)
        check_number(self.tol, "tol", closed=True)

    def iterate(self, objective: Objective, w: Array) -> Iterates:
        step = np.zeros_like(w)
        while True:
            point = objective.at(w)
            going, moved = yield State(w, point.loss)
            point = moved or point
            w, step, gradient = select(going, point.w, step, point.gradient())
            step = self.momentum * step - self.rate * gradient
            w = w + step


@dataclass(frozen=True)
class Adam(Method):
    """Adam, with its usual decay rates of 0.9 and 0.999.

    A complex weight has one second moment, that of its gradient's modulus, so that a step
    does not depend on where the real axis lies. The usual ε = 1e-8 is taken relative to the
    first gradient, so that the loss's units do not matter.

    Args:
        rate: About the largest move of a weight in one iteration.
        tol: With no target, ask for the verdict once the loss changes by less than this share.
    """

    rate: float = 0.01
    tol: float = 1e-9
    stacked = True

    def __post_init__(self) -> None:
        check_number(self.rate, "rate")
        check_number(self.tol, "tol", closed=True)

    def iterate(self, objective: Objective, w: Array) -> Iterates:
        mean, power = np.zeros_like(w), np.zeros_like(w, float)
        t = 0
        while True:
            t += 1
            point = objective.at(w)
            going, moved = yield State(w, point.loss)
            point = moved or point
            w, gradient = point.w, point.gradient()
            if t == 1:
                epsilon = 1e-8 * abs(gradient).max(axis=-1, keepdims=True) + 1e-300
            w, mean, power, gradient, epsilon = select(going, w, mean, power, gradient, epsilon)
            mean = 0.9 * mean + 0.1 * gradient
            power = 0.999 * power + 0.001 * abs(gradient) ** 2
            spread = np.sqrt(power / (1 - 0.999**t)) + epsilon
            w = w - self.rate / (1 - 0.9**t) / spread * mean
