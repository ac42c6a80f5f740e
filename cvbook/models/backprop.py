"""One pass of the inputs through a network, and the derivatives that reuse it.

Here samples are columns, so that a layer reads h = W a. Any leading axis counts starts.
"""

from collections.abc import Sequence

import numpy as np

from cvbook.checks import Array
from cvbook.kernels import stacks
from cvbook.kernels.stacks import adjoint, gram, product
from cvbook.models.activations import Activation, First, Linear


def with_ones(a: Array, one: float = 1.0) -> Array:
    """Put on top the constant input, whose weight is the bias."""
    out = stacks.empty(a, a.shape[-2] + 1, a.shape[-1])
    out[..., 0, :] = one
    out[..., 1:, :] = a
    return out


def pull_back(activation: Activation, slopes: First, delta: Array) -> Array:
    """Apply the chain rule: turn 2 ∂E/∂g into 2 ∂E/∂h, for a real E."""
    by_h, by_conjugate = slopes
    if isinstance(activation, Linear):
        return delta
    if activation.holomorphic:
        return delta * by_h
    return delta * by_h + (delta * by_conjugate).conj()


class Pass:
    """The forward pass. ``matrices`` has one entry a layer, then the bypass if there is one."""

    def __init__(self, matrices: list[Array], activations: Sequence[Activation], x: Array):
        self.matrices, self.activations = matrices, activations
        self.bypass = len(matrices) > len(activations)
        self.inputs: list[Array] = []
        self.sums: list[Array] = []
        self.values: list[Array] = []
        for layer, activation in enumerate(activations):
            a = with_ones(self.values[-1]) if layer else x
            h = product(matrices[layer], a)
            self.inputs.append(a)
            self.sums.append(h)
            self.values.append(activation.value(h))
        self.output = self.values[-1]
        if self.bypass:
            self.inputs.append(x[1:])
            self.output = self.output + product(matrices[-1], x[1:])

    def backward(self, seed: Array) -> list[Array]:
        """Given 2 ∂E/∂f for a real E, return 2 ∂E/∂h for the sums that each matrix makes."""
        deltas = [seed] if self.bypass else []
        delta = seed
        for layer in reversed(range(len(self.activations))):
            activation = self.activations[layer]
            slopes = activation.first(self.sums[layer], self.values[layer])
            delta = pull_back(activation, slopes, delta)
            deltas.insert(0, delta)
            if layer:
                delta = product(self.matrices[layer][..., 1:].mT, delta)
        return deltas

    def gradient(self, error: Array) -> Array:
        """Return the gradient of ½ Σ |error|² by the weights, where error = output − target."""
        deltas = self.backward(error.conj())
        parts = [product(delta, a.mT) for delta, a in zip(deltas, self.inputs, strict=True)]
        return flatten(parts).conj()

    def sensitivities(self, seeds: Array) -> Array:
        """Return 2 ∂ Re(s · f)/∂w for each row s of seeds: (..., seeds, samples, weights)."""
        *stack, outputs, samples = self.output.shape
        size = sum(W.shape[-2] * W.shape[-1] for W in self.matrices)
        out = stacks.empty(self.output, size, len(seeds), samples)
        deltas = self.backward(seeds.reshape(len(seeds), *[1] * len(stack), outputs, 1))
        start = 0
        for W, delta, a in zip(self.matrices, deltas, self.inputs, strict=True):
            units, fan_in = W.shape[-2:]
            part = out[..., start : start + units * fan_in, :, :]
            part = part.reshape(*stack, units, fan_in, len(seeds), samples)
            delta = delta.transpose(*range(1, delta.ndim - 1), 0, -1)
            np.multiply(delta[..., None, :, :], a[..., None, :, None, :], out=part)
            start += units * fan_in
        return out.transpose(*range(len(stack)), -2, -1, -3)

    def kernel(self, seeds: Array) -> Array:
        """Return the lower triangle of J Jᴴ, where J holds the rows of :meth:`sensitivities`.

        A layer's part of a row is the outer product of δ and a, so two rows multiply to
        (δ · δ̄′)(a · ā′). That costs units + inputs operations instead of units × inputs.
        """
        count, samples = len(seeds), self.output.shape[-1]
        total = np.zeros((count, samples, count, samples), seeds.dtype)
        for delta, a in zip(self.backward(seeds[:, :, None]), self.inputs, strict=True):
            # BLAS fills columns, so its lower triangles are the upper ones of these transposes.
            deltas = gram(delta.mT.reshape(-1, delta.shape[1]), outer=True).T
            deltas, inputs = deltas.reshape(count, delta.shape[2], count, -1), adjoint(a) @ a
            for seed in range(count):
                total[seed, :, seed:] += deltas[seed, :, seed:] * inputs[:, None]
        return total.reshape(count * samples, -1).T

    def curvature(self, error: Array, changes: list[Array]) -> Array:
        """Return the rate of change of :meth:`gradient` as the matrices move by ``changes``."""
        depth = len(self.activations)
        stages = list(zip(self.activations, self.sums, self.values, strict=True))
        slopes = [activation.first(h, g) for activation, h, g in stages]

        # Forward: how each layer's inputs and sums move.
        d_inputs: list[Array] = []
        d_sums: list[Array] = []
        for layer in range(depth):
            dh = changes[layer] @ self.inputs[layer]
            if layer:
                dh += self.matrices[layer] @ d_inputs[-1]
            d_sums.append(dh)
            d_value = slopes[layer][0] * dh
            if not self.activations[layer].holomorphic:
                d_value += slopes[layer][1] * dh.conj()
            d_inputs.append(with_ones(d_value, 0.0))
        d_error = d_value + changes[-1] @ self.inputs[-1] if self.bypass else d_value

        # Backward: the product rule, applied to each line of backpropagation.
        parts = [d_error @ adjoint(self.inputs[-1])] if self.bypass else []
        delta, d_delta = error.conj(), d_error.conj()
        for layer in reversed(range(depth)):
            activation, h, g = stages[layer]
            hh, mixed, cc = activation.second(h, g)
            dh = d_sums[layer]
            bend = (delta * hh + np.conj(delta * cc)) * dh
            if not activation.holomorphic:
                bend += 2 * np.real(delta * mixed) * dh.conj()
            d_delta = pull_back(activation, slopes[layer], d_delta) + bend
            delta = pull_back(activation, slopes[layer], delta)
            part = d_delta @ self.inputs[layer].T
            if layer:
                part += delta @ d_inputs[layer - 1].mT
                W, dW = self.matrices[layer][:, 1:].T, changes[layer][..., 1:].mT
                delta, d_delta = W @ delta, W @ d_delta + dW @ delta
            parts.insert(0, part.conj())
        return flatten(parts)


def flatten(matrices: list[Array]) -> Array:
    """Join matrices into a weight vector, row after row."""
    return np.concatenate([W.reshape(*W.shape[:-2], -1) for W in matrices], axis=-1)
