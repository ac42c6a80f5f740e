"""The exact Hessian of a network's squared error, from one pass a unit and not one a weight.

A weight acts only through its unit's sum, which it pushes at the rate of its input. So it is
enough to push each sum once, for all the samples together, and to weigh the samples afterwards.
A complex sum is pushed in two *ways*, along 1 and along i.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from cvbook.checks import Array
from cvbook.models.activations import Activation
from cvbook.models.backprop import Backprop, Rate

SAMPLES = 512
ENTRIES = 2**17  # of the largest array, for the units that are pushed together


def hessian(matrices: list[Array], activations: Sequence[Activation], x: Array, y: Array) -> Array:
    """Return it in the r form if the weights are complex. Samples are columns."""
    ways = np.array([1, 1j] if x.dtype == complex else [1.0])[:, None, None]
    units = [0, *accumulate(map(len, matrices))]
    weights = [0, *accumulate(W.size for W in matrices)]
    upper = np.zeros((len(ways), weights[-1], len(ways), weights[-1]))
    widest = max(map(len, matrices)) * max(W.shape[1] for W in matrices)
    together = max(1, ENTRIES // (len(ways) * widest * min(x.shape[1], SAMPLES)))
    for first_sample in range(0, x.shape[1], SAMPLES):
        samples = slice(first_sample, first_sample + SAMPLES)
        forward = Backprop(matrices, activations, x[:, samples])
        error = forward.output.T - y[:, samples]
        for first in range(0, units[-1], together):
            pushed = np.eye(min(together, units[-1] - first), units[-1], first)
            pushes = (pushed[:, None, :, None] * ways).repeat(error.shape[1], axis=-1)
            rates = forward.rates(error, [pushes[:, :, a:b] for a, b in pairwise(units)])
            for layer, a in enumerate(forward.inputs):
                own = slice(max(units[layer] - first, 0), max(units[layer + 1] - first, 0))
                if len(pushed[own]):
                    rows = weigh(ways * a, forward.inputs[layer:], rates[layer:], own)
                    top = weights[layer] + max(first - units[layer], 0) * len(a)
                    for way, part in enumerate([rows.real, rows.imag][: len(ways)]):
                        upper[:, top : top + rows.shape[1], way, weights[layer] :] += part
    upper /= x.shape[1]
    square = upper.reshape(len(ways) * weights[-1], -1)
    return square + square.T


def weigh(moves: Array, inputs: list[Array], rates: list[Rate], own: slice) -> Array:
    """Return the gradient's rate as each weight of some units moves: (ways, weights, weights).

    ``moves`` is (ways, inputs, samples): how far each weight pushes its sum. Only the units' own
    layer and the later ones are given, and the later count twice, for their mirror images.
    """
    ways, fan_in, samples = moves.shape
    flat = moves.reshape(-1, 1, samples)
    pushes, blocks = [flat.real, flat.imag][:ways], []
    for later, (b, (delta, d_delta, d_b)) in enumerate(zip(inputs, rates, strict=True)):
        left = d_delta[own, 0, None] * pushes[0]
        if ways == 2:
            left += d_delta[own, 1, None] * pushes[1]
        block = left.reshape(-1, samples).dot(b.T).reshape(len(left), -1, len(b))
        if later and d_b is not None:
            for way, push in enumerate(pushes):
                block += (push * delta).reshape(-1, samples) @ d_b[own, way].mT
        blocks.append((2 * block if later else block).reshape(len(left), ways, fan_in, -1))
    rows = np.concatenate(blocks, axis=-1).conj().swapaxes(0, 1)
    return rows.reshape(ways, -1, rows.shape[-1])
