"""Training as filtering: the weights are the state, and the samples are its measurements."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cvbook.checks import Array, check_count, check_dense, check_number, count_reals
from cvbook.kernels import stacks
from cvbook.kernels.covariance import as_covariance, make_hermitian
from cvbook.kernels.stacks import adjoint, product, select
from cvbook.methods.kalman import assimilate, information_share, least_gamma, no_filter, sweep
from cvbook.optimize.method import Iterates, Method
from cvbook.optimize.objective import Linearization, Squares, SquaresPoint
from cvbook.optimize.result import Deferred, Lazy, State, Status
from cvbook.optimize.runtime import one_blas_thread
from cvbook.wirtinger import from_r, to_r

SWEEP_ROWS = 32
DECAY_ROWS = 128


class FilterState(NamedTuple):
    """What a noise rule may read. The rule returns a variance, by arithmetic on these.

    Attributes:
        epoch: How many epochs are complete.
        loss: The loss as this epoch began, shaped (starts, 1, 1).
        previous_loss: The loss as the previous epoch began; at first it equals ``loss``.
        prediction: The outputs for this block, shaped (starts, samples, outputs).
    """

    epoch: int
    loss: Array
    previous_loss: Array
    prediction: Array


NoiseRule = Callable[[FilterState], ArrayLike]


@dataclass(frozen=True)
class Filter(Method):
    """The settings and the epoch loop that :class:`EKF` and :class:`HInfinity` share."""

    p0: float | Array = 1.0
    noise: float | NoiseRule = 0.1
    process_noise: float = 0.0
    block: int = 1
    relinearize: Literal["block", "epoch"] = "block"
    tol: float = 1e-3
    gamma = math.inf
    count_once = False
    max_iter = 1_000
    stacked = by_pass = True

    def __post_init__(self) -> None:
        if np.ndim(self.p0):
            object.__setattr__(self, "p0", as_covariance(self.p0, "p0"))
        else:
            check_number(self.p0, "p0")
        if not callable(self.noise):
            check_number(self.noise, "noise")
        check_number(self.process_noise, "process_noise", closed=True)
        check_count(self.block, "block")
        check_number(self.tol, "tol", closed=True)
        information_share(self.gamma)
        if self.relinearize not in ("block", "epoch"):
            raise ValueError(f"relinearize must be 'block' or 'epoch', not {self.relinearize!r}")

    def iterate(self, objective: Squares, w: Array) -> Iterates:
        if not getattr(objective, "by_sample", False):
            raise TypeError("a filter needs samples: use train, or call filter_update yourself")
        check_dense(count_reals(w), "A filter")
        check_dense(min(self.block, objective.samples) * objective.outputs, "A filter's block")
        point, number = objective.at(w), 0
        previous_loss = point.loss
        epoch = Epoch(self, objective, point, number, previous_loss)
        P = epoch.prior(w) if self.relinearize == "block" else None
        going, _ = yield State(
            w, point.loss, covariance=partial(epoch.covariance, np.arange(len(w)))
        )
        while True:
            spare, epoch = epoch.P, Epoch(self, objective, point, number, previous_loss)
            try:
                epoch.frozen(spare) if P is None else epoch.streaming(P)
            except KeyboardInterrupt:
                epoch.failures[Status.INTERRUPTED] = np.ones(len(epoch.w), bool)
            # Starts that ended last time rode along, so that the forward pass could be reused.
            moved, previous_loss, rows = select(going, epoch.w, point.loss, np.arange(len(epoch.w)))
            P = None if P is None else select(going, P)[0]
            point, number = objective.at(moved), number + 1
            again = self.count_once and P is not None and number > 1
            going, lower = yield State(
                moved,
                point.loss,
                covariance=partial(epoch.recount if again else epoch.covariance, rows),
                endings={status: failed[rows] for status, failed in epoch.failures.items()},
                error=epoch.error,
            )
            point = lower or point


class Epoch:
    """One pass over the samples, for a stack of starts."""

    def __init__(
        self, method: Filter, objective: Squares, point: SquaresPoint, number: int, previous: Array
    ) -> None:
        self.method, self.objective, self.point, self.w = method, objective, point, point.w
        self.number = number
        self.state = partial(
            FilterState, number, point.loss[:, None, None], previous[:, None, None]
        )
        self.c = information_share(method.gamma)
        # In the r form, the real and the imaginary part each carry half of a variance.
        self.share = 0.5 if objective.real_form else 1.0
        self.prior = partial(prior, method.p0, objective.real_form)
        self.failures: dict[Status, Array] = {}
        self.error: ValueError | None = None
        self.P: Array | None = None
        self.unapplied: tuple[Array, ...] = ()

    def streaming(self, P: Array) -> None:
        """Linearise at the newest weights for each block, and keep P: the textbook filter."""
        self.P = P
        for first in range(0, self.objective.samples, self.method.block):
            block = self.objective.at(self.w, slice(first, first + self.method.block))
            self.move(self.update(P, *self.measurement(block.linearize())))
        self.decay(P)

    def frozen(self, spare: Array | None = None) -> None:
        """Linearise once, start P afresh, filter the step d block by block, and then take it."""
        method, objective, size = self.method, self.objective, self.method.block
        # One sweep can take many blocks if they are scalars, or if grouping has no effect.
        scalars = size * objective.outputs == 1 and not objective.real_form
        merge = not method.process_noise and (self.c == 1 or (scalars and self.c >= 0))
        if merge:
            size = max(size, SWEEP_ROWS // objective.outputs)
        pieces = map(self.measurement, objective.pieces(self.point, size))
        isotropic = np.ndim(method.p0) == 0 and not objective.weight_decay
        if merge and isotropic and objective.samples <= size:
            # A single sweep from P = p0 · I needs no P. It is made if a result asks for it.
            H, innovation, noise = self.unapplied = next(pieces)
            relative = noise / (method.p0 * self.share)
            alpha, _, _ = sweep(product(H, adjoint(H)), innovation, relative, self.c)
            self.move(product(adjoint(H), alpha))
            return
        self.P = self.prior(self.w, spare)
        d = np.zeros_like(self.P[..., :1])
        for H, innovation, noise in pieces:
            d += self.update(self.P, H, innovation - product(H, d), noise, together=not merge)
        self.move(d)
        self.decay(self.P)

    def measurement(self, block: Linearization) -> tuple[Array, Array, Array]:
        """Return H, the innovation and the noise, with one row for each scalar measured."""
        innovation = -block.error.reshape(len(self.w), -1, 1)
        noise = self.noise = np.empty(innovation.shape)
        if callable(self.method.noise):
            noise[...] = self.share * self.ruled_noise(self.method.noise, block.prediction.mT)
        else:
            noise.fill(self.share * self.method.noise)
        return block.H.reshape(*noise.shape[:2], -1), innovation, noise

    def ruled_noise(self, rule: NoiseRule, prediction: Array) -> Array:
        variance = np.asarray(rule(self.state(prediction)))
        if variance.dtype.kind not in "iuf":
            raise TypeError(f"the noise rule must return a real variance, not {variance.dtype}")
        variance = np.broadcast_to(variance, prediction.shape).mT.reshape(len(prediction), -1, 1)
        if not 0 < variance.min() <= variance.max() < math.inf:
            bad = np.asarray(~((variance > 0) & (variance < math.inf)).all(axis=(1, 2)))
            bad &= np.isfinite(prediction).all(axis=(1, 2))
            self.fail(Status.BAD_NOISE, bad, ValueError(Status.BAD_NOISE.value))
        return np.tile(variance, (2, 1)) if self.objective.real_form else variance

    def update(
        self,
        P: Array,
        H: Array,
        innovation: Array,
        noise: Array,
        together: bool = True,
        drift: bool = True,
    ) -> Array:
        """Let the weights drift, take in one measurement, and return the step."""
        if drift and self.method.process_noise:
            np.einsum("sii->si", P)[...] += self.share * self.method.process_noise
        if self.c < 0:
            bound, gamma = least_gamma(P, H, noise), self.method.gamma
            self.fail(Status.NO_FILTER, bound >= gamma, no_filter(gamma, bound.max()))
        return assimilate(P, H, innovation, noise, self.c, together)

    def decay(self, P: Array) -> None:
        """Weight decay is one more measurement an epoch, which says that w is zero."""
        ridge = self.objective.weight_decay * self.objective.samples
        size = P.shape[-1]
        for first in range(0, size if ridge else 0, DECAY_ROWS):
            w = to_r(self.w) if self.objective.real_form else self.w
            w = w[:, first : first + DECAY_ROWS, None]
            noise = np.ones(w.shape) * self.noise.mean(axis=1, keepdims=True) / ridge
            H = np.eye(w.shape[1], size, first, P.dtype)
            H = np.broadcast_to(H, (len(P), *H.shape))
            self.move(self.update(P, H, -w, noise, drift=first == 0))

    def move(self, step: Array) -> None:
        self.w = self.w + (from_r(step[..., 0]) if self.objective.real_form else step[..., 0])

    def fail(self, status: Status, starts: Array, error: ValueError) -> None:
        if starts.any():
            self.failures[status] = self.failures.get(status, False) | starts
            self.error = self.error or error

    def covariance(self, rows: Array, chosen: Array, w: Array) -> Deferred:
        """Return a function that gives P for some of the starts. Few callers ever ask."""
        rows = rows[chosen]
        if self.P is not None:
            return partial(make_hermitian, self.P if len(rows) == len(self.P) else self.P[rows])
        unapplied = [part[rows] for part in self.unapplied]
        return partial(posterior, self.prior, self.w[rows], unapplied, self.c)

    def recount(self, rows: Array, chosen: Array, w: Array) -> Deferred:
        """As :meth:`covariance`, but from one more epoch, which holds the weights at w."""
        method, objective, number = self.method, self.objective, self.number + 1
        previous, every = self.point.loss[rows[chosen]], np.arange(len(w))

        def compute() -> Array:
            with one_blas_thread(), np.errstate(all="ignore"):
                epoch = Epoch(method, objective, objective.at(stacks.arrange(w)), number, previous)
                epoch.frozen()
                return epoch.covariance(every, every, w)()

        return Lazy(compute)


def prior(p0: float | Array, real_form: bool, w: Array, P: Array | None = None) -> Array:
    """Return the first P for each start. An old one of the right size is overwritten."""
    size, dtype = (count_reals(w), np.dtype(float)) if real_form else (w.shape[1], w.dtype)
    if isinstance(p0, np.ndarray) and (len(p0) != size or p0.dtype > dtype):
        raise ValueError(f"p0 must be a number or a {size} × {size} matrix of {dtype}")
    if P is None or len(P) != len(w):
        P = stacks.empty(w[..., None], size, size, dtype=dtype)
    if isinstance(p0, np.ndarray):
        P[...] = p0
    else:
        P.fill(0)
        np.einsum("sii->si", P)[...] = p0 * (0.5 if real_form else 1)
    return P


def posterior(first_P: Callable[[Array], Array], w: Array, seen: list[Array], c: float) -> Array:
    """Return P after at most one sweep, whose H, innovation and noise are ``seen``."""
    P = first_P(w)
    if seen:
        H, innovation, noise = seen
        with np.errstate(all="ignore"):
            assimilate(P, H, innovation, noise, c, together=False)
    return make_hermitian(P)


@dataclass(frozen=True)
class EKF(Filter):
    """The extended Kalman filter over all the weights. An iteration is one epoch.

    Args:
        p0: The variance of each starting weight, or a whole covariance. To go on with more
            data, pass a result's ``P`` here and its ``w`` as ``w0``.
        noise: The variance R of a target, or a function of a :class:`FilterState` that gives it.
        process_noise: The variance that each weight gains before each update. It lets the
            filter follow a system that drifts.
        block: The samples in one update. Blocks of 16 or 32 are several times faster.
        relinearize: "block" is the textbook filter, which linearises for every update and
            keeps P. "epoch" linearises once an epoch and starts P afresh each time.
        tol: With no target, ask for the verdict once an epoch changes the loss by less than
            this share.
        count_once: A second epoch takes the same samples for new ones, so the recursion's P
            ends far too small. By default the result's ``P`` is therefore found afresh at the
            final weights, from the prior and each sample once. False gives the recursion's.
            The weights are the same either way.
    """

    count_once: bool = field(default=True, kw_only=True)


@dataclass(frozen=True)
class HInfinity(Filter):
    """The H∞ filter: the EKF's gain, with a P that takes in only part of each measurement.

    The result's ``P`` is the recursion's. It lets the filter go on, but it is no covariance,
    and gives no error bars.

    Args:
        gamma: The bound on the energy ratio. The filter always exists for γ ≥ 1. At 1 it is
            normalised LMS, and as γ grows it becomes the :class:`EKF`, whose settings it shares.
    """

    gamma: float = 1.7
