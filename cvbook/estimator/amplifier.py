"""A model of a power amplifier, learnt from its input and output I/Q signals."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.signal import correlate
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from cvbook.checks import DENSE_LIMIT, Array, as_finite, check_count, check_flag, check_number
from cvbook.estimator.storage import Storable
from cvbook.kernels.forms import Information
from cvbook.measured import as_capture, as_signal, rms
from cvbook.methods.filters import EKF
from cvbook.models.gain_network import GainNetwork, delayed
from cvbook.optimize.result import Status
from cvbook.optimize.runtime import Progress, one_blas_thread, warn_interrupted
from cvbook.optimize.training import train

# Variances are in units of the signals' own levels.
PRIOR_VARIANCE = 0.3  # of a weight on the present sample; q samples away, this / (1 + |q|)²
LEAST_NOISE = 1e-8
EDGE_SHARE = 0.1  # rows with taps missing may add at most this share to a block's squared error
WILD = 400  # a squared error above this many times the noise is a glitch, and counts for less
GLITCHES = 30  # the most samples of a signal that may be dropped as wild
FADING = 3  # after t rows, row s has the weight (s / t) ** FADING
SMALLEST_BLOCK, LARGEST_BLOCK = 32, 512
PREDICTION_ROWS = 2048
LOUDEST = 30  # a later capture whose RMS is this many times the first's must be in other units
DIVERGED = "training diverged; look for wild samples in x and y"


class Training(NamedTuple):
    """All that the filter carries from one block to the next."""

    w: Array
    information: Array  # the upper triangle of P⁻¹
    start: Array
    precision: Array  # of each weight, before any data
    noise: float
    rows: int


class AmplifierModel(Storable, RegressorMixin, BaseEstimator):
    """A linear filter whose nearest taps have gains that a small network sets.

    The network sees the nearby samples' envelopes, and their phases relative to the present
    one. It is trained by an extended Kalman filter. Signals are complex vectors at one sample
    rate and in any units, and count as zero outside their ends. They must share a carrier:
    remove any frequency offset first. A few wild samples do no harm.

    A setting left as None is chosen from the capture; short ones get smaller models.

    Args:
        memory: The linear filter's taps on the present and the past: up to 32 by default.
        lookahead: Its taps on the future: up to 16 by default. 0 makes the model causal,
            unless ``delay`` is negative.
        span: The taps that the network sees: up to 20 by default. A fifth lie in the future,
            as far as ``lookahead`` allows.
        steered: The taps whose gains it sets, placed likewise.
        hidden: Its hidden units: up to 10 by default. 0 gives a linear model.
        mirror: Add linear terms in the conjugate signal, for a modulator's I/Q imbalance.
        offset: Add a constant, for a DC offset in y.
        delay: The whole samples by which y lags x. All taps are counted from there.
        epochs: The passes of ``fit`` over the capture: by default enough for 60,000 rows, up
            to 30. ``partial_fit`` makes one.
        truncated: The share of rows that are shown with part of their taps zeroed. They teach
            the model to stay calm where a signal starts or stops.
        seed: The seed for the starting weights and the order of the rows.

    Attributes:
        n_parameters_: The number of real weights.
        network_: The architecture, a :class:`~cvbook.Model`. Its samples are rows of scaled taps,
            with x[n − q] for each q in ``network_.lags``.
        weights_: Its weights, for signals divided by ``levels_``.
        levels_: The typical moduli of x and of y.
        delay_: The delay, as given or found.
        n_samples_seen_: The total length of the captures learnt from.
    """

    _stored = (
        "architecture_",
        "weights_",
        "information_",
        "start_",
        "precision_",
        "noise_",
        "levels_",
        "delay_",
        "n_rows_seen_",
        "n_samples_seen_",
    )

    def __init__(
        self,
        *,
        memory: int | None = None,
        lookahead: int | None = None,
        span: int | None = None,
        steered: int = 5,
        hidden: int | None = None,
        mirror: bool = True,
        offset: bool = True,
        delay: int | None = None,
        epochs: int | None = None,
        truncated: float = 0.002,
        seed: int | None = 0,
    ) -> None:
        self.memory, self.lookahead, self.span, self.steered = memory, lookahead, span, steered
        self.hidden, self.mirror, self.offset, self.delay = hidden, mirror, offset, delay
        self.epochs, self.truncated, self.seed = epochs, truncated, seed

    def fit(self, x: ArrayLike, y: ArrayLike) -> Self:
        """Learn afresh from an input signal and the output that it gave.

        An error leaves the model as it was. Ctrl-C ends training and keeps what it has learnt.
        """
        self._check_settings()
        x, y = map(_tamed, as_capture(x, y))
        levels = _level(x, "x"), _level(y, "y")
        x, y = x / levels[0], y / levels[1]
        delay = _find_delay(x, y) if self.delay is None else int(self.delay)
        architecture = self._architecture(len(x))
        network, generator = _network(**architecture), self._generator(0)
        if network.n_weights > DENSE_LIMIT:
            raise ValueError(
                f"the filter stores a square matrix, so its limit is {DENSE_LIMIT:,} parameters "
                f"and this model has {network.n_weights:,}; lower hidden, span or memory"
            )
        w, precision = network.init(generator), (1 + network.distances()) ** 2 / PRIOR_VARIANCE
        state = Training(w, np.diag(precision), w, precision, 1.0, 0)
        epochs = self.epochs or min(-(-60_000 // len(x)), 30)
        state = self._train(network, state, x, y, delay, epochs, len(x), generator)
        self.architecture_ = list(architecture.values())
        self.levels_, self.delay_ = levels, delay
        return self._keep(state, len(x))

    def partial_fit(self, x: ArrayLike, y: ArrayLike) -> Self:
        """Go on learning, with one pass over another capture. An unfitted model calls ``fit``.

        The architecture, levels and delay stay as they are. Older captures fade, so the model
        follows an amplifier that drifts. A capture should be many times longer than ``memory``.
        """
        if not hasattr(self, "weights_"):
            return self.fit(x, y)
        self._check_settings()
        x, y = map(_tamed, as_capture(x, y))
        belief = self.weights_, self.information_, self.start_, self.precision_
        state = Training(*belief, self.noise_, self.n_rows_seen_)
        samples, generator = self.n_samples_seen_ + len(x), self._generator(state.rows)
        x, y = x / self.levels_[0], y / self.levels_[1]
        if (ratio := max(rms(x), rms(y))) > LOUDEST:
            raise ValueError(
                f"this capture is {ratio:.3g} times as large as the first; give x and y in the "
                "same units as before, or call fit to start afresh"
            )
        state = self._train(self.network_, state, x, y, self.delay_, 1, samples, generator)
        return self._keep(state, samples)

    def predict(self, x: ArrayLike) -> Array:
        """Return the output signal, which is as long as x."""
        check_is_fitted(self)
        x, network = as_signal(x, "x"), self.network_
        lags, output = np.array(network.lags) + self.delay_, np.empty(len(x), complex)
        with one_blas_thread():
            for first in range(0, len(x), PREDICTION_ROWS):
                rows = np.arange(first, min(first + PREDICTION_ROWS, len(x)))
                taps = delayed(x, rows, lags) / self.levels_[0]
                output[rows] = network.predict(self.weights_, taps)[:, 0] * self.levels_[1]
        return output

    def score(self, x: ArrayLike, y: ArrayLike) -> float:
        """Return R², from squared moduli. :func:`cvbook.measured.nmse` gives decibels."""
        x, y = as_capture(x, y)
        error, spread = rms(self.predict(x) - y), rms(y - y.mean())
        return 1 - (error / spread) ** 2 if spread else float(error == 0)

    @property
    def network_(self) -> GainNetwork:
        check_is_fitted(self)
        return _network(*self.architecture_)

    @property
    def n_parameters_(self) -> int:
        return self.network_.n_weights

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in self._stored)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        return tags

    def _check_settings(self) -> None:
        least = {"memory": 1, "lookahead": 0, "span": 1, "hidden": 0, "epochs": 1, "seed": 0}
        for name, bound in (least | {"delay": -(2**31)}).items():
            if getattr(self, name) is not None:
                check_count(getattr(self, name), name, bound)
        check_count(self.steered, "steered")
        check_number(self.truncated, "truncated", 0, 1, closed=True)
        check_flag(self.mirror, "mirror")
        check_flag(self.offset, "offset")

    def _check_loaded(self) -> None:
        n = self.n_parameters_
        shapes = dict.fromkeys(("weights_", "start_", "precision_"), (n,))
        for name, shape in (shapes | {"information_": (n, n), "levels_": (2,)}).items():
            if as_finite(getattr(self, name), name, float).shape != shape:
                raise ValueError(f"{name} should have shape {shape}")

    def _architecture(self, samples: int) -> dict[str, Any]:
        """Return each size as it was given, or else as the capture's length allows."""

        def size(given: int | None, samples_each: int, least: int, most: int) -> int:
            return min(max(samples // samples_each, least), most) if given is None else int(given)

        return {
            "memory": size(self.memory, 20, 4, 32),
            "lookahead": size(self.lookahead, 250, 1, 16),
            "span": size(self.span, 400, 5, 20),
            "steered": int(self.steered),
            "hidden": size(self.hidden, 100, 3, 10),
            "mirror": bool(self.mirror),
            "offset": bool(self.offset),
        }

    def _generator(self, rows_seen: int) -> np.random.Generator:
        return np.random.default_rng(None if self.seed is None else [self.seed, rows_seen])

    def _train(
        self,
        network: GainNetwork,
        state: Training,
        x: Array,
        y: Array,
        delay: int,
        epochs: int,
        samples: int,
        generator: np.random.Generator,
    ) -> Training:
        """Return the state after some passes over a capture. The model itself is not touched."""
        if abs(delay) >= len(x):
            raise ValueError(f"a delay of {delay} leaves nothing of {len(x)} samples")
        lags, first = np.array(network.lags), state.rows
        bar = Progress(epochs * len(x), "row", enabled=True)
        try:
            with one_blas_thread(), np.errstate(all="ignore"):
                for rows in _blocks(len(x), epochs, first, samples, generator):
                    taps = delayed(x, rows - delay, lags)
                    edges = (rows - delay < lags[-1]) | (rows - delay >= len(x) + lags[0])
                    edges |= _truncate(taps, lags, self.truncated, generator)
                    live = taps.any(axis=1)  # silence teaches nothing, and must not cause fading
                    if live.any():
                        block = taps[live], y[rows][live], edges[live]
                        state = _learn(network, state, *block, samples)
                    bar.show(state.rows - first, np.array(state.noise))
        except KeyboardInterrupt as interrupt:
            if state.rows == first:
                raise
            if Status.INTERRUPTED not in interrupt.args:  # otherwise train has warned
                warn_interrupted()
        finally:
            bar.close()
        return state

    def _keep(self, state: Training, samples: int) -> Self:
        self.weights_, self.information_, self.start_, self.precision_ = state[:4]
        self.noise_, self.n_rows_seen_, self.n_samples_seen_ = state.noise, state.rows, samples
        return self


def _network(
    memory: int, lookahead: int, span: int, steered: int, hidden: int, mirror: bool, offset: bool
) -> GainNetwork:
    def window(taps: int) -> range:
        ahead = min(taps // 5, lookahead)
        return range(-ahead, min(taps - ahead, memory))

    lags = range(-lookahead, memory)
    return GainNetwork(lags, window(span), window(steered), hidden, mirror, offset)


def _tamed(signal: Array) -> Array:
    """Zero the few samples, if any, that stand far above all the others.

    Their rows then fit badly, and so count for little.
    """
    rank = len(signal) - 1 - min(len(signal) // 100, GLITCHES)
    ceiling = 3 * np.partition(abs(signal), rank)[rank]
    return np.where(abs(signal) > ceiling, 0, signal) if ceiling else signal


def _level(signal: Array, name: str) -> float:
    """Return a typical modulus: the RMS for a Gaussian signal, but unmoved by silent gaps."""
    peak = abs(signal).max()
    if not peak:
        raise ValueError(f"{name} is zero throughout, so there is nothing to learn")
    power = (abs(signal) / peak) ** 2
    return float(peak * np.sqrt(power @ power / (2 * power.sum())))


def _find_delay(x: Array, y: Array) -> int:
    """Return the lag at which y is most like x, or 0 if the signals are aligned well enough."""
    likeness = abs(correlate(y, x, method="fft"))
    lags = np.arange(1 - len(x), len(x))
    # A signal that repeats has many such peaks. Take the nearest.
    peaks = (likeness >= np.roll(likeness, 1)) & (likeness >= np.roll(likeness, -1))
    delay = int(min(lags[peaks & (likeness >= 0.9 * likeness.max())], key=abs))
    return delay if abs(delay) > 1 else 0


def _blocks(
    length: int, epochs: int, seen: int, samples: int, generator: np.random.Generator
) -> Iterator[Array]:
    """Yield shuffled row numbers, in blocks that are small while the weights still move fast."""
    for _ in range(epochs):
        order = generator.permutation(length)
        while len(order):
            size = max(SMALLEST_BLOCK, min(seen // 16, samples // 4, LARGEST_BLOCK))
            rows, order = order[:size], order[size:]
            seen += len(rows)
            yield rows


def _truncate(taps: Array, lags: Array, share: float, generator: np.random.Generator) -> Array:
    """Zero some rows' taps beyond a random lag, as at a signal's ends. Return which rows."""
    chosen = generator.random(len(taps)) < share
    for row in np.flatnonzero(chosen):
        lag = generator.choice(lags)
        taps[row, lags > lag if lag >= 0 else lags <= lag] = 0
    return chosen


def _learn(
    network: GainNetwork, state: Training, taps: Array, y: Array, edges: Array, samples: int
) -> Training:
    """Take in one block. The noise R is the running mean of the squared innovations."""
    x: Any = network.inputs(taps)
    noise = state.noise
    squares = abs(y - network.predict(state.w, x)[:, 0]) ** 2
    if not edges.all():
        recent = float(np.minimum(squares[~edges], WILD * noise).mean())
        noise = max(0.7 * noise + 0.3 * recent, LEAST_NOISE)
    allowance = np.where(edges, EDGE_SHARE * len(y) / max(edges.sum(), 1), WILD)
    # The memory never outgrows the data, so more epochs do not drown the prior.
    rows = state.rows + len(y)
    keep = min((state.rows / rows) ** FADING, samples / (samples + len(y))) if state.rows else 1
    if not np.isfinite(squares).all():
        raise ValueError(DIVERGED)
    method = EKF(
        p0=Information(state.information),
        noise=noise,
        block=len(y),
        forgetting=keep ** (1 / len(y)),
        prior=(state.start, 1 / state.precision),
    )
    weights = noise / np.maximum(noise, squares / allowance)
    fit = train(network, x, y, method, state.w, sample_weight=weights, max_iter=1, progress=False)
    if fit.status is Status.INTERRUPTED:
        raise KeyboardInterrupt(fit.status)
    if not fit.success:
        raise ValueError(DIVERGED)
    return state._replace(w=fit.w, information=fit.P.upper, noise=noise, rows=rows)
