"""The exact Hessian of a network's squared error, from one pass a unit and not one a weight.

A weight acts only through its unit's sum, which it pushes at the rate of its input. So it is
enough to push each sum once, for all the samples together, and to weigh the samples afterwards.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cvbook.checks import Array
from cvbook.models.activations import Activation
from cvbook.models.backprop import Backprop

SAMPLES = 512
ENTRIES = 2**17  # of the largest array, for the units that are pushed together


def hessian(matrices: list[Array], activations: Sequence[Activation], x: Array, y: Array) -> Array:
    """Return it in the r form if the weights are complex. Samples are columns."""
    ways = np.array([1, 1j] if x.dtype == complex else [1.0])  # in which a sum can be pushed
    units = np.cumsum([0] + [len(W) for W in matrices])
    weights = np.cumsum([0] + [W.size for W in matrices])
    upper = np.zeros((len(ways), weights[-1], len(ways), weights[-1]))
    widest = max(map(len, matrices)) * max(W.shape[1] for W in matrices)
    together = max(1, ENTRIES // (len(ways) * widest * min(x.shape[1], SAMPLES)))
    for first_sample in range(0, x.shape[1], SAMPLES):
        samples = slice(first_sample, first_sample + SAMPLES)
        forward = Backprop(matrices, activations, x[:, samples])
        error = forward.output.T - y[:, samples]
        for first in range(0, units[-1], together):
            pushed = np.eye(min(together, units[-1] - first), units[-1], first)
            pushes = pushed[:, None, :, None] * ways[:, None, None] * np.ones(error.shape[1])
            rates = forward.rates(error, [pushes[:, :, a:b] for a, b in pairwise(units)])
            for layer, a in enumerate(forward.inputs):
                own = slice(max(units[layer] - first, 0), max(units[layer + 1] - first, 0))
                if not len(pushed[own]):
                    continue
                top = weights[layer] + max(first - units[layer], 0) * len(a)
                for later in range(layer, len(matrices)):
                    delta, d_delta, d_a = rates[later]
                    d_a = None if d_a is None or later == layer else d_a[own]
                    block = weigh(a, forward.inputs[later], delta, d_delta[own], d_a)
                    block *= 1 if later == layer else 2
                    place = upper[
                        :, top : top + block.shape[1], :, weights[later] : weights[later + 1]
                    ]
                    place[:, :, 0] += block.real
                    if len(ways) == 2:
                        place[:, :, 1] -= block.imag
    upper = upper.reshape(len(ways) * weights[-1], -1)
    upper /= x.shape[1]
    return upper + upper.T


def weigh(a: Array, b: Array, delta: Array, d_delta: Array, d_b: Array | None) -> Array:
    """Return the rate of a layer's δ bᵀ as each weight on the inputs a moves in each way.

    The given rates are (units, ways, ..., samples), and the result (ways, weights, weights).
    """
    units, ways, samples = len(d_delta), d_delta.shape[1], a.shape[1]
    # How far a weight's move pushes its sum in each way: (ways of the sum, moves, samples).
    turned = np.vstack([a, 1j * a]) if ways == 2 else a
    push = np.stack([turned.real, turned.imag]) if ways == 2 else a[None]
    left = d_delta[:, 0, None] * push[0, :, None]
    if ways == 2:
        left += d_delta[:, 1, None] * push[1, :, None]
    block = (left.reshape(-1, samples) @ b.T).reshape(units, -1, len(b))
    for way in range(ways if d_b is not None else 0):
        assert d_b is not None
        block += (push[way, :, None] * delta).reshape(-1, samples) @ d_b[:, way].mT
    return block.reshape(units, ways, len(a), -1).swapaxes(0, 1).reshape(ways, units * len(a), -1)
