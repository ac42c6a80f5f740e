"""The exercises of "Twenty orders of magnitude"."""

from typing import Any

import numpy as np

import cvbook as cv
from cvbook.checks import Array
from cvbook.exercises.comparing import compare, numbers, require


def shuffle(shuffled: Any, memorised: Any, net: cv.MLP, x: Array, y: Array) -> None:
    targets = numbers(shuffled, y.shape)
    same = np.isclose(targets[:, None], y).all(axis=2)
    require(same.any(axis=0), "`shuffled` should hold every row of y, each kept whole")
    require(np.diag(same).mean() < 0.2, "too many rows are where y has them; shuffle a copy of y")
    loss = net.loss(numbers(memorised, (net.n_weights,)), x, targets)
    require(loss < 1e-9, f"the loss on `shuffled` is {loss:.2g}; try another start")


def scale(answer: Any, net: cv.MLP, starts: Array) -> None:
    t, z = cv.datasets.problem2()
    scaled, unscaled = (
        cv.train(net, inputs, z, cv.SteepestDescent.published(), starts[0], max_iter=200)
        for inputs in (np.linspace(-1, 1, len(t)), t)
    )
    halvings = scaled.backtracks / scaled.iterations
    mistakes = {
        "this is the total; divide by the iterations": scaled.backtracks,
        "this is the count for t as it was": unscaled.backtracks / unscaled.iterations,
    }
    compare(answer, halvings, 0.5 / max(halvings, 1), mistakes)  # the nearest whole number passes
