"""The one loop that drives every method: it keeps the records and decides when to stop."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from cvbook import stacks
from cvbook.checks import Array, check_count, check_number
from cvbook.optimize.objective import Objective
from cvbook.optimize.result import Reset, Result, State, Status
from cvbook.optimize.runtime import Progress, one_blas_thread, warn_interrupted

Callback = Callable[[State], object]
Iterates = Generator[State, Array | None, Status]

THREADED_WEIGHTS = 1000  # below this, waking a second BLAS thread costs more than it saves
QUIET_ITERATIONS = 5


class Method(ABC):
    """A training method: frozen settings, and a generator of iterates."""

    max_iter: ClassVar[int] = 20_000
    stacked: ClassVar[bool] = False  # it advances a whole stack of starts at once
    tol: float

    @abstractmethod
    def iterate(self, objective: Any, w: Array) -> Iterates:
        """Yield the start and then each iterate; return a status if no step is left.

        A stacked method is sent a mask of the starts that go on, or None if all do.
        """


@dataclass(frozen=True)
class Options:
    """When to stop, and what to show and keep."""

    target: float | None = None
    max_iter: int | None = None
    callback: Callback | None = None
    record: bool = False
    progress: bool = True

    def __post_init__(self) -> None:
        if self.target is not None:
            check_number(self.target, "target", -math.inf)
        if self.max_iter is not None:
            check_count(self.max_iter, "max_iter", 0)
        if self.callback is not None and not callable(self.callback):
            raise TypeError(f"callback must be a function, not {self.callback!r}")


def check_method(method: object) -> None:
    """Require a method, and catch the slip of passing its class or name."""
    if not isinstance(method, Method):
        raise TypeError(f"method must be an instance such as BFGS(), not {method!r}")


class _Ledger:
    """The records of a stack of starts. ``live`` numbers those that are still running."""

    def __init__(self, starts: Array, options: Options) -> None:
        self.options = options
        self.live = np.arange(len(starts))
        self.best_w, self.best_loss = starts.copy("K"), np.full(len(starts), np.inf)
        self.w, self.loss = starts.copy(), np.full(len(starts), np.nan)
        self.status = np.empty(len(starts), object)
        self.P: Array | None = None
        self.losses: list[Array] = []
        self.weights: list[Array] = []
        self.members: list[Array] = []
        self.trials: list[Any] = []
        self.resets: list[Reset] = []
        self.evaluations = self.backtracks = 0
        self.counts = np.zeros((3, len(starts)), int)
        self.state = State(starts, self.loss.copy())

    def enter(self, state: State) -> Array:
        """Record an iterate, and return its losses."""
        w, loss = state.w.reshape(len(self.live), -1), np.array(state.loss, ndmin=1)
        better = loss < self.best_loss
        if np.count_nonzero(better) == len(loss):
            self.best_w, self.best_loss = w, loss
        else:
            self.best_w = np.where(better[:, None], w, self.best_w)
            self.best_loss = np.fmin(loss, self.best_loss)
        state.iteration = len(self.losses)
        self.state = state
        self.members.append(self.live)
        self.losses.append(loss)
        self.evaluations += state.evaluations
        if state.trials:
            self.backtracks += len(state.trials) - 1
        if state.reset:
            self.resets.append(Reset(state.iteration, state.reset))
        if self.options.record:
            self.weights.append(w)
            self.trials += [state.trials] if state.trials else []
        return loss

    def close(self, endings: dict[Status, Any]) -> Array | None:
        """End each start with the first status that applies. Return a mask of the others."""
        state, going = self.state, np.ones(len(self.live), bool)
        for status, applies in endings.items():
            ended = going & applies
            if not ended.any():
                continue
            going &= ~ended
            rows = self.live[ended]
            if status in (Status.TARGET, Status.CONVERGED, Status.MAX_ITER, Status.STOPPED):
                w, loss = state.w.reshape(len(going), -1), self.losses[-1]
            else:
                w, loss = self.best_w, self.best_loss
            self.w[rows], self.loss[rows], self.status[rows] = w[ended], loss[ended], status
        if going.all():
            return None
        rows = self.live[~going]
        self.counts[:, rows] = [[len(self.losses) - 1], [self.evaluations], [self.backtracks]]
        if state.covariance is not None:
            P = state.covariance(np.searchsorted(self.members[-1], rows))
            if self.P is None:
                self.P = np.empty((len(self.w), *P.shape[1:]), P.dtype)
            self.P[rows] = P
        self.live, self.best_w, self.best_loss = stacks.select(
            going, self.live, self.best_w, self.best_loss
        )
        return going

    def _by_start(self, log: list[Array]) -> list[Array]:
        """Regroup a log with one entry an iteration into one array a start."""
        if len(self.w) == 1 and log:
            return [np.concatenate(log)]
        ends = np.cumsum(self.counts[0] + 1)
        firsts = ends - self.counts[0] - 1
        flat = np.empty((ends[-1], *log[0].shape[1:]), log[0].dtype)
        for iteration, (members, values) in enumerate(zip(self.members, log, strict=False)):
            flat[firsts[members] + iteration] = values
        return [flat[a:b] for a, b in zip(firsts.tolist(), ends.tolist(), strict=True)]

    def result(self) -> Result:
        iterations, evaluations, backtracks = self.counts
        record, starts = self.options.record, len(self.w)
        return Result(
            w=self.w,
            loss=self.loss,
            iterations=iterations,
            evaluations=evaluations,
            success=(self.status == Status.TARGET) | (self.status == Status.CONVERGED),
            status=self.status,
            history=self._by_start(self.losses),
            backtracks=backtracks,
            resets=[tuple(self.resets)] * starts,
            P=self.P,
            path=self._by_start(self.weights) if record else None,
            trials=[self.trials] * starts if record else None,
        )


class _Settling:
    """Convergence for methods with no line search, whose loss may rise on the way.

    A change is small if it is small beside both the loss and all that has been gained,
    so that a tiny rate does not pass for convergence.
    """

    def __init__(self, first: Array, tol: float) -> None:
        self.first = self.last = first
        self.tol, self.quiet = tol, np.zeros(len(first), int)

    def settled(self, loss: Array) -> Array:
        gain = self.first - loss
        small = abs(loss - self.last) <= self.tol * np.minimum(abs(loss), gain) + 1e-28 * gain
        small &= (gain > 0) | (loss == 0)
        self.quiet, self.last = (self.quiet + 1) * small, loss
        return self.quiet > QUIET_ITERATIONS

    def keep(self, going: Array | None) -> None:
        self.first, self.last, self.quiet = stacks.select(going, self.first, self.last, self.quiet)


def run(method: Method, objective: Objective, starts: Array, options: Options) -> Result:
    """Run a method from a stack of starts, which is a stack of one unless it is ``stacked``."""
    max_iter = method.max_iter if options.max_iter is None else options.max_iter
    target = -np.finfo(float).max if options.target is None else options.target
    iterates = method.iterate(objective, starts if method.stacked else starts[0])
    ledger = _Ledger(starts, options)
    progress = Progress(max_iter, "it", options.progress)
    threads = one_blas_thread() if starts.shape[1] < THREADED_WEIGHTS else nullcontext()
    settling, going = None, None
    # A trial may land on a pole or outside the domain; the methods deal with what comes back.
    with threads, np.errstate(all="ignore"):
        try:
            while len(ledger.live):
                try:
                    state = iterates.send(going)
                except StopIteration as stop:
                    missed = stop.value is Status.CONVERGED and options.target is not None
                    ledger.close({Status.STALLED if missed else stop.value: True})
                    break
                loss = ledger.enter(state)
                endings: dict[Status, Any] = dict(state.failures or {})
                lowest, highest = (loss.min(), loss.max()) if len(loss) > 1 else (loss[0],) * 2
                if not (target < lowest and highest < math.inf):
                    failure = Status.DIVERGED if state.iteration else Status.BAD_START
                    endings |= {failure: ~np.isfinite(loss), Status.TARGET: loss <= target}
                if method.stacked and options.target is None:
                    settling = settling or _Settling(loss, method.tol)
                    endings[Status.CONVERGED] = settling.settled(loss)
                if options.callback and options.callback(state):
                    endings[Status.STOPPED] = True
                if state.iteration == max_iter:
                    endings[Status.MAX_ITER] = True
                going = ledger.close(endings) if endings else None
                if settling:
                    settling.keep(going)
                progress.show(state.iteration, loss)
        except KeyboardInterrupt:
            if not ledger.losses:
                raise
            ledger.close({Status.INTERRUPTED: True})
        finally:
            progress.close()
    result = ledger.result()
    if Status.INTERRUPTED in result.status:
        warn_interrupted()
    return result


def run_one(method: Method, objective: Objective, start: Array, options: Options) -> Result:
    """Run from one start of any shape. The result and the callback get that shape too."""
    check_method(method)

    def watch(state: State) -> object:
        if state.error:
            raise state.error
        if options.callback is None:
            return False
        w, loss = state.w.reshape(start.shape).copy(), np.asarray(state.loss).item()
        return options.callback(replace(state, w=w, loss=loss))

    fit = run(method, objective, start.flatten()[None], replace(options, callback=watch))[0]
    path = None if fit.path is None else fit.path.reshape(-1, *start.shape)
    return replace(fit, w=fit.w.reshape(start.shape)[()], path=path)
