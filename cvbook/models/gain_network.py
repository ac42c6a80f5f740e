"""A tapped delay line whose nearest taps have gains that a network sets, sample by sample."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cvbook.checks import Array, as_samples
from cvbook.models.model import Network, Seed
from cvbook.models.passes import Pass


def delayed(x: Array, rows: Array, lags: Array) -> Array:
    """Return x[n − q] for each n in rows and q in lags, with zero outside x."""
    places = rows[:, None] - lags
    return np.where((places >= 0) & (places < len(x)), x.take(places, mode="clip"), 0)


@dataclass(frozen=True)
class Taps:
    """Rows of taps, with what the network finds from them before it looks at a weight."""

    linear: Array  # the terms that c multiplies
    steered: Array
    features: Array

    def __len__(self) -> int:
        return len(self.linear)

    def __getitem__(self, rows: Any) -> Taps:
        return Taps(self.linear[rows], self.steered[rows], self.features[rows])


@dataclass(frozen=True)
class GainNetwork(Network):
    """f[n] = Σ c_q x[n−q] + Σ v_jq a_j x[n−q], where a_j is the tanh of a sum of features.

    The features are real, and do not change when the signal is turned about the origin. The
    weights are one real vector: the parts of c and v in pairs, then the hidden layer's. A
    sample is a row of taps, with a column for each of ``lags``.

    Attributes:
        lags: The delays q of the first sum, in order. They include 0.
        near: The delays that give the features.
        steered: The delays q of the second sum.
        hidden: The number of units a_j.
        mirror: Whether the first sum also takes the conjugates of the steered taps.
        offset: Whether it also takes a constant.
    """

    lags: range
    near: range
    steered: range
    hidden: int
    mirror: bool
    offset: bool
    dtype = float
    output_dtype = complex
    n_outputs = 1
    holomorphic = True

    @cached_property
    def n_linear(self) -> int:
        """The number of complex weights c."""
        return len(self.lags) + self.mirror * len(self.steered) + self.offset

    @cached_property
    def n_outer(self) -> int:
        """The number of reals in c and v."""
        return 2 * (self.n_linear + self.hidden * len(self.steered))

    @cached_property
    def n_features(self) -> int:
        """A constant, and three for each near tap, except that x[n] has only its envelope."""
        return 3 * len(self.near) - 1

    @cached_property
    def shapes(self) -> tuple[tuple[int, int], ...]:
        return (1, self.n_outer), (self.hidden, self.n_features)

    def init(self, seed: Seed = 0, scale: float = 1.0, starts: int | None = None) -> Array:
        """Start with no output, and with units that mostly watch the present envelope."""
        w = np.zeros(self.n_weights if starts is None else (starts, self.n_weights))
        W = self.layers(w)[1]
        W[...] = scale * np.random.default_rng(seed).normal(size=W.shape)
        W[..., :2] *= 0.6
        W[..., 2:] *= 0.3 / np.sqrt(self.n_features)
        return w

    def distances(self) -> Array:
        """Return, for each weight, how many samples its tap lies from the present."""
        others = [q for q in self.near if q]
        outer = [*self.lags, *[0] * self.offset, *list(self.steered) * (self.mirror + self.hidden)]
        return abs(np.array([*np.repeat(outer, 2), *[0, 0, *others * 3] * self.hidden]))

    def inputs(self, x: ArrayLike | Taps) -> Taps:
        if isinstance(x, Taps):
            return x
        taps = as_samples(x, "x", len(self.lags), complex)
        features, steered = self.features(taps), self._columns(taps, self.steered).copy()
        extras = [features[:, :1]] * self.offset + [steered.conj()] * self.mirror
        return Taps(np.hstack([taps, *extras]), steered, features)

    def forward(self, w: Array, x: Taps) -> Pass:
        outer, W = self.layers(w)
        c, v = np.split(outer[0].view(complex), [self.n_linear])
        return Steering(c, v.reshape(self.hidden, len(self.steered)), W, x)

    def features(self, taps: Array) -> Array:
        """Return 1, the envelopes less 1, and the other near taps as seen from x[n]'s phase."""
        present = taps[:, self.lags.index(0), None]
        others = np.delete(self._columns(taps, self.near), self.near.index(0), axis=1)
        turned = others * np.exp(-1j * np.angle(present)) * (present != 0)
        envelopes = abs(np.hstack([present, others]))
        return np.hstack([np.ones(present.shape), envelopes - 1, turned.real, turned.imag])

    def _columns(self, taps: Array, lags: range) -> Array:
        return taps[:, lags.start - self.lags.start : lags.stop - self.lags.start]


class Steering(Pass):
    """The forward pass."""

    def __init__(self, c: Array, v: Array, W: Array, x: Taps) -> None:
        self.x, self.a, self.by_unit = x, np.tanh(x.features @ W.T), x.steered @ v.T
        self.output = (x.linear @ c + np.vecdot(self.a, self.by_unit))[:, None]

    def terms(self) -> Array:
        """Return what c and v multiply."""
        products = self.a[:, :, None] * self.x.steered[:, None]
        return np.hstack([self.x.linear, products.reshape(len(self.a), -1)])

    def by_sum(self) -> Array:
        """Return the derivative of f by each unit's sum."""
        return self.by_unit * (1 - self.a**2)

    def gradient(self, by_output: Array) -> Array:
        by_W = (by_output.conj() * self.by_sum()).real.T @ self.x.features
        return np.concatenate([(by_output[:, 0] @ self.terms().conj()).view(float), by_W.ravel()])

    def jacobian(self, imaginary: bool) -> Array:
        conjugates, by_sum, features = self.terms().conj(), self.by_sum(), self.x.features
        rows, outer = len(features), 2 * conjugates.shape[1]
        H = np.empty((1 + imaginary, rows, outer + by_sum.shape[1] * features.shape[1]))
        for half, turn in zip(H, (1, 1j), strict=False):  # Im f is the real part of f / i
            half[:, :outer] = (turn * conjugates).view(float)
            half[:, outer:] = ((by_sum / turn).real[..., None] * features[:, None]).reshape(
                rows, -1
            )
        return H.reshape(-1, H.shape[-1])
