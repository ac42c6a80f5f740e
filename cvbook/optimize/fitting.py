"""The objective that joins a model, its data and a loss. Only here is the r form chosen."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cvbook.checks import EPSILON, Array, as_finite, check_number
from cvbook.kernels import stacks
from cvbook.losses import Loss, Shares, SquaredError, squared
from cvbook.models.passes import Pass
from cvbook.optimize.form import Form
from cvbook.optimize.objective import Objective, Point
from cvbook.optimize.result import Deferred, Lazy, Status
from cvbook.optimize.slips import check_function

if TYPE_CHECKING:
    from cvbook.models.model import Model

STORED_ENTRIES = 2**22  # a tall Jacobian with more entries is used piece by piece
CACHED_ENTRIES = 2**16  # the values of the units, in a group of weight vectors taken together


class Linearization(NamedTuple):
    """Some samples' part of the loss: after a step d it is about ‖residual − H d‖²."""

    H: Array  # (..., rows, unknowns)
    residual: Array  # (..., rows, 1)
    prediction: Array  # (..., samples, outputs), never in the r form


class ModelLoss(Objective):
    """A loss averaged over the samples, plus weight_decay · ‖w‖²."""

    by_sample = True  # the samples can be evaluated apart, as a filter needs

    def __init__(
        self,
        model: Model,
        w: Array,
        x: ArrayLike,
        y: ArrayLike,
        loss: Loss = SquaredError(),
        sample_weight: ArrayLike | None = None,
        weight_decay: float = 0.0,
    ) -> None:
        if not isinstance(loss, Loss):
            raise TypeError(f"loss must be an instance such as StudentT(), not {loss!r}")
        check_number(weight_decay, "weight_decay", closed=True)
        self.model, self.measure, self.weight_decay = model, loss, weight_decay
        self.x = model.inputs(x)
        self.outputs, self.dtype, holomorphic = self.survey(w)
        self.y = loss.targets(y, self.outputs, float if loss.real_parts else self.dtype).copy("F")
        if len(self.x) != len(self.y):
            each = f", for the model's {self.outputs} outputs" * (self.outputs > 1)
            raise ValueError(f"x has {len(self.x)} samples but y has {len(self.y)}{each}")
        self.counts, self.count = None, float(len(self.y))
        if sample_weight is not None:
            counts = as_sample_weights(sample_weight, len(self.y))
            used = counts[:, 0] > 0
            self.x, self.y, self.counts = self.x[used], self.y[used].copy("F"), counts[used]
            self.count = float(counts.sum())
        self.shares: Shares = (1.0 if self.counts is None else self.counts) / self.count
        self.samples, self.true_zero = len(self.y), loss.nonnegative
        self.ridge, self.squares = weight_decay * self.count, type(loss) is SquaredError
        self.plain = self.squares and self.counts is None

        complex_w = w.dtype.kind == "c"
        complex_errors = self.dtype is complex and not loss.real_parts
        linear = holomorphic and complex_w == complex_errors
        self.form = Form(complex_w and not linear, complex_errors and not linear)
        self.rows = self.outputs * (2 if self.form.errors else 1)  # of H, for each sample
        self.small_B = linear and self.squares and not (self.supplied or weight_decay)
        self.noise = loss.noise and loss.noise * (2 if complex_errors and linear else 1)  # of a row

    @abstractmethod
    def survey(self, w: Array) -> tuple[int, type, bool]:
        """Return the number and the type of the outputs, and whether one Jacobian will do."""

    @abstractmethod
    def forward(self, w: Array, x: Any) -> Pass:
        """Run the model."""

    def at(self, w: Array) -> ModelPoint:
        return ModelPoint(self, w)

    def felt(self, forward: Pass) -> Array:
        """Return the outputs as the loss is given them."""
        return forward.output.real if self.measure.real_parts else forward.output

    def at_its_surest(self, w: Array) -> ModelLoss:
        """Return this objective, with the most trustworthy Jacobian that it can have at w."""
        return self

    def deferred(self, compute: Deferred) -> Deferred:
        """Put off some work, unless it calls the caller's model, which may not stay the same."""
        lazy = Lazy(compute)
        if self.supplied:
            lazy()
        return lazy

    def blur(self) -> float | None:
        """Return the relative error of the last Jacobian, or None if it was exact."""
        return None

    def fault(self, w: Array) -> Status | None:
        """Test the loss's gradient, which may be the caller's, on a few of the outputs."""
        if type(self.measure).__module__ == Loss.__module__:
            return None
        f, y, loss = self.felt(self.forward(w, self.x))[:4].copy(), self.y[:4], self.measure
        return check_function(lambda f: loss.value(f, y).sum(), lambda f: loss.gradient(f, y), f)


def as_sample_weights(given: ArrayLike, samples: int) -> Array:
    """Return a column with one weight a sample."""
    counts = np.atleast_1d(as_finite(given, "sample_weight"))
    sized = len(counts) == counts.size == samples
    if not sized or counts.dtype == complex or counts.min() < 0 or not counts.any():
        raise ValueError(f"sample_weight must hold {samples} numbers ≥ 0, not all of them zero")
    return counts.reshape(-1, 1)


