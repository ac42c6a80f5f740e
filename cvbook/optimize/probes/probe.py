"""Look for lower ground near points where a method has come to rest.

A round measures the loss's quadratic model in a frame of directions, each stretched until the
loss responds, and tries the model's steps. The next round uses the model's own axes, so that a
valley too narrow for one round shows in the next. Only a lower loss counts as evidence:
derivatives merely suggest where to look.
"""

from dataclasses import dataclass

import numpy as np

from cvbook.checks import Array
from cvbook.optimize.probes.directions import first_frame
from cvbook.optimize.probes.neighbourhood import FARTHEST, Neighbourhood, Sounding, room
from cvbook.optimize.probes.quadratic import Quadratic
from cvbook.optimize.probes.scales import Terrain, magnitudes, rounding

ROUNDS = 10
TIERS = 2.0 ** np.arange(0, 40, 10)  # if the loss is no clean parabola, look again more coarsely


@dataclass
class Findings:
    """What the probes saw. Each field has one row a point."""

    x: Array  # the lowest place
    loss: Array
    noise: Array  # the rounding of the loss there
    level: Array  # a change of the loss that stands clear of it
    bottom: Array  # the last rounds found nothing lower
    bowl: Array  # the way down was the inside of one smooth bowl
    saddle: Array  # the way down began on level ground that curved downwards
    rough: Array  # the way down passed a kink
    kink: Array  # the lowest place is on one, however coarsely it is seen
    flat: Array  # no direction has any effect there
    walled: Array  # the loss is not finite beside it

    def descend(self, rows: Array, here: Neighbourhood) -> Array:
        """Move to the best places of a round, and say which points did."""
        # A far place may only seem lower, because its own rounding is coarser.
        noise, level = rounding(here.terrain, here.best, here.lowest)
        lower = here.loss - here.lowest > 2 * (noise + self.noise[rows])
        self.x[rows[lower]], self.loss[rows[lower]] = here.best[lower], here.lowest[lower]
        self.noise[rows[lower]], self.level[rows[lower]] = noise[lower], level[lower]
        return lower

    def note(self, rows: Array, model: Quadratic, finest: Array) -> None:
        """Record the shape of the ground. ``finest`` marks the first look at a place."""
        self.bowl[rows] &= model.convex
        self.rough[rows] |= model.kink & finest
        self.kink[rows] = model.kink & (finest | self.kink[rows])
        self.flat[rows] = model.flat & (finest | self.flat[rows])
        self.walled[rows] = np.where(finest, model.walled, self.walled[rows])


def probe(terrain: Terrain, found: Findings, slight: Array, travel: Array) -> None:
    """Descend from each point until a round gains no more than ``slight``, or rounding.

    ``travel`` is how far each has come. A run may be heading on, or have overshot onto a plateau.
    """
    x, loss = found.x.copy(), found.loss.copy()
    found.bowl[:] = True
    frames, reach = first_frame(terrain, x, found.level), FARTHEST * np.maximum(abs(x), 1)
    rows, tier = np.arange(len(x)), np.zeros(len(x), int)
    for number in range(ROUNDS):
        least_gain, level = np.maximum(slight, found.noise)[rows], found.level[rows] * TIERS[tier]
        here = Neighbourhood(terrain, found.x[rows], found.loss[rows], least_gain)
        bounds = np.maximum(abs(here.x) / 2, reach[rows])  # a change of sign may leave the domain
        sounding = here.sound(frames, level, bounds)
        if number == 0:
            sounding, reach = settle_in(here, sounding)
            bounds = np.maximum(abs(x) / 2, reach)
            here.visit(travel[:, None] * [[1 / 4], [-1 / 4], [-1 / 2]])
        model = Quadratic(here, sounding, level)
        steps = model.steps()
        here.visit(steps * np.minimum(1, room(steps, bounds))[..., None])
        here.pursue()

        calm, gain = ~found.descend(rows, here), here.loss - here.lowest
        found.note(rows, model, finest=tier == 0)
        found.saddle[rows] |= model.saddle(gain) & (loss[rows] - here.loss <= gain / 100)
        done = calm & (model.faithful | (tier == len(TIERS) - 1))
        done |= found.loss[rows] <= terrain.objective.solved
        found.bottom[rows] = done
        found.bowl[rows] &= model.faithful | ~done
        if done.all():
            break
        rows, tier = rows[~done], np.where(calm, tier + 1, 0)[~done]
        stretch = np.sqrt(found.level[rows] * TIERS[tier] / level[~done])
        frames = model.axes()[~done] * stretch[:, None, None]


def settle_in(here: Neighbourhood, sounding: Sounding) -> tuple[Sounding, Array]:
    """Bound later moves by what the first frame shows, lest they drift along a level valley.

    A direction with no effect by itself stays in the frame, as it may have one with another.
    """
    frame, felt = sounding.frame, sounding.felt[..., None]
    idle = frame * room(frame, magnitudes(here.x) / 2)[..., None]
    reach = np.where(felt, 2.0**10 * abs(frame), abs(idle)).max(axis=1)
    rise, bend = sounding.rise * sounding.felt, sounding.bend * sounding.felt
    sounding = sounding._replace(frame=np.where(felt, frame, idle), rise=rise, bend=bend)
    return sounding, reach + 1e-300
