"""A tapped delay line whose nearest taps have gains that a network sets, sample by sample."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cvbook.checks import Array


def delayed(x: Array, rows: Array, lags: Array) -> Array:
    """Return x[n − q] for each n in rows and q in lags, with zero outside x."""
    places = rows[:, None] - lags
    return np.where((places >= 0) & (places < len(x)), x.take(places, mode="clip"), 0)


@dataclass(frozen=True)
class GainNetwork:
    """f[n] = Σ c_q x[n−q] + Σ v_jq a_j x[n−q], where a_j is the tanh of a sum of features.

    The features are real, and do not change when the signal is turned about the origin. The
    weights are one real vector: the parts of c and v in pairs, then the hidden layer's.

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
    def n_weights(self) -> int:
        return self.n_outer + self.hidden * self.n_features

    def init(self, generator: np.random.Generator) -> Array:
        """Start with no output, and with units that mostly watch the present envelope."""
        W = generator.normal(size=(self.hidden, self.n_features))
        W[:, :2] *= 0.6
        W[:, 2:] *= 0.3 / np.sqrt(self.n_features)
        return np.concatenate([np.zeros(self.n_outer), W.ravel()])

    def distances(self) -> Array:
        """Return, for each weight, how many samples its tap lies from the present."""
        others = [q for q in self.near if q]
        outer = [*self.lags, *[0] * self.offset, *list(self.steered) * (self.mirror + self.hidden)]
        return abs(np.array([*np.repeat(outer, 2), *[0, 0, *others * 3] * self.hidden]))

    def predict(self, w: Array, taps: Array) -> Array:
        """Return the output for each row of taps, which has a column for each of ``lags``."""
        _, _, terms = self._forward(w, taps)
        return terms @ w[: self.n_outer].view(complex)

    def linearize(self, w: Array, taps: Array) -> tuple[Array, Array]:
        """Return the outputs and their Jacobian, whose rows are real parts and then imaginary."""
        features, a, terms = self._forward(w, taps)
        outer, rows = w[: self.n_outer].view(complex), len(taps)
        v = outer[self.n_linear :].reshape(self.hidden, len(self.steered))
        by_sum = (self._columns(taps, self.steered) @ v.T) * (1 - a * a)
        H = np.empty((2, rows, self.n_weights))
        # A term t gives the columns t and it, for the two parts of its weight.
        H[0, :, : self.n_outer] = terms.conj().view(float)
        H[1, :, : self.n_outer] = (1j * terms.conj()).view(float)
        for half, part in zip(H, (by_sum.real, by_sum.imag), strict=True):
            half[:, self.n_outer :] = (part[:, :, None] * features[:, None]).reshape(rows, -1)
        return terms @ outer, H.reshape(2 * rows, -1)

    def features(self, taps: Array) -> Array:
        """Return 1, the envelopes less 1, and the other near taps as seen from x[n]'s phase."""
        present = taps[:, self.lags.index(0), None]
        others = np.delete(self._columns(taps, self.near), self.near.index(0), axis=1)
        turned = others * np.exp(-1j * np.angle(present)) * (present != 0)
        envelopes = abs(np.hstack([present, others]))
        return np.hstack([np.ones(present.shape), envelopes - 1, turned.real, turned.imag])

    def _forward(self, w: Array, taps: Array) -> tuple[Array, Array, Array]:
        """Return the features, the units' outputs, and the terms that c and v multiply."""
        features, steered = self.features(taps), self._columns(taps, self.steered)
        a = np.tanh(features @ w[self.n_outer :].reshape(self.hidden, self.n_features).T)
        products = (a[:, :, None] * steered[:, None]).reshape(len(taps), -1)
        extras = [features[:, :1]] * self.offset + [steered.conj()] * self.mirror
        return features, a, np.hstack([taps, *extras, products])

    def _columns(self, taps: Array, lags: range) -> Array:
        return taps[:, lags.start - self.lags.start : lags.stop - self.lags.start]