class NetworkLoss(ModelLoss):
    """The loss of one of our own networks, whose derivatives need no checking."""

    model: Any

    def survey(self, w: Array) -> tuple[int, type, bool]:
        return self.model.n_outputs, self.model.output_dtype, self.model.holomorphic

    def forward(self, w: Array, x: Any) -> Pass:
        return self.model.forward(w, x)

    @cached_property
    def solved(self) -> float:  # type: ignore[override]
        if self.squares:
            centred = self.y - np.sum(self.y * self.shares, axis=0)
            return EPSILON * float(np.sum(squared(centred) * self.shares, axis=0).min())
        return EPSILON if self.noise and self.true_zero else -np.inf  # a probability of 1

    def losses(self, stack: Array) -> Array:
        return np.hstack([point.loss for point in self._in_groups(stack)])

    def gradients(self, stack: Array) -> Array:
        return np.vstack([point.gradient() for point in self._in_groups(stack)])

    def fault(self, w: Array) -> Status | None:
        return self.model.slip or super().fault(w)

    def _in_groups(self, stack: Array) -> Iterator[ModelPoint]:
        size = CACHED_ENTRIES // (self.samples * self.model.width) if self.model.stacks else 1
        if size < 2:
            return map(self.at, stack)
        return (self.at(stacks.arrange(stack[k : k + size])) for k in range(0, len(stack), size))


class ModelPoint(Point):
    """The loss at one weight vector, or a stack, with its forward pass kept.

    After a step d the loss is about unit · (‖residual − H d‖² + ridge ‖w + d‖²) + a constant.
    """

    objective: ModelLoss
    error: Array | None = None

    def __init__(self, objective: ModelLoss, w: Array) -> None:
        self.objective, self.w = objective, w
        self.forward = objective.forward(w, objective.x)
        self.f = objective.felt(self.forward)
        penalty = objective.weight_decay and objective.weight_decay * squared(w).sum(axis=-1)
        if objective.plain and w.ndim == 1:  # the commonest case is worth one call of BLAS
            self.error = self.f - objective.y
            flat, self.terms, self.slope = self.error.ravel("K"), objective.measure, 1.0
            self.loss = float(stacks.dot(flat, flat).real * objective.shares + penalty)
            return
        average = objective.measure.average(self.f, objective.y, objective.shares, penalty)
        loss, self.terms, self.slope = average
        self.loss = float(loss) if w.ndim == 1 else loss

    @property
    def unit(self) -> Any:
        return self.slope / self.objective.count

    @property
    def piece(self) -> int:
        """The samples whose Jacobian is small enough to store, and no smaller than Hᴴ H."""
        unknowns = self.w.shape[-1] * (2 if self.objective.form.weights else 1)
        return max(STORED_ENTRIES // unknowns, unknowns) // self.objective.outputs + 1

    def by_output(self) -> Array:
        """Return the gradient of the loss by the outputs."""
        if self.error is not None:
            return self.error * (2 * self.objective.shares)
        slope = self.slope[:, None, None] if isinstance(self.slope, np.ndarray) else self.slope
        by_output = self.terms.gradient(self.f, self.objective.y) * (slope * self.objective.shares)
        return by_output.astype(self.objective.dtype, copy=False)

    def gradient(self) -> Array:
        gradient, decay = self.forward.gradient(self.by_output()), self.objective.weight_decay
        return gradient + 2 * decay * np.expand_dims(self.slope, -1) * self.w if decay else gradient

    def hessian_times(self, v: Array) -> Array:
        objective = self.objective
        if self.error is not None:
            with suppress(NotImplementedError):
                exact = self.forward.hessian_times(self.error, v)
                return 2 * objective.shares * exact + 2 * objective.weight_decay * v
        return super().hessian_times(v)

    def linearize(self, samples: slice | None = None, w: Array | None = None) -> Linearization:
        """Linearise all the samples, or some. Given other weights, the loss keeps its scale."""
        objective, form = self.objective, self.objective.form
        if samples is None:
            forward, samples = self.forward, slice(None)
        else:
            forward = objective.forward(self.w if w is None else w, objective.x[samples])
        f, H = objective.felt(forward), form.jacobian(forward.jacobian(form.errors))
        root, residual = self.as_squares(f, samples)
        if root is not None:
            rows = H.mT.reshape(*H.shape[:-2], H.shape[-1], objective.rows, -1).mT
            rows = self.terms.felt(f[..., None, :, :], rows)
            H = rows.mT.reshape(H.mT.shape).mT * form.per_row(root)
        return Linearization(H, form.column(residual), forward.output)

    def pieces(self, size: int) -> Iterator[Linearization]:
        """Linearise ``size`` samples at a time, so that the whole Jacobian is never stored."""
        if self.objective.samples <= size:
            return iter([self.linearize()])
        firsts = range(0, self.objective.samples, size)
        return (self.linearize(slice(first, first + size)) for first in firsts)

    def as_squares(self, f: Array, samples: slice) -> tuple[Array | None, Array]:
        """As the loss's ``as_squares``, with the sample weights. None stands for r = 1."""
        y = self.objective.y[samples]
        root, residual = (None, y - f) if self.objective.squares else self.terms.as_squares(f, y)
        if self.objective.counts is None:
            return root, residual
        counted = np.sqrt(self.objective.counts[samples]) * np.ones(f.shape[-1])
        return counted if root is None else counted * root, counted * residual

    def change(self, trial: ModelPoint) -> Array:
        """Return the true change of the outputs at a trial, of which H d is the linear part."""
        root, _ = self.as_squares(self.f, slice(None))
        change = self.terms.felt(self.f, trial.f - self.f)
        return self.objective.form.column(change if root is None else root * change)

    def kernel(self) -> Array | None:
        """Return the lower triangle of H Hᴴ, if there is a cheaper way than to multiply it out."""
        if not self.objective.plain:
            return None
        kernel = self.forward.kernel(self.objective.form.errors)
        return kernel.real if kernel is not None and self.objective.form.weights else kernel
