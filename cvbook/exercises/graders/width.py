"""The exercises of "Width and conditioning"."""

from typing import Any

import numpy as np

import cvbook as cv
from cvbook.checks import Array
from cvbook.exercises.comparing import compare, numbers, require


def enough(least: Any, w: Any, x: Array, y: Array) -> None:
    def network(width: int) -> cv.MLP:
        return cv.MLP((x.shape[1], width, y.shape[1]))

    width = next(m for m in range(1, y.size + 1) if network(m).n_weights >= y.size)
    require(
        numbers(least) == width,
        "`least` is wrong: count one equation for each sample and output, in whole units",
    )
    net = network(width + 2)
    loss = net.loss(numbers(w, (net.n_weights,)), x, y)
    require(loss < 1e-19, f"the loss is {loss:.2g}; check the target, or try another seed")


def effective(answer: Any, net: cv.MLP, w: Array, x: Array) -> None:
    ratio = np.linalg.cond(np.reshape(net.jacobian(w, x), (-1, net.n_weights)))
    require(
        abs(numbers(answer)) < 1000 * ratio**2,
        "this is far too large; has a zero been left in? The Hessian has two rows for each weight",
    )
    compare(
        answer, ratio**2, mistakes={"this is the ratio of the singular values; square it": ratio}
    )
