"""Notice when a method has come to rest, ask for the verdict, and carry it out."""

from collections.abc import Generator
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from cvbook.checks import EPSILON, Array
from cvbook.kernels.stacks import select
from cvbook.optimize.method import Iterates, Method
from cvbook.optimize.objective import Objective
from cvbook.optimize.result import State, Status, Trial
from cvbook.optimize.verdict import Verdict

QUIET_ITERATIONS = 5
STRETCH = 200


def one_start(method: Method, objective: Objective, w: Array, target: float | None) -> Iterates:
    """Yield a method's iterates. A move by the probes counts as one, and restarts the method."""
    iterates = method.iterate(objective, w.copy())
    state = next(iterates)
    verdict = Verdict(method, objective, w[None], np.array([state.loss]))
    while True:
        state, status = yield from until_rest(method, iterates, state, verdict.first[0])
        if status is not Status.CONVERGED:
            return status
        if target is not None and not method.resume:  # no probe could change the outcome
            return Status.STALLED
        (w,), (loss,), (status,) = verdict.judge(
            np.array([0]), state.w[None], np.array([state.loss])
        )
        if loss < state.loss:
            iterates = method.iterate(objective, w)
            state = replace(next(iterates), trials=state.trials and [Trial(1.0, float(loss))])
            if status:
                yield state
        if status:
            return Status.STALLED if status is Status.CONVERGED and target is not None else status


def until_rest(
    method: Method, iterates: Iterates, state: State, first: float
) -> Generator[State, Any, tuple[State, Status]]:
    """Yield iterates until the method ends, or adds next to nothing to what it has gained.

    A fall of half the loss or more is always something.
    """
    began = before = state.loss
    quiet = 0
    for iteration in count(1):
        last, state.w = state.loss, state.w.copy()  # a method may move its weights in place
        yield state
        try:
            state = next(iterates)
        except StopIteration as stop:
            return state, stop.value or Status.CONVERGED
        loss = state.loss
        idle = 0 < last - loss <= min(EPSILON**2 * (began - loss), abs(loss))
        if iteration % STRETCH == 0:
            idle, before = before - loss <= min(method.tol * (first - loss), abs(loss)), loss
        quiet = quiet + 1 if is_quiet(method, first, last, loss) else 0
        if (idle and method.resume) or quiet > QUIET_ITERATIONS:
            break
    yield state
    return state, Status.CONVERGED


def is_quiet(method: Method, first: Any, last: Any, loss: Any) -> Any:
    """Say whether an iteration changed the loss by next to nothing.

    A loss may rise on the way, so a start rests only after several such iterations.
    """
    change, gain = abs(loss - last), first - loss
    slack = change - 1e-28 * gain
    return (change == 0) | ((slack <= method.tol * gain) & (slack <= method.tol * abs(loss)))


def many_starts(method: Method, objective: Objective, w: Array, target: float | None) -> Iterates:
    """Yield a stacked method's iterates, with the starts that end. With a target, none rests."""
    shape = w.shape[1:] if len(w) == 1 else (-1, w.shape[1])  # one start needs no stack
    iterates = method.iterate(objective, w[0] if len(w) == 1 else w)
    state = next(iterates)
    while target is not None:
        state = iterates.send(((yield state), None))

    verdict = Verdict(method, objective, w, np.atleast_1d(state.loss))
    verdict.rested[:] = first = last = verdict.first  # a method that gains nothing cannot go on
    starts, quiet, iteration = np.arange(len(w)), np.zeros(len(w), int), 0
    while True:
        state.w, state.loss, moved = (
            state.w.reshape(len(starts), -1),
            np.atleast_1d(state.loss),
            None,
        )
        quiet = (quiet + 1) * is_quiet(method, first, last, state.loss)
        # Starts that rest at about the same time are probed together, which is much cheaper.
        due = iteration % 2 ** max(iteration.bit_length() - 4, 0) == 0
        if due and len(rows := np.flatnonzero(quiet > QUIET_ITERATIONS)):
            ruling = verdict.judge(starts[rows], state.w[rows], state.loss[rows])
            quiet[rows] = 0
            state = ended(state, rows, ruling.status)
            if np.any(ruling.loss < state.loss[rows]):
                state.w, state.loss = state.w.copy("K"), state.loss.copy()
                state.w[rows], state.loss[rows] = ruling.w, ruling.loss
                moved = objective.at(state.w.reshape(shape))
        going = yield state
        starts, first, last, quiet = select(going, starts, first, state.loss, quiet)
        state, iteration = iterates.send((going, moved)), iteration + 1


def ended(state: State, rows: Array, statuses: Array) -> State:
    """Return the state with these starts marked as ending, unless their status is None."""
    endings = dict(state.endings or {})
    for row, status in zip(rows, statuses, strict=True):
        if status:
            endings.setdefault(status, np.zeros(len(state.w), bool))[row] = True
    return replace(state, endings=endings)
