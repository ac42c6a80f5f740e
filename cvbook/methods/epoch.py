"""One pass of a filter over the samples, for one start or a stack."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cvbook.checks import Array
from cvbook.kernels import stacks
from cvbook.kernels.forms import Covariance, Dense, Information
from cvbook.kernels.stacks import adjoint, diagonal, diagonal_matrix, product
from cvbook.methods import kalman
from cvbook.methods.prior import Prior
from cvbook.optimize.fitting import Linearization, ModelPoint
from cvbook.optimize.result import Deferred, Lazy, Status
from cvbook.optimize.runtime import one_blas_thread

if TYPE_CHECKING:
    from cvbook.methods.filters import Filter

MERGED_ROWS = 32
PULLED_ROWS = 128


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


class Epoch:
    """The pass that begins at ``point``. ``v`` holds the weights as a column, in their form."""

    def __init__(
        self, method: Filter, prior: Prior, point: ModelPoint, number: int, previous_loss: Any
    ) -> None:
        self.method, self.prior, self.point, self.number = method, prior, point, number
        self.objective, self.form = point.objective, point.objective.form
        self.previous_loss, self.starts = previous_loss, np.size(point.loss)
        self.c = kalman.information_share(method.gamma)
        self.v = self.form.vector(point.w)[..., None]
        self.R = np.empty((0, 0))
        self.owed = 0.0  # the share of the prior that has faded, and has not been restored
        self.failures: dict[Status, Array] = {}
        self.error: ValueError | None = None

    @property
    def w(self) -> Array:
        return self.form.restore(self.v[..., 0])

    def run(self, P: Any) -> Array:
        """Return the weights after the pass. With no P, take the epoch form."""
        if P is not None:
            self.streaming(P)
        elif not self.frozen_without_P():
            self.frozen()
        return self.w

    def streaming(self, P: Any) -> None:
        """Linearise at the newest weights for each block, and keep P: the textbook filter."""
        size, samples = self.method.block, self.objective.samples
        for first in range(0, samples, size):
            block = self.point.linearize(slice(first, first + size), self.w)
            self.measure(P, block, self.v, last=first + size >= samples)
        self.decay(P)

    def frozen(self) -> Any:
        """Linearise once, start P afresh, and filter the step block by block. Return P."""
        size, start = self.merged() or self.method.block, self.v
        P, blocks = self.prior.first(self.point.w, size), -(-self.objective.samples // size)
        for k, block in enumerate(self.point.pieces(size)):
            self.measure(P, block, start, last=k + 1 == blocks, merged=size > self.method.block)
        self.decay(P)
        return P

    def merged(self) -> int:
        """Return how many samples one update of the epoch form may stand for, or 0."""
        method, rows = self.method, self.objective.rows
        apart = method.process_noise or method.forgetting < 1 or method.decoupled
        if apart or not (self.c == 1 or (method.block * rows == 1 and self.c >= 0)):
            return 0
        return max(method.block, MERGED_ROWS // self.objective.outputs)

    def frozen_without_P(self) -> bool:
        """A single update from P = p0 · I needs only H Hᴴ. Make it, if that is all there is."""
        p0, objective = self.method.p0, self.objective
        if np.ndim(p0) or objective.weight_decay or objective.samples > self.merged():
            return False
        H, innovation, _ = block = self.point.linearize()
        R = self.noise(block) / (p0 * self.form.shares[0])
        alpha = kalman.in_turn(product(H, adjoint(H)), innovation, R, self.c)
        self.v = self.v + product(adjoint(H), alpha)
        return True

    def measure(
        self, P: Any, block: Linearization, at: Array, last: bool, merged: bool = False
    ) -> None:
        """Let time pass, and then take in some samples, which were linearised at ``at``."""
        (H, innovation, prediction), R, method = block, self.noise(block), self.method
        keep = method.forgetting ** prediction.shape[-2]
        if type(P) is Information:
            whiten = diagonal(R)[:, None] ** -0.5
            prior = 1 / self.prior.variance, self.prior.vector[:, None] - self.v
            H *= whiten
            self.v = self.v + kalman.update_information(P, H, whiten * innovation, keep, *prior)
            return
        if keep < 1:
            self.fade(P, keep, last)
        if method.process_noise:
            P.add_identity(self.form.shares[0] * method.process_noise)
        if self.v is not at:
            innovation = innovation - product(H, self.v - at)
        if merged and self.c != 1:
            U = P.times(adjoint(H))
            self.v = self.v + product(U, kalman.in_turn(product(H, U), innovation, R, self.c))
            innovation = 0 * innovation  # P is all that is left to change
        self.v = self.v + self.update(P, H, innovation, R, self.c)

    def update(self, P: Covariance, H: Array, innovation: Array, R: Array, c: float) -> Array:
        if c < 0:
            bound, gamma = kalman.least_gamma(P, H, R), self.method.gamma
            self.fail(Status.NO_FILTER, bound >= gamma, kalman.no_filter(gamma, bound.max()))
        return kalman.update(P, H, innovation, R, c)

    def noise(self, block: Linearization) -> Array:
        """Return the matrix R for a block."""
        noise, share, H = self.method.noise, self.form.shares[1], block.H
        if callable(noise):
            variance = self.form.per_row(share * self.ruled_noise(noise, block.prediction))
            self.R = diagonal_matrix(variance, H)
        elif len(self.R) != H.shape[-2]:
            self.R = np.eye(H.shape[-2], dtype=H.dtype) * (self.objective.noise or share * noise)
        return self.R

    def ruled_noise(self, rule: Any, prediction: Array) -> Array:
        stack = prediction.reshape(self.starts, *prediction.shape[-2:])
        losses = (np.reshape(loss, (-1, 1, 1)) for loss in (self.point.loss, self.previous_loss))
        variance = np.asarray(rule(FilterState(self.number, *losses, stack)))  # type: ignore[call-arg]
        if variance.dtype.kind not in "iuf":
            raise TypeError(f"the noise rule must return a real variance, not {variance.dtype}")
        variance = np.broadcast_to(variance, stack.shape)
        if not 0 < variance.min() <= variance.max() < math.inf:
            bad = ~((variance > 0) & (variance < math.inf)).all(axis=(1, 2))
            bad &= np.isfinite(stack).all(axis=(1, 2))
            self.fail(Status.BAD_NOISE, bad, ValueError(Status.BAD_NOISE.value))
        return variance.reshape(prediction.shape)

    def fade(self, P: Covariance, keep: float, last: bool) -> None:
        """Multiply P⁻¹ by ``keep``. What that takes from the prior is restored in lumps.

        Measurements can be taken in any order, so for a linear model the lumps change nothing.
        """
        keep = max(keep, 1e-8)  # so that P keeps some digits
        P.scale(1 / keep)
        self.owed = 1 - keep * (1 - self.owed)
        if last or self.owed > 1 / 2:
            variances = (part / self.owed for part in self.prior.divided(self.prior.variance, P))
            self.pull(P, self.prior.vector[..., None], variances, 1.0)
            self.owed = 0.0

    def decay(self, P: Any) -> None:
        """Weight decay is one more measurement an epoch, which says that w is zero."""
        if self.objective.weight_decay:
            P.add_identity(self.form.shares[0] * self.method.process_noise)
            variance = np.asarray(diagonal(self.R).real.mean(axis=-1) / self.objective.ridge)
            variances = (variance[..., None] * np.ones(part.shape[-1]) for _, part in P.parts())
            self.pull(P, np.zeros((self.prior.size, 1)), variances, self.c)

    def pull(self, P: Covariance, centre: Array, variances: Any, c: float) -> None:
        """Measure the weights themselves, part by part of P, and find them at ``centre``."""
        v = self.v.copy("K")
        for (place, part), variance in zip(P.parts(), variances, strict=True):
            size, correlated = part.shape[-1], variance.ndim == part.ndim
            for first in range(0, size, size if correlated else PULLED_ROWS):
                rows = slice(first, size if correlated else first + PULLED_ROWS)
                innovation = (centre[place] - v[..., place, :])[..., rows, :]
                H = np.eye(innovation.shape[-2], size, first, part.dtype)
                R = variance if correlated else diagonal_matrix(variance[..., rows, None], part)
                v[..., place, :] += self.update(Dense(part), H, innovation, R, c)
            Dense(part).tidy()
        self.v = v

    def fail(self, status: Status, starts: Array, error: ValueError) -> None:
        if starts.any():
            self.failures[status] = self.failures.get(status, False) | np.atleast_1d(starts)
            self.error = self.error or error

    def unchanged(self, chosen: Array, w: Array) -> Deferred:
        """Return a function that gives the first P, for some starts that made no pass."""
        return Lazy(lambda: finished(self.prior.first(unstacked(w), 2)))

    def covariance(self, P: Any, rows: Array, chosen: Array, w: Array) -> Deferred:
        """Return a function that gives P for some starts, which end at w. Few callers ever ask.

        The epoch form keeps no P, so its last pass is made again. To count each sample once,
        one more is made at w.
        """
        rows, before = rows[chosen], self.point
        if P is None:
            w, losses, number = np.atleast_2d(before.w)[rows], self.previous_loss, self.number
        elif self.method.count_once and self.number:
            losses, number = before.loss, self.number + 1
        else:
            every = self.starts == 1 or len(chosen) == len(P.entries)
            return Lazy(partial(finished, P if every else Dense(P.entries[chosen])))
        method, prior, losses = self.method, self.prior, np.atleast_1d(losses)[rows]

        def compute() -> Any:
            with one_blas_thread(), np.errstate(all="ignore"):
                point = prior.objective.at(unstacked(w))
                return finished(Epoch(method, prior, point, number, losses).frozen())

        return prior.objective.deferred(compute)


def unstacked(w: Array) -> Array:
    return w[0] if len(w) == 1 else stacks.arrange(w)


def finished(P: Any) -> Any:
    """Return P as a result holds it, with one entry a start."""
    if isinstance(P, Dense):
        ((_, entries),) = P.parts()
        P.tidy()
        return entries.reshape(-1, *entries.shape[-2:])
    if isinstance(P, Covariance):
        P.tidy()
    return [P]
