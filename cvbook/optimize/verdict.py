"""The verdict on a run that has stopped moving: it is at a minimum, goes on, or has failed."""

from typing import NamedTuple

import numpy as np

from cvbook.checks import Array
from cvbook.optimize.method import Method
from cvbook.optimize.objective import Objective
from cvbook.optimize.probes.kinks import is_minimum
from cvbook.optimize.probes.neighbourhood import Neighbourhood
from cvbook.optimize.probes.probe import Findings, probe
from cvbook.optimize.probes.scales import Terrain, reals, rounding
from cvbook.optimize.result import Status

RESUMPTIONS = 50  # a tenth as many for a stacked method, which is not started afresh
# The share of a loss that is no gain. A network's has a true zero; a supplied one may have none.
TRIFLE, SUPPLIED_TRIFLE = 1e-6, 1e-12


class Ruling(NamedTuple):
    """Where each resting start is to be, and its status. None means that it goes on."""

    w: Array
    loss: Array
    status: Array


class Verdict:
    """Judges a stack of starts, and remembers at what loss each has last rested."""

    def __init__(self, method: Method, objective: Objective, starts: Array, first: Array) -> None:
        self.method, self.objective = method, objective
        self.terrain, self.starts, self.first = Terrain(objective, starts.dtype), starts, first
        self.rested, self.resumptions = np.full(len(first), np.inf), np.zeros(len(first), int)
        self.rough = np.zeros(len(first), bool)  # whether any probe has passed a kink

    def judge(self, starts: Array, w: Array, loss: Array) -> Ruling:
        """Rule on the numbered starts, which rest at the weights w."""
        ruling = Ruling(w.copy(), loss.copy(), np.array([Status.CONVERGED] * len(w), object))
        noise, level = rounding(self.terrain, reals(w), loss)
        _, once_clear = rounding(self.terrain, reals(self.starts[starts]), self.first[starts])
        # The weights have run to where their last digits decide the loss, as they did not at first.
        adrift = noise > np.maximum(abs(loss) / 1000, once_clear)
        ruling.status[adrift] = Status.DIVERGED
        at_zero = loss <= np.maximum(4 * noise, self.objective.solved)
        rows = np.flatnonzero(~adrift & ~(at_zero & self.objective.true_zero))
        if not len(rows):
            return ruling

        found, lower = self.examine(starts[rows], w[rows], loss[rows], noise[rows], level[rows])
        for k, row in enumerate(rows):
            status = self.decide(starts[row], w[row], loss[row], found, k, lower[k])
            ruling.status[row] = status
            # Even a trifle may be all that a supplied loss has above its constant.
            worthwhile = self.method.resume and (lower[k] or self.objective.supplied)
            if worthwhile and status in (None, Status.CONVERGED):
                ruling.w[row], ruling.loss[row] = found.x[k].view(w.dtype), found.loss[k]
        return ruling

    def examine(
        self, starts: Array, w: Array, loss: Array, noise: Array, level: Array
    ) -> tuple[Findings, Array]:
        """Probe around each start. Return the findings, and whether they are clearly lower."""
        gained = np.maximum(self.first[starts] - loss, 0)
        strict, whole = TRIFLE, loss
        if self.objective.supplied or not self.objective.true_zero:
            # A constant in its loss must not widen the margin.
            strict, whole = SUPPLIED_TRIFLE, np.minimum(abs(loss), gained)
        travel = reals(w - self.starts[starts])
        found = Findings(reals(w).copy(), loss.copy(), noise, level, *np.zeros((7, len(w)), bool))
        probe(self.terrain, found, strict / 1000 * whole, travel)
        found.flat &= (loss != 0) | (gained == 0)  # a hinge loss is flat where it is solved
        found.rough = self.rough[starts] = found.rough | self.rough[starts]
        # A loose tol excuses stopping short of a minimum, but only of one that is in plain view.
        margin = np.where(found.bowl, max(self.method.tol, strict), strict) * whole
        # If the run may not move there, only a true zero can show that the gap is small.
        margin *= self.method.resume or self.objective.true_zero
        for k in np.flatnonzero(found.kink & (loss - found.loss <= margin)).tolist():
            settle_kink(self.terrain, found, k)
        return found, (loss - found.loss > margin) | (~found.bottom & (found.loss < loss))

    def decide(
        self, start: int, w: Array, loss: float, found: Findings, k: int, lower: bool
    ) -> Status | None:
        """Return the status of one start, or None if it goes on."""
        if lower and (fault := self.objective.fault(w)):
            return fault
        if lower and self.method.resume:
            if found.loss[k] <= self.objective.solved:
                return Status.CONVERGED
            most = RESUMPTIONS // 10 if self.method.stacked else RESUMPTIONS
            if loss < self.rested[start] and self.resumptions[start] < most:
                self.rested[start] = loss
                self.resumptions[start] += 1
                return None
        return cause(found, k, lower)


def settle_kink(terrain: Terrain, found: Findings, k: int) -> None:
    """Clear the kink if it is a minimum, or else take any way down that the test finds."""
    here = Neighbourhood(terrain, found.x[[k]], found.loss[[k]], found.noise[[k]])
    if is_minimum(here, found.level[[k]]):
        found.kink[k] = False
    elif here.lowest[0] < here.loss[0] - 16 * found.noise[k]:
        found.x[k], found.loss[k], found.bottom[k] = here.best[0], here.lowest[0], False


def cause(found: Findings, k: int, lower: bool) -> Status:
    """Say where a start stands that will not go on."""
    if found.walled[k]:
        return Status.DIVERGED
    if found.kink[k] or (lower and found.rough[k]):
        return Status.KINK
    if lower:
        return Status.SADDLE if found.saddle[k] else Status.NOT_A_MINIMUM
    return Status.PLATEAU if found.flat[k] else Status.CONVERGED
