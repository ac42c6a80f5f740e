"""Evaluate the loss around each point of a stack, and keep the lowest place seen.

A *frame* holds some directions for each point, shaped (points, directions, unknowns).
"""

from typing import NamedTuple

import numpy as np

from cvbook.checks import Array
from cvbook.optimize.probes.scales import Terrain, finite, response

FARTHEST = 2.0**100  # how far to move an unknown that has no effect, beside its size or 1


def room(frame: Array, bounds: Array) -> Array:
    """Return how far each direction can be stretched before some unknown moves by its bound."""
    return 1 / np.max(abs(frame) / bounds[:, None], axis=2)


class Sounding(NamedTuple):
    """A frame, and the loss's first and second difference along each direction."""

    frame: Array
    rise: Array
    bend: Array
    felt: Array  # the direction could be made long enough for the loss to respond
    walled: Array  # the loss is not finite on one side


class Neighbourhood:
    """``best`` and ``lowest`` are the best place seen near each row of x, and its loss.

    A place must be better by more than ``slight``, so that no trifle draws the best far away.
    """

    def __init__(self, terrain: Terrain, x: Array, loss: Array, slight: Array) -> None:
        self.terrain, self.x, self.loss, self.slight = terrain, x, loss, slight
        self.best, self.lowest = x.copy(), loss.copy()

    def changes(self, rows: Array, moves: Array, most: Array | float = np.inf) -> Array:
        """Return the change of the loss for each move, made from the point that its row names.

        A move that gains more than ``most`` was too long to be a candidate for the best.
        """
        places = self.x[rows] + moves
        losses = self.terrain.losses(places)
        changes = losses - self.loss[rows]
        lower = np.flatnonzero((losses < (self.lowest - self.slight)[rows]) & (-changes < most))
        lower = lower[np.argsort(losses[lower], kind="stable")]
        owners, first = np.unique(rows[lower], return_index=True)
        self.best[owners], self.lowest[owners] = places[lower[first]], losses[lower[first]]
        return changes

    def visit(self, frame: Array) -> Array:
        """Return the change of the loss along each direction of a frame."""
        rows = np.arange(len(frame)).repeat(frame.shape[1])
        return self.changes(rows, frame.reshape(len(rows), -1)).reshape(frame.shape[:2])

    def differences(self, frame: Array) -> tuple[Array, Array]:
        """Return the first and the second central difference along each direction."""
        ahead, behind = self.visit(frame), self.visit(-frame)
        return finite((ahead - behind) / 2), finite(ahead + behind)

    def sound(self, frame: Array, level: Array, bounds: Array) -> Sounding:
        """Stretch each direction until the loss bends by about ``level``, within ±``bounds``."""
        longest = room(frame, bounds)
        length, short, long = np.minimum(1, longest), np.zeros_like(longest), longest + np.inf
        rise, bend, share = np.zeros((3, *length.shape))
        walled, open_ = np.zeros(length.shape, bool), np.isfinite(longest)
        for attempt in range(48):
            rows = np.tile(np.nonzero(open_)[0], 2)
            if not len(rows):
                break
            moves = frame[open_] * length[open_, None]
            sides = self.changes(rows, np.concatenate([moves, -moves]), 16 * level[rows])
            sides = sides.reshape(2, -1)
            walled[open_] = np.isinf(sides).any(axis=0)
            ahead, behind = np.where(np.isinf(sides), abs(sides[::-1]), sides)
            rise[open_], bend[open_] = (ahead - behind) / 2, ahead + behind
            share = np.nan_to_num(response(rise, bend, level[:, None]), nan=np.inf)
            short, long = np.where(share < 1, length, short), np.where(share < 1, long, length)
            open_ &= (abs(np.log2(share)) > 2) & (long > 1.05 * short) & (short < longest)
            # Guess as for a parabola, and bisect if that does not work at once.
            guess = length * np.clip(share**-0.5, 2.0**-24, 2.0**8)
            bisect = (short > 0) & (long < np.inf) & (attempt % 2 | (guess <= short))
            guess = np.where(bisect | (guess >= long), np.sqrt(short) * np.sqrt(long), guess)
            length = np.where(open_, np.minimum(guess, longest), length)
        felt = (share > 1 / 4) & np.isfinite(bend)
        return Sounding(frame * length[..., None], finite(rise), finite(bend), felt, walled & felt)

    def pursue(self) -> None:
        """Double the best move so far, while that adds a tenth to its gain or halves the loss."""
        rows = np.flatnonzero(self.lowest < self.loss)
        for _ in range(64):
            if not len(rows):
                break
            before = self.lowest[rows]
            self.changes(rows, 2 * (self.best[rows] - self.x[rows]))
            enough = np.minimum((self.loss[rows] - before) / 10, abs(before) / 2)
            rows = rows[before - self.lowest[rows] > enough]
