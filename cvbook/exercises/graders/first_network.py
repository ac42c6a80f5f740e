"""The exercises of "A first complex network"."""

from collections.abc import Callable
from typing import Any

import numpy as np

import cvbook as cv
from cvbook.checks import Array
from cvbook.exercises.comparing import compare, numbers, require


def forward(answer: Callable[..., Any]) -> None:
    net = cv.MLP((1, 3, 1))
    for seed, x in enumerate([0.4 - 0.2j, -1.1 + 0.3j, 0.7j]):
        w = net.init(seed)
        value = net.predict(w, x).item()
        compare(answer(w, x), value, mistakes={"the output's bias is missing": value - w[6]})


def square(prediction: Any) -> None:
    compare(prediction, -0.25, tolerance=0.4, mistakes={"this is the input itself": 0.5j})


def cure(point: Any, learn: Callable[..., Any], net: cv.MLP, line: Array) -> None:
    side = np.linspace(-0.5, 0.5, 9)
    patch, turn = (side + 1j * side[:, None]).ravel(), np.exp(1j * np.pi / 3)

    def typical_error(points: Array) -> float:
        maps = [learn(net, points, turn * points, seed) for seed in range(5)]
        return float(np.median([abs(f(patch) - turn * patch).mean() for f in maps]))

    gain = typical_error(line) / typical_error(np.append(line, numbers(point)))
    require(gain > 2, f"the error fell only {gain:.1f}-fold; which weights does your point reach?")
