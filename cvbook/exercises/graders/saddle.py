"""The exercises of "Climbing off the saddle"."""

from collections.abc import Callable
from typing import Any

import numpy as np

import cvbook as cv
from cvbook.checks import Array
from cvbook.exercises.comparing import compare, numbers, require


def mirror(answer: Callable[..., Any], net: cv.MLP) -> None:
    x = np.random.default_rng(0).uniform(0, 1, (20, 2))
    for w in net.init(0, starts=4):
        reflected = net.predict(w, x * [-1, 1] + [1, 0])
        mistakes = {
            "the output must be turned over too": reflected,
            "the first input must be mirrored too": 1 - net.predict(w, x),
            "this mirrors the second input": 1 - net.predict(w, x * [1, -1] + [0, 1]),
            "the hidden biases must change too": 1 - net.predict(w, x * [-1, 1]),
        }
        given = numbers(answer(w), w.shape, real=True)
        compare(net.predict(given, x), 1 - reflected, tolerance=0.02, mistakes=mistakes)


def shuffle(median: Any, run: Callable[..., Any], step: Callable[..., Any], starts: Array) -> None:
    given, rng = numbers(median, real=True), np.random.default_rng(0)

    def shuffled(w: Array) -> Any:
        return step(w, 1.7, rng.permutation(4))

    # Each call gives all fifty starts the same orders, so many calls are pooled.
    ratio = given / np.median([run(shuffled, starts[:50]) for _ in range(20)])
    require(ratio > 0.7, "this is too few epochs; draw the order inside the rule")
    require(ratio < 1.5, "this is too many epochs; take the median, and one call for each start")
