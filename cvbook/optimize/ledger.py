"""The records of a stack of starts, which end at different iterations."""

from typing import Any

import numpy as np

from cvbook.checks import Array
from cvbook.optimize.result import Deferred, Gathered, Reset, Result, State, Status

SUCCESSES = (Status.TARGET, Status.CONVERGED, Status.FINISHED)
AT_REST = (Status.SADDLE, Status.KINK, Status.PLATEAU, Status.NOT_A_MINIMUM)
KEEP_LAST = (*SUCCESSES, *AT_REST, Status.MAX_ITER, Status.STOPPED, Status.BAD_START)


class Ledger:
    """``live`` numbers the starts still running. ``w`` holds their best, and the others' answer."""

    def __init__(self, starts: Array, record: bool) -> None:
        count = len(starts)
        self.record, self.live = record, np.arange(count)
        self.w, self.loss = starts.copy(), np.full(count, np.inf)
        self.status, self.success = np.empty(count, object), np.zeros(count, bool)
        self.counts = np.zeros((3, count), int)
        self.evaluations = self.backtracks = 0
        self.last_w, self.live_loss = starts, self.loss.copy()
        # One entry an iteration.
        self.members: list[Array] = []
        self.losses: list[Array] = []
        self.weights: list[Array] = []
        self.trials: list[Any] = []
        self.resets: list[Reset] = []
        self.covariances: list[tuple[Deferred, Array]] = []  # one each time that some starts end

    def enter(self, state: State) -> Array:
        """Record an iterate, and return its losses."""
        loss = np.array(state.loss, ndmin=1)
        if self.losses and not (len(loss) == 1 and loss[0] < self.live_loss[0]):
            rose = self.live[~(loss < self.live_loss)]
            self.keep_last(rose, if_better=True)  # it may prove to be the best
        state.iteration = len(self.losses)
        self.state, self.last_w, self.live_loss = state, state.w.reshape(len(loss), -1), loss
        self.members.append(self.live)
        self.losses.append(loss)
        self.evaluations += state.evaluations
        if state.trials:
            self.backtracks += len(state.trials) - 1
        if state.reset:
            self.resets.append(Reset(state.iteration, state.reset))
        if self.record:
            self.weights.append(self.last_w)
            self.trials += [state.trials] if state.trials else []
        return loss

    def keep_last(self, starts: Array, if_better: bool) -> None:
        rows = self.members[-1].searchsorted(starts)
        if if_better:
            better = self.losses[-1][rows] < self.loss[starts]
            starts, rows = starts[better], rows[better]
        self.w[starts], self.loss[starts] = self.last_w[rows], self.losses[-1][rows]

    def close(self, endings: dict[Status, Any]) -> Array | None:
        """End each start with the first status that applies. Return a mask of the others."""
        going = np.ones(len(self.live), bool)
        for status, applies in endings.items():
            starts = self.live[going & applies]
            if len(starts):
                going &= np.logical_not(applies)
                self.keep_last(starts, if_better=status not in KEEP_LAST)
                self.status[starts], self.success[starts] = status, status in SUCCESSES
        if going.all():
            return None
        starts = self.live[~going]
        self.counts[:, starts] = [[len(self.losses) - 1], [self.evaluations], [self.backtracks]]
        if self.state.covariance:
            rows = np.searchsorted(self.members[-1], starts)
            self.covariances.append((self.state.covariance(rows, self.w[starts]), starts))
        self.live, self.live_loss = self.live[going], self.live_loss[going]
        return going

    def by_start(self, log: list[Array]) -> list[Array]:
        """Regroup a log with one entry an iteration into one array a start."""
        if len(self.w) == 1:
            return [np.concatenate(log)]
        ends = np.cumsum(self.counts[0] + 1)
        firsts = ends - self.counts[0] - 1
        flat = np.empty((ends[-1], *log[0].shape[1:]), log[0].dtype)
        for iteration, (members, values) in enumerate(zip(self.members, log, strict=False)):
            flat[firsts[members] + iteration] = values
        return [flat[a:b] for a, b in zip(firsts.tolist(), ends.tolist(), strict=True)]

    def result(self, gives_errors: bool) -> Result:
        iterations, evaluations, backtracks = self.counts
        return Result(
            w=self.w,
            loss=np.where(np.isnan(self.loss), np.inf, self.loss),
            iterations=iterations,
            evaluations=evaluations,
            success=self.success,
            status=self.status,
            history=self.by_start(self.losses),
            backtracks=backtracks,
            resets=[tuple(self.resets)] * len(self.w),
            path=self.by_start(self.weights) if self.record else None,
            trials=[self.trials] * len(self.w) if self.record else None,
            find_P=Gathered(self.covariances) if self.covariances else None,
            gives_errors=gives_errors,
        )
