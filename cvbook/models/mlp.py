"""A multilayer perceptron, real or complex, as a function of one flat weight vector."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cvbook.checks import Array, as_samples, check_count, check_dense, count_reals
from cvbook.models.activations import Activation, Linear, ShiftedSigmoid, Tanh
from cvbook.models.backprop import Backprop, with_ones
from cvbook.models.hessian import hessian
from cvbook.models.model import Network, as_dtype
from cvbook.optimize.result import Status
from cvbook.optimize.slips import check_function


@dataclass(frozen=True, init=False)
class MLP(Network):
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
    dtype: type = field()
    bypass: bool
    stacks = True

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
        real = as_dtype(dtype) is float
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
            dtype=as_dtype(dtype),
            bypass=bool(bypass),
            n_outputs=int(sizes[-1]),
            width=int(sum(sizes)),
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
    def holomorphic(self) -> bool:
        """Whether one Jacobian describes the network. It always does for a real one."""
        return self.dtype is float or all(g.holomorphic for g in self.activations)

    @cached_property
    def slip(self) -> Status | None:  # type: ignore[override]
        tiny = MLP((1, 1, 1), self.hidden, self.output, self.dtype)
        w = tiny.init(1)
        at = tiny.objective(tiny, w, [-2, -0.3, 0.4, 1.7], [1, 0, -1, 0.5]).at
        return check_function(lambda w: at(w).loss, lambda w: at(w).gradient(), w)

    def inputs(self, x: ArrayLike) -> Array:
        return with_ones(as_samples(x, "x", self.sizes[0], self.dtype).T).T

    def forward(self, w: Array, x: Array) -> Backprop:
        return Backprop(self.layers(w), self.activations, x.T)

    def hessian(self, w: ArrayLike, x: ArrayLike, y: ArrayLike) -> Array:
        """Return the exact Hessian of the squared error, in the r form if w is complex."""
        w = self.as_weights(w)
        if w.ndim != 1:
            raise ValueError("w must be one weight vector for the Hessian, not a stack")
        check_dense(count_reals(w), "The Hessian", "NewtonCG, which needs only its products")
        data = self.objective(self, w, x, y)
        return hessian(self.layers(w), self.activations, data.x.T, data.y.T)
