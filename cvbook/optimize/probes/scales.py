"""The loss's rounding and each unknown's own scale, measured from how the loss responds.

Here a point is a row of real numbers, and every function takes a stack of them.
"""

from typing import NamedTuple

import numpy as np

from cvbook.checks import EPSILON, Array
from cvbook.optimize.objective import Objective

CLEAR = 2.0**15  # a response this many times the rounding has four sound digits


class Terrain(NamedTuple):
    """An objective as a function of real numbers. Where it is not finite, it is infinite."""

    objective: Objective
    dtype: np.dtype

    def weights(self, x: Array) -> Array:
        return np.ascontiguousarray(x).view(self.dtype).reshape(-1, self.count(x))

    def count(self, x: Array) -> int:
        return int(x.shape[-1]) // (2 if self.dtype == complex else 1)

    def losses(self, x: Array) -> Array:
        losses = self.objective.losses(self.weights(x)).reshape(x.shape[:-1])
        return np.where(np.isfinite(losses), losses, np.inf)

    def gradients(self, x: Array) -> Array:
        return reals(self.objective.gradients(self.weights(x))).reshape(x.shape)


def reals(w: Array) -> Array:
    """View weights as real numbers, with real and imaginary parts alternating."""
    return np.ascontiguousarray(w).view(float)


def signs(seed: int, *shape: int) -> Array:
    """Return a fixed pattern of ±1."""
    return 2.0 * np.random.default_rng(seed).integers(2, size=shape, dtype=np.int8) - 1


def rounding(terrain: Terrain, x: Array, loss: Array) -> tuple[Array, Array]:
    """Move only the last digits of x. Return the loss's noise, and a level clear of all changes.

    The noise is the part of a change that no slope explains.
    """
    jitter = np.spacing(x) * signs(0, 3, 1, x.shape[1])
    ahead, behind = (finite(terrain.losses(x + side * jitter) - loss) for side in (1, -1))
    noise = np.maximum(abs(ahead + behind).max(axis=0) / 2, EPSILON * abs(loss)) + 1e-290
    return noise, CLEAR * np.maximum(abs(ahead).max(axis=0), noise)


def finite(values: Array) -> Array:
    """Replace NaN and inf by zero."""
    return np.where(np.isfinite(values), values, 0)


def first_lengths(x: Array) -> Array:
    """Return where the search for each unknown's scale begins."""
    return np.where(x == 0, 2.0**-60, 2.0**-18 * abs(x))


def response(rise: Array, bend: Array, level: Array) -> Array:
    """Weigh a move's first and second difference against ``level``. It grows as the move squared.

    The bend decides, unless the loss is so straight that the move would change it grossly.
    """
    return abs(bend) / level + (rise / level * 2.0**-20) ** 2


def equilibrate(terrain: Terrain, x: Array, level: Array) -> Array:
    """Return for each unknown the move that bends the loss by about ``level``.

    All unknowns move at once, and each is rescaled by the change in its own entry of the
    gradient, so the cost does not grow with their number. This is Ruiz's equilibration.
    """
    lengths, gradient = first_lengths(x), terrain.gradients(x)
    for sweep in range(12):
        moves = (lengths * pattern for pattern in signs(sweep, 3, x.shape[1]))
        change = np.max([abs(terrain.gradients(x + move) - gradient) for move in moves], axis=0)
        share = response(gradient * lengths, change * lengths, level[:, None])
        factor = np.clip(np.nan_to_num(share, nan=np.inf) ** -0.5, 2.0**-12, 2.0**12)
        wanted = lengths * factor
        wanted = np.where(share == 0, np.minimum(wanted, 2.0**-18 * magnitudes(x)), wanted)
        settled, lengths = np.all(abs(np.log2(wanted / lengths)) < 2), wanted
        if settled:
            break
    return lengths


def magnitudes(x: Array) -> Array:
    """Return the scale to assume for an unknown that has no effect at all."""
    return np.where(x == 0, 1.0, abs(x))


def natural_units(objective: Objective, w: Array, loss: float) -> Array | None:
    """Return for each real unknown the unit in which the loss's curvature is about one.

    Return None if the loss gives no hold for that.
    """
    if loss == 0 and not w.any():
        return None
    terrain, x = Terrain(objective, w.dtype), reals(w)
    _, level = rounding(terrain, x[None], np.array([loss]))
    if (slopes := objective.slopes(w)) is None:
        lengths = equilibrate(terrain, x[None], level)[0]
    else:
        step, rise, bend, error = np.array([slope[1:] for slope in slopes]).T
        lengths = step / np.sqrt(response(rise, bend + error, level))
        lengths = np.where(step < np.inf, lengths, 2.0**-18 * magnitudes(x))
    units = lengths / np.sqrt(level)
    return units if np.all((units > 0) & (units < np.inf)) else None
