"""Losses, each beside its gradient and its Gauss–Newton weight."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import log_softmax, softmax

from cvbook.checks import Array, as_finite, as_samples, check_number

Shares = Array | float  # each sample's share of a mean, as a column or as one number for all


def mean(values: Array, shares: Shares) -> Any:
    """Sum over the outputs and average over the samples. A stack gives one number a start."""
    if isinstance(shares, float):
        return np.add.reduce(values, None if values.ndim == 2 else (-2, -1)) * shares
    return np.add.reduce(values * shares, (-2, -1))


def squared(e: Array) -> Array:
    """Return |e|²."""
    return (e * e.conj()).real


class Average(NamedTuple):
    """A whole loss. Nearby, it moves as ``slope`` times (the mean of ``terms`` + the penalty)."""

    value: Any
    terms: Loss
    slope: Any = 1.0


class Loss(ABC):
    """What each output f costs, given its target y. Training lowers the mean over the samples.

    To add one, define ``value`` and ``gradient``, and for Levenberg–Marquardt and the filters
    ``weight`` too. Each returns an array shaped like f, which is (..., samples, outputs).
    Together they say that a small change δ of an output adds about
    Re(conj(gradient) · δ) + weight · |δ|² to its value.

    Attributes:
        real_parts: The loss is given only the real parts of the outputs.
        nonnegative: The value is never below zero, so a fit that reaches zero is finished.
        noise: Set it to ½ if the value is minus the logarithm of a probability. The filters and
            the standard errors then need no other measure of the noise.
    """

    real_parts: ClassVar[bool] = False
    nonnegative: ClassVar[bool] = False
    noise: ClassVar[float | None] = None

    @abstractmethod
    def value(self, f: Array, y: Array) -> Array:
        """Return the cost ℓ of each output."""

    @abstractmethod
    def gradient(self, f: Array, y: Array) -> Array:
        """Return 2 ∂ℓ/∂f̄, or ∂ℓ/∂f if f is real."""

    def weight(self, f: Array, y: Array) -> Array | float:
        """Return the Gauss–Newton weight, which is positive. Squared error has 1."""
        raise NotImplementedError(
            f"this method needs the loss's curvature; define {type(self).__name__}.weight"
        )

    def targets(self, y: ArrayLike, outputs: int, dtype: type) -> Array:
        """Check the targets, and return them as (samples, outputs)."""
        return as_samples(y, "y", outputs, dtype)

    def average(self, f: Array, y: Array, shares: Shares, penalty: Any) -> Average:
        """Return the loss over all the samples, with the weight decay's penalty."""
        values = self.value(f, y)
        if np.shape(values) != f.shape or values.dtype.kind == "c":
            raise TypeError(
                f"{type(self).__name__}.value must return a real number for each output; "
                "if the loss is for real outputs, set real_parts = True"
            )
        return Average(mean(values, shares) + penalty, self)

    def as_squares(self, f: Array, y: Array) -> tuple[Array, Array]:
        """Return r and e for which ℓ(f + δ) ≈ |e − r δ|² + a constant."""
        root = np.sqrt(np.broadcast_to(self.weight(f, y), f.shape))
        return root, self.gradient(f, y) / np.where(root > 0, -2 * root, np.inf)

    def felt(self, f: Array, change: Array) -> Array:
        """Return the part of a change of the outputs that the loss responds to."""
        return change


@dataclass(frozen=True)
class SquaredError(Loss):
    """ℓ = |f − y|², which suits Gaussian noise."""

    nonnegative = True

    def value(self, f: Array, y: Array) -> Array:
        return squared(f - y)

    def gradient(self, f: Array, y: Array) -> Array:
        return 2 * (f - y)

    def weight(self, f: Array, y: Array) -> float:
        return 1.0


