"""The one loop that drives every method, and decides when each start stops."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from cvbook import stacks
from cvbook.checks import Array, check_count, check_number
from cvbook.optimize.ledger import Ledger
from cvbook.optimize.objective import Objective
from cvbook.optimize.result import Result, State, Status
from cvbook.optimize.runtime import Progress, one_blas_thread, warn_interrupted

Callback = Callable[[State], object]
Iterates = Generator[State, Array | None, Status]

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
    ledger = Ledger(starts, options.record)
    progress = Progress(max_iter, "it", options.progress)
    settling, going = None, None
    # A trial may land on a pole or outside the domain; the methods deal with what comes back.
    with one_blas_thread(), np.errstate(all="ignore"):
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
    if Status.INTERRUPTED in result.status.tolist():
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
