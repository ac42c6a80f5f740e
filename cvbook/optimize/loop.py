"""The one loop that drives every method, and decides when each start stops."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cvbook.checks import Array, check_count, check_number
from cvbook.optimize.ledger import Ledger
from cvbook.optimize.method import Method, check_method
from cvbook.optimize.objective import Objective
from cvbook.optimize.resting import many_starts, one_start
from cvbook.optimize.result import Result, State, Status
from cvbook.optimize.runtime import Progress, one_blas_thread, warn_interrupted

Callback = Callable[[State], object]

UNEXPLAINED = (Status.MAX_ITER, Status.DIVERGED, Status.STALLED)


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


def run(method: Method, objective: Objective, starts: Array, options: Options) -> Result:
    """Run a method from a stack of starts, which is a stack of one unless it is ``stacked``."""
    max_iter = method.max_iter if options.max_iter is None else options.max_iter
    target = -np.finfo(float).max if options.target is None else options.target
    if method.stacked:
        iterates = many_starts(method, objective, starts, options.target)
    else:
        iterates = one_start(method, objective, starts[0], options.target)
    one_pass = method.by_pass and max_iter == 1 and options.target is None
    ledger = Ledger(starts, options.record)
    progress = Progress(max_iter, "it", options.progress)
    going = None
    # A trial may land on a pole or outside the domain; the methods deal with what comes back.
    with one_blas_thread() as renew_limit, np.errstate(all="ignore"):
        try:
            while len(ledger.live):
                try:
                    state = iterates.send(going)
                except StopIteration as stop:
                    ledger.close({stop.value: True})
                    break
                loss = ledger.enter(state)
                endings: dict[Status, Any] = dict(state.endings or {})
                lowest, highest = (loss.min(), loss.max()) if len(loss) > 1 else (loss[0],) * 2
                if not (target < lowest and highest < math.inf):
                    failure = Status.DIVERGED if state.iteration else Status.BAD_START
                    endings[failure] = endings.get(failure, False) | ~np.isfinite(loss)
                    endings[Status.TARGET] = loss <= target
                if options.callback and options.callback(state):
                    endings[Status.STOPPED] = True
                if state.iteration == max_iter:
                    endings[Status.FINISHED if one_pass else Status.MAX_ITER] = True
                going = ledger.close(endings) if endings else None
                progress.show(state.iteration, loss)
                renew_limit()
        except KeyboardInterrupt:
            if not ledger.losses:
                raise
            ledger.close({Status.INTERRUPTED: True})
        except RuntimeError as error:
            if isinstance(error.__cause__, StopIteration):  # the caller's, disguised by a generator
                raise error.__cause__ from None
            raise
        finally:
            progress.close()
    result = ledger.result(method.gives_errors)
    if Status.INTERRUPTED in result.status.tolist():
        warn_interrupted()
    if objective.supplied and max_iter:
        blame_derivatives(method, objective, starts[0], result)
    return result


def blame_derivatives(method: Method, objective: Objective, start: Array, result: Result) -> None:
    """Wrong derivatives explain a failure. In a filter they spoil a success too, through P."""
    with np.errstate(all="ignore"):
        spoilt = method.by_pass and result.success[0] and not objective.vouches(result.w[0])
        if (spoilt or result.status[0] in UNEXPLAINED) and (fault := objective.fault(start)):
            result.status[0], result.success[0] = fault, False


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