@dataclass(frozen=True)
class StudentT(Loss):
    """ℓ = (ν + d) s² log(1 + |f − y|² / (ν s²)), which lets a few targets be wild.

    It is the likelihood of Student's t with scale s, where an output has d = 1 real part, or 2
    if it is complex. It resists up to d in every ν + d targets: a fifth of real ones, and a
    third of complex ones.

    By default s is the likeliest scale for the errors at hand, and the loss is then the mean
    squared error of a Gaussian fit that is as likely. Wild targets raise that figure though they
    do not move the fit, so it makes a poor ``target``. A filter holds s for an epoch.

    Args:
        dof: The degrees of freedom ν. As they grow, the loss becomes the squared error.
        scale: A fixed s, in the units of the targets.
    """

    dof: float = 4.0
    scale: float | None = None
    nonnegative = True

    def __post_init__(self) -> None:
        check_number(self.dof, "dof")
        if self.scale is not None:
            check_number(self.scale, "scale")

    def spread(self, f: Array, y: Array) -> Any:
        """Return ν s²."""
        if self.scale is None:
            return likeliest_spread(squared(f - y), 1 / f.shape[-2], parts(f) / self.heft(f), 0)
        return self.dof * self.scale**2

    def heft(self, f: Array) -> float:
        """Return ν + d."""
        return self.dof + parts(f)

    def value(self, f: Array, y: Array) -> Array:
        spread = self.spread(f, y)
        return self.heft(f) / self.dof * spread * np.log1p(squared(f - y) / spread)

    def gradient(self, f: Array, y: Array) -> Array:
        return 2 * self.weight(f, y) * (f - y)

    def weight(self, f: Array, y: Array) -> Array:
        return self.heft(f) / self.dof / (1 + squared(f - y) / self.spread(f, y))

    def average(self, f: Array, y: Array, shares: Shares, penalty: Any) -> Average:
        if self.scale is not None:
            return super().average(f, y, shares, penalty)
        # The least over s of d s² exp((mean ℓ + penalty) / (d s²) − 1), with d for all the outputs.
        squares, heft, d = squared(f - y), self.heft(f), parts(f) * f.shape[-1]
        spread = likeliest_spread(squares, shares, parts(f) / heft, penalty * self.dof / heft)
        variance = d / self.dof * spread[..., 0, 0]
        slope = np.exp(heft / d * mean(np.log1p(squares / spread), shares) + penalty / variance - 1)
        held = StudentT(self.dof, 1.0)
        object.__setattr__(held, "scale", np.sqrt(spread / self.dof))  # one for each start
        return Average(variance * slope, held, slope)


def parts(f: Array) -> int:
    """Return how many real numbers an output holds."""
    return 2 if f.dtype == complex else 1


def likeliest_spread(squares: Array, shares: Shares, share: float, extra: Any) -> Array:
    """Solve for the c at which extra / c + the mean of |e|² / (c + |e|²) is ``share`` an output.

    That sum is concave in 1/c, so Newton's method from 1/c = 0 never overshoots.
    """
    squares, goal = squares + 1e-300, share * squares.shape[-1]
    spread = np.asarray((mean(squares, shares) + extra) / goal)[..., None, None]
    for _ in range(200):
        ratio, more = squares / (spread + squares), extra / spread[..., 0, 0]
        step = (goal - mean(ratio, shares) - more) / (mean(ratio * (1 - ratio), shares) + more)
        spread = spread / (1 + step[..., None, None])
        if not np.any(step > 1e-7):  # the next would be below rounding
            break
    return spread


@dataclass(frozen=True)
class CrossEntropy(Loss):
    """ℓ = −log p of the right class, where p is the softmax of the outputs' real parts.

    The model has one output a class, and y holds class numbers from 0. The likeliest class is
    ``model.predict(w, x).real.argmax(axis=1)``.
    """

    real_parts = nonnegative = True
    noise = 0.5

    def targets(self, y: ArrayLike, outputs: int, dtype: type) -> Array:
        classes = np.atleast_1d(as_finite(y, "y"))
        if classes.size != len(classes):
            raise ValueError(f"y must hold class numbers, one a sample, not shape {classes.shape}")
        if outputs < 2 or not np.isin(classes, range(outputs)).all():
            raise ValueError(
                "y must hold class numbers from 0, and the model must have an output for each "
                f"class, at least two; it has {outputs}, and y has {np.unique(classes)}"
            )
        return (classes.reshape(-1, 1) == np.arange(outputs)).astype(float)

    def value(self, f: Array, y: Array) -> Array:
        return -y * log_softmax(f, axis=-1)

    def gradient(self, f: Array, y: Array) -> Array:
        return softmax(f, axis=-1) - y

    def weight(self, f: Array, y: Array) -> Array:
        return softmax(f, axis=-1) / 2 + 1e-200

    def felt(self, f: Array, change: Array) -> Array:
        # A change that all the classes share has no effect. So the curvature is diag(p) − p pᵀ.
        return change - np.sum(softmax(f, axis=-1) * change, axis=-1, keepdims=True)
