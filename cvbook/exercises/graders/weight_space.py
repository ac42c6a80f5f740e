"""The exercises of "Weight space"."""

from collections.abc import Callable
from typing import Any

import numpy as np

import cvbook as cv
from cvbook.exercises.comparing import FAIR, compare, numbers, require
from cvbook.weight_space import relabelling, step_lengths


def in_order(answer: Callable[..., Any], net: cv.MLP) -> None:
    for w in net.init(3, starts=8):
        expected = w[relabelling(net, np.argsort(net.layers(w)[1][0, 1:]).tolist())]
        hidden, output = net.layers(abs(numbers(answer(w), w.shape, real=True) - expected) < FAIR)
        require(output[0, 0], "the output's bias belongs to no hidden unit, and stays in its place")
        require(output, "the units' output weights should be the same ones, in rising order")
        require(hidden, "each unit must take its three incoming weights along")


def straightness(answer: Callable[..., Any]) -> None:
    rng = np.random.default_rng(0)
    for shape in [(3, 2), (6, 17), (30, 5)]:
        path = rng.normal(0.5, 1, shape).cumsum(axis=0)
        distance, steps = np.linalg.norm(path[-1] - path[0]), step_lengths(path)
        mistakes = {
            "divide the distance by the length": steps.sum() / distance,
            "add the lengths of the steps, not their squares": distance / np.linalg.norm(steps),
            "the path does not start at the origin": np.linalg.norm(path[-1]) / steps.sum(),
        }
        compare(answer(path), distance / steps.sum(), mistakes=mistakes)


def ridge(answer: Callable[..., Any], net: cv.MLP) -> None:
    x, y = cv.datasets.xor()
    for a, b in net.init(0, scale=2, starts=24).reshape(12, 2, -1):
        J = 4 * np.asarray(net.loss(np.linspace(a, b, 101), x, y))
        mistakes = {
            "J is four times the loss": J.max() / 4,
            "the highest point need not be the middle": J[50],
            "look between the ends too": max(J[0], J[-1]),
        }
        compare(answer(a, b), J.max(), mistakes=mistakes)
