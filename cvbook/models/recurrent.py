"""A gated recurrent network, with backpropagation through time. Windows are columns here."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from cvbook.checks import Array, as_finite, check_count
from cvbook.kernels.stacks import adjoint, flatten
from cvbook.models.activations import Activation, Sigmoid, SplitTanh, Tanh
from cvbook.models.backprop import pull_back, seeds_for, with_ones
from cvbook.models.model import Network, Seed, as_dtype
from cvbook.models.passes import Pass

GATE = Sigmoid()


@dataclass(frozen=True, init=False)
class Recurrent(Network):
    """The gated recurrent unit of Cho and others. It reads a window and gives one row of outputs.

    x is (windows, steps, inputs); with one input, (windows, steps) will do. The state h starts
    at zero, and each step does::

        z, r = sigmoid(Re(G [1, x, h]))
        c = tanh(C [1, x, r · h])
        h = h + z · (c − h)

    The output is V [1, h] after the last step. ``layers`` returns G, C and V. In a complex
    network the gates are still real and tanh acts on each part, so it is not holomorphic.

    Args:
        inputs: The inputs at each step.
        hidden: The length of the state.
        outputs: The outputs for each window.
        dtype: ``complex`` or ``float``.
    """

    sizes: tuple[int, int, int]
    dtype: type = complex

    def __init__(self, inputs: int, hidden: int, outputs: int, dtype: type = complex) -> None:
        for name, size in {"inputs": inputs, "hidden": hidden, "outputs": outputs}.items():
            check_count(size, name)
        sizes = int(inputs), int(hidden), int(outputs)
        vars(self).update(sizes=sizes, dtype=as_dtype(dtype), n_outputs=sizes[2])

    @cached_property
    def shapes(self) -> tuple[tuple[int, int], ...]:
        inputs, hidden, outputs = self.sizes
        return (
            (2 * hidden, 1 + inputs + hidden),
            (hidden, 1 + inputs + hidden),
            (outputs, 1 + hidden),
        )

    @property
    def holomorphic(self) -> bool:
        return self.dtype is float

    def init(self, seed: Seed = 0, scale: float = 1.0, starts: int | None = None) -> Array:
        """Draw each part uniformly from ±scale / √(the inputs of a gate), so none starts shut."""
        return super().init(seed, scale, starts) / math.sqrt(self.shapes[0][1])

    def inputs(self, x: ArrayLike) -> Array:
        x, inputs = as_finite(x, "x", self.dtype), self.sizes[0]
        x = x[..., None] if x.ndim == 2 and inputs == 1 else x
        if x.ndim != 3 or x.shape[2] != inputs:
            raise ValueError(f"x must have shape (windows, steps, {inputs}), not {x.shape}")
        return x.copy()

    def forward(self, w: Array, x: Array) -> Pass:
        return ThroughTime(self.layers(w), Tanh() if self.dtype is float else SplitTanh(), x)


class ThroughTime(Pass):
    """The forward pass, which keeps what G and C were given at each step."""

    def __init__(self, matrices: list[Array], activation: Activation, x: Array) -> None:
        self.matrices, self.activation = matrices, activation
        (G, C, V), (windows, steps, inputs) = matrices, x.shape
        self.state = slice(1 + inputs, None)  # the rows that h fills
        self.given = np.ones((2, steps, G.shape[1], windows), x.dtype)
        self.given[:, :, 1 : 1 + inputs] = x.transpose(1, 2, 0)
        self.steps: list[tuple[Array, Array, Array, Array]] = []
        h = np.zeros((len(C), windows), x.dtype)
        for to_gates, to_candidate in zip(*self.given, strict=True):
            to_gates[self.state] = h
            gates = GATE.value(G.dot(to_gates).real)
            to_candidate[self.state] = gates[len(C) :] * h
            sums = C.dot(to_candidate)
            c = activation.value(sums)
            self.steps.append((h, gates, sums, c))
            h = h + gates[: len(C)] * (c - h)
        self.last = with_ones(h)
        self.output = V.dot(self.last).T

    def backward(self, seed: Array) -> tuple[Array, Array]:
        """Given 2 ∂E/∂f for a real E, return 2 ∂E/∂(sums) of G and of C, step by step."""
        G, C, V = self.matrices
        hidden, by_h = len(C), V[:, 1:].T @ seed
        shape = (len(self.steps), *seed.shape[:-2], 3 * hidden, self.last.shape[1])
        deltas = np.empty(shape, V.dtype)
        by_gates, by_sums = deltas[..., : 2 * hidden, :], deltas[..., 2 * hidden :, :]
        for t in reversed(range(len(self.steps))):
            h, gates, sums, c = self.steps[t]
            z, r = gates[:hidden], gates[hidden:]
            by_sums[t] = pull_back(self.activation, self.activation.first(sums, c), by_h * z)
            by_rh = C[:, self.state].T @ by_sums[t]
            by_z, by_r = (by_h * (c - h)).real, (by_rh * h).real
            by_gates[t] = np.concatenate([by_z, by_r], axis=-2) * (gates * (1 - gates))
            by_h = by_h * (1 - z) + by_rh * r + G[:, self.state].T @ by_gates[t]
        return by_gates, by_sums

    def gradient(self, by_output: Array) -> Array:
        seed = adjoint(by_output)
        deltas = self.backward(seed)
        parts = [(delta @ a.mT).sum(axis=0) for delta, a in zip(deltas, self.given, strict=True)]
        return flatten([*parts, seed @ self.last.T]).conj()

    def jacobian(self, imaginary: bool) -> Array:
        seeds = seeds_for(self.output.shape[1], self.output.dtype, imaginary)
        parts = [  # each window's δ aᵀ, summed over its steps
            np.moveaxis(delta, (0, 3), (3, 1)).copy() @ a.transpose(2, 0, 1).copy()
            for delta, a in zip(self.backward(seeds), self.given, strict=True)
        ]
        rows = flatten([*parts, seeds[:, None] * self.last.T[:, None]])
        return rows.reshape(-1, rows.shape[-1])
