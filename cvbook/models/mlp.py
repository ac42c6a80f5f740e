"""A multilayer perceptron, real or complex, as a function of one flat weight vector."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cvbook.checks import (
    EPSILON,
    Array,
    as_finite,
    as_samples,
    check_count,
    check_dense,
    check_number,
    count_reals,
)
from cvbook.kernels import stacks
from cvbook.models.activations import Activation, Linear, ShiftedSigmoid, Tanh
from cvbook.models.backprop import Pass, with_ones
from cvbook.optimize.objective import Linearization, Squares, SquaresPoint
from cvbook.optimize.result import Status
from cvbook.optimize.slips import GradientCheck, as_pair, find_slip
from cvbook.wirtinger import from_r, to_r

Seed = int | Sequence[int] | np.random.Generator | None

CACHED_ENTRIES = 2**16  # the values of the units, in a group of weight vectors taken together


@dataclass(frozen=True, init=False)
class MLP:
    """A fully connected network. It holds the architecture; the weights are passed in.

    Weights run layer by layer and unit by unit: the bias, then the incoming weights. The
    bypass comes last. Samples are rows. ``predict``, ``loss``, ``gradient`` and ``jacobian``
    also take a stack of weight vectors, and then give one result a row.

    Args:
        sizes: The units in each layer, from the inputs to the outputs.
        hidden: The hidden activation: ``ShiftedSigmoid()``, or ``Tanh()`` in a real network.
        output: The output activation, by default none.
        dtype: ``complex`` or ``float``.
        bypass: Add a linear map of the inputs to the outputs, after their activation.
    """

    sizes: tuple[int, ...]
    hidden: Activation
    output: Activation
    dtype: type
    bypass: bool

    def __init__(
        self,
        sizes: Sequence[int],
        hidden: Activation | None = None,
        output: Activation | None = None,
        dtype: DTypeLike = complex,
        bypass: bool = False,
    ) -> None:
        if np.ndim(sizes) != 1 or len(sizes) < 2:
            raise ValueError(f"sizes must list two layers or more, like (2, 4, 1), not {sizes}")
        for units in sizes:
            check_count(units, "each entry of sizes")
        if np.dtype(dtype).kind not in "fc":
            raise TypeError(f"dtype must be complex or float, not {dtype}")
        real = np.dtype(dtype).kind == "f"
        if hidden is None:
            hidden = Tanh() if real else ShiftedSigmoid()
        output = Linear() if output is None else output
        for name, activation in (("hidden", hidden), ("output", output)):
            if not isinstance(activation, Activation):
                raise TypeError(f"{name} must be an activation like Tanh(), not {activation!r}")
            if real and not activation.keeps_real:
                raise ValueError(f"{name}={activation} has complex values; the network is real")
        vars(self).update(
            sizes=tuple(map(int, sizes)),
            hidden=hidden,
            output=output,
            dtype=float if real else complex,
            bypass=bool(bypass),
        )

    @cached_property
    def activations(self) -> tuple[Activation, ...]:
        """The activation of each layer."""
        return (self.hidden,) * (len(self.sizes) - 2) + (self.output,)

    @cached_property
    def shapes(self) -> tuple[tuple[int, int], ...]:
        """The shape of each matrix that :meth:`layers` returns."""
        shapes = tuple((units, fan_in + 1) for fan_in, units in pairwise(self.sizes))
        return shapes + ((self.sizes[-1], self.sizes[0]),) * self.bypass

    @cached_property
    def n_weights(self) -> int:
        """The length of a weight vector."""
        return sum(rows * columns for rows, columns in self.shapes)

    @cached_property
    def holomorphic(self) -> bool:
        """Whether one Jacobian describes the network. It always does for a real one."""
        return self.dtype is float or all(g.holomorphic for g in self.activations)

    def init(self, seed: Seed = 0, scale: float = 1.0, starts: int | None = None) -> Array:
        """Draw each real and imaginary part uniformly from ±scale. ``starts`` gives a stack."""
        check_number(scale, "scale", closed=True)
        if starts is not None:
            check_count(starts, "starts")
        parts = self.n_weights * (2 if self.dtype is complex else 1)
        shape = (parts,) if starts is None else (starts, parts)
        return np.random.default_rng(seed).uniform(-scale, scale, shape).view(self.dtype)

    def layers(self, w: Array) -> list[Array]:
        """View the weights as one matrix a layer, with the biases in column 0."""
        matrices, start = [], 0
        for rows, columns in self.shapes:
            stop = start + rows * columns
            matrices.append(w[..., start:stop].reshape(*w.shape[:-1], rows, columns))
            start = stop
        return matrices

    def as_weights(self, w: ArrayLike, name: str = "w") -> Array:
        """Check a weight vector, or a stack of them, and return a copy."""
        w = as_finite(w, name, self.dtype)
        if w.ndim not in (1, 2) or w.shape[-1] != self.n_weights:
            raise ValueError(f"{name} must hold {self.n_weights} weights, not shape {w.shape}")
        return stacks.arrange(w)

    def predict(self, w: ArrayLike, x: ArrayLike) -> Array:
        """Return the outputs, shaped (samples, outputs)."""
        return self._forward(w, x).output.mT

    def loss(self, w: ArrayLike, x: ArrayLike, y: ArrayLike) -> float | Array:
        """Return |prediction − target|², summed over outputs and averaged over samples."""
        return NetworkLoss(self, x, y).at(self.as_weights(w)).loss

    def gradient(self, w: ArrayLike, x: ArrayLike, y: ArrayLike) -> Array:
        """Return the gradient of the loss: 2 ∂E/∂w̄, or ∂E/∂w in a real network."""
        return NetworkLoss(self, x, y).at(self.as_weights(w)).gradient()

    def jacobian(self, w: ArrayLike, x: ArrayLike) -> Array | tuple[Array, Array]:
        """Return ∂f/∂w, shaped (samples, outputs, weights).

        If the network is not holomorphic, return the pair ∂f/∂w and ∂f/∂w̄.
        """
        rows = self._forward(w, x).sensitivities(self.seeds).swapaxes(-3, -2)
        if self.holomorphic:
            return rows
        of_real, of_imag = np.split(rows, 2, axis=-2)
        return (of_real + 1j * of_imag) / 2, (of_real - 1j * of_imag).conj() / 2

    def hessian(self, w: ArrayLike, x: ArrayLike, y: ArrayLike) -> Array:
        """Return the exact Hessian of the loss, in the r form if the network is complex."""
        w = self.as_weights(w)
        if w.ndim != 1:
            raise ValueError("w must be one weight vector for the Hessian, not a stack")
        size = count_reals(w)
        check_dense(size, "The Hessian")
        loss = NetworkLoss(self, x, y)
        hessian = np.zeros((size, size))
        # A few samples and directions at a time, so that the work stays in the cache.
        directions = max(1, 2**15 // (min(loss.samples, 512) * max(self.sizes[1:])))
        for first_sample in range(0, loss.samples, 512):
            point = loss.at(w, slice(first_sample, first_sample + 512))
            for first in range(0, size, directions):
                unit = np.eye(min(directions, size - first), size, first)
                changes = self.layers(unit if self.dtype is float else from_r(unit))
                rows = point.forward.curvature(point.error, changes)
                hessian[first : first + directions] += rows if self.dtype is float else to_r(rows)
        return (hessian + hessian.T) / loss.samples

    @cached_property
    def seeds(self) -> Array:
        """What to backpropagate for a Jacobian: each output, or its real and imaginary parts."""
        each: Array = np.eye(self.sizes[-1], dtype=self.dtype)
        return each if self.holomorphic else np.vstack([each, -1j * each])

    @cached_property
    def _slip(self) -> GradientCheck:
        """Test the activations' derivatives, which may be the caller's, in a tiny network."""
        tiny = MLP((1, 1, 1), self.hidden, self.output, self.dtype)
        at, w = NetworkLoss(tiny, [-2, -0.3, 0.4, 1.7], [1, 0, -1, 0.5]).at, tiny.init(1)
        return find_slip(lambda w: at(w).loss, lambda w: as_pair(at(w).gradient()), w, abs(w))

    def _forward(self, w: ArrayLike, x: ArrayLike) -> Pass:
        inputs = with_ones(as_samples(x, "x", self.sizes[0], self.dtype).T)
        return Pass(self.layers(self.as_weights(w)), self.activations, inputs)


class NetworkLoss(Squares):
    """A network with its data, in the form that the methods minimise."""

    by_sample = True

    def __init__(self, net: MLP, x: ArrayLike, y: ArrayLike, weight_decay: float = 0.0) -> None:
        if not isinstance(net, MLP):
            raise TypeError(f"net must be an MLP, not {type(net).__name__}")
        check_number(weight_decay, "weight_decay", closed=True)
        x = as_samples(x, "x", net.sizes[0], net.dtype)
        y = as_samples(y, "y", net.sizes[-1], net.dtype)
        if len(x) != len(y):
            raise ValueError(f"x has {len(x)} samples but y has {len(y)}")
        self.net, self.x, self.y = net, with_ones(x.T), y.T.copy()
        self.outputs, self.samples = self.y.shape
        self.weight_decay, self.real_form = weight_decay, not net.holomorphic

    def at(self, w: Array, samples: slice | None = None) -> NetworkPoint:
        return NetworkPoint(self, w, samples)

    @cached_property
    def solved(self) -> float:  # type: ignore[override]
        return EPSILON * float(self.y.var(axis=1).min())

    def losses(self, stack: Array) -> Array:
        return np.concatenate([point.loss for point in self._in_groups(stack)])

    def gradients(self, stack: Array) -> Array:
        return np.concatenate([point.gradient() for point in self._in_groups(stack)])

    def fault(self, w: Array) -> Status | None:
        return self.net._slip.status

    def _in_groups(self, stack: Array) -> Iterator[NetworkPoint]:
        size = max(1, CACHED_ENTRIES // (self.samples * sum(self.net.sizes)))
        for first in range(0, len(stack), size):
            yield self.at(stacks.arrange(stack[first : first + size]))


class NetworkPoint(SquaresPoint):
    """The loss at one weight vector, or a stack, with its forward pass kept."""

    def __init__(self, objective: NetworkLoss, w: Array, samples: slice | None) -> None:
        net, x, y = objective.net, objective.x, objective.y
        if samples is not None:
            x, y = x[:, samples], y[:, samples]
        self.objective, self.w = objective, w
        self.forward = Pass(net.layers(w), net.activations, x)
        self.error = self.forward.output - y
        if samples is None:
            self.loss = stacks.squared_norm(self.error) / objective.samples
            if objective.weight_decay:
                self.loss += objective.weight_decay * stacks.squared_norm(w[..., None])

    def gradient(self) -> Array:
        gradient = self.forward.gradient(self.error) * (2 / self.objective.samples)
        if self.objective.weight_decay:
            gradient += 2 * self.objective.weight_decay * self.w
        return gradient

    def errors(self) -> Array:
        return to_r(self.error, axis=-2) if self.objective.real_form else self.error

    def linearize(self) -> Linearization:
        rows = self.forward.sensitivities(self.objective.net.seeds)
        H = to_r(rows.conj()) if self.objective.real_form else rows
        return Linearization(H, self.errors(), self.forward.output)

    def kernel(self) -> Array:
        kernel = self.forward.kernel(self.objective.net.seeds)
        return kernel.real if self.objective.real_form else kernel
