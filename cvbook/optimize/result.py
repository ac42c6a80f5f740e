"""What a run reports while it goes, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from enum import StrEnum
from functools import cached_property, partial
from itertools import chain
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from cvbook.checks import Array

Deferred = Callable[[], Any]


class Lazy:
    """A value that is computed when it is first called for, or pickled."""

    def __init__(self, compute: Deferred) -> None:
        self.compute = compute

    def __call__(self) -> Any:
        self.compute = partial(getitem, [self.compute()], 0)
        return self.compute()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (getitem, [self()], 0)


class Gathered(NamedTuple):
    """Deferred stacks of matrices, each with the numbers of the starts that it is for."""

    pieces: list[tuple[Deferred, Array]]

    def __call__(self) -> Any:
        stacks = [piece() for piece, _ in self.pieces]
        if len(stacks) == 1:  # it is in order, and may be too large to copy
            return stacks[0]
        rows = list(chain(*stacks))
        rows = [rows[k] for k in np.argsort(np.concatenate([starts for _, starts in self.pieces]))]
        alike = isinstance(rows[0], np.ndarray) and len({row.shape for row in rows}) == 1
        return np.array(rows) if alike else rows

    def one(self, start: int) -> Deferred:
        piece, starts = next(entry for entry in self.pieces if start in entry[1])
        row = partial(pick, piece, int(np.searchsorted(starts, start)))
        return row if len(starts) == 1 else Lazy(row)  # so that a pickle holds no other start


def pick(piece: Deferred, row: int) -> Any:
    return piece()[row]


class Status(StrEnum):
    """Why a run ended. Each member is also a sentence that says what to try next."""

    TARGET = "reached the target"
    CONVERGED = "converged: no probe around these weights goes clearly lower"
    FINISHED = "finished one pass over the samples"
    STALLED = "stalled above the target; try another start, a smaller tol or a larger model"
    MAX_ITER = "reached max_iter; raise it, or go on from these weights"
    DIVERGED = (
        "diverged: the loss or a derivative is not finite nearby; "
        "try a smaller rate or p0, or check that the objective has a minimum"
    )
    BAD_START = "the loss is NaN or inf at the start; try other starting weights"
    CONJUGATED_GRADIENT = "the gradient or Jacobian is conjugated, as jax.grad's is; conjugate it"
    NEGATED_GRADIENT = "the gradient or Jacobian is negated; change its sign"
    BAD_GRADIENT = "the gradient or Jacobian disagrees with the function; see check_gradient"
    SADDLE = "stuck at a saddle or a maximum; try another start or another method"
    KINK = "stuck at a kink, which may not be a minimum; smooth the loss, or try another start"
    PLATEAU = "stuck on a plateau, where no unknown has any effect; try another start"
    NOT_A_MINIMUM = "stuck short of a minimum, with lower ground nearby; try another method"
    NO_FILTER = "the H∞ filter does not exist for this gamma; gamma ≥ 1 always works"
    BAD_NOISE = "the noise rule gave a variance that is not positive and finite"
    STOPPED = "stopped by the callback"
    INTERRUPTED = "interrupted; these are the best weights so far"


class Trial(NamedTuple):
    """One step length that a line search tried, and the loss there."""

    step: float
    loss: float


class Reset(NamedTuple):
    """The curvature estimate was dropped before this iteration: "uphill" or "stalled"."""

    iteration: int
    reason: str


@dataclass(slots=True)
class State:
    """A run after one iteration. A callback receives it, and returns True to stop the run.

    Attributes:
        w: The weights.
        loss: The loss there.
        iteration: How many iterations have been made; 0 is the start.
        evaluations: The loss evaluations that this iteration took.
        trials: This iteration's line search.
        reset: Why the curvature estimate was dropped before this iteration, if it was.
        inverse_hessian: In BFGS, call it at once for the current matrix, in the r form.
    """

    w: Array
    loss: Any
    iteration: int = 0
    evaluations: int = 1
    trials: list[Trial] | None = None
    reset: str | None = None
    inverse_hessian: Callable[[], Array] | None = None
    covariance: Callable[[Array, Array], Deferred] | None = None  # P, given some starts and their w
    endings: dict[Status, Array] | None = None  # the starts of a stack that do not go on
    error: ValueError | None = None  # what to raise for a failure, if there is only one start


@dataclass(frozen=True, eq=False)
class Result:
    """The outcome of a run. From ``train_many``, every field has one row a start.

    ``fits[i]`` is then the result of start ``i`` alone.

    Attributes:
        w: The last weights, or the best seen if the run diverged or was interrupted.
        loss: The loss at ``w``, with any weight decay. It is inf, never NaN, if there is none.
        iterations: The updates made. For a filter, the epochs.
        evaluations: The evaluations of the loss at the start and at each trial point. Those of
            finite differences and of the probes are not counted.
        success: Whether the target was reached or, with no target, a minimum. A filter's
            single pass succeeds if it finishes.
        status: Why the run ended.
        history: The loss at the start and after each iteration.
        backtracks: The trials that the line searches rejected, in all.
        resets: When and why BFGS or L-BFGS dropped its curvature estimate.
        path: With ``record=True``, the weights at the start and after each iteration.
        trials: With ``record=True``, the line search of each iteration.
    """

    w: Array = field(repr=False)
    loss: Any
    iterations: Any
    evaluations: Any
    success: Any
    status: Any
    history: Any = field(repr=False)
    backtracks: Any = field(repr=False)
    resets: Any = field(repr=False)
    path: Any = field(default=None, repr=False)
    trials: Any = field(default=None, repr=False)
    find_P: Any = field(default=None, repr=False)
    gives_errors: bool = field(default=True, repr=False)

    @cached_property
    def P(self) -> Any:
        """The covariance of the weights, in the r form if the model is not holomorphic in them.

        The EKF, Levenberg–Marquardt and ``least_squares`` give one, and the rest None. The H∞
        filter gives its matrix P, which is not a covariance.
        """
        return self.find_P() if self.find_P else None

    @cached_property
    def standard_errors(self) -> Any:
        """The root of each weight's variance E |δw|², shaped like ``w``; or None, as ``P`` is.

        It is inf for a weight that the data do not determine. It is NaN if there are no more
        residuals than unknowns, so that none is left to show the noise.
        """
        if self.find_P is None or not self.gives_errors:
            return None
        if np.ndim(self.loss):
            return np.array([self[start].standard_errors for start in range(len(self.w))])
        variances = self.P.diagonal().real.reshape(-1, np.size(self.w)).sum(axis=0)
        return np.sqrt(variances).reshape(np.shape(self.w))[()]

    @property
    def undetermined(self) -> Any:
        """For each weight, whether some change of it, alone or with others, has no effect."""
        return None if self.standard_errors is None else np.isinf(self.standard_errors)

    def __getitem__(self, start: Any) -> Result:
        if np.ndim(self.loss) == 0:
            raise TypeError("this is the result of one run; read its fields, such as .w")
        if not isinstance(start, int | np.integer):  # a slice, a mask or a list
            return self._some(np.arange(len(self.w))[start])
        row: dict[str, Any] = {}
        for name in COLUMNS:
            column = getattr(self, name)
            value = None if column is None else column[start]
            row[name] = value.item() if isinstance(value, np.generic) else value
        find_P = self.find_P and self.find_P.one(start % len(self.w))
        return Result(**row, find_P=find_P, gives_errors=self.gives_errors)

    def _some(self, starts: Array) -> Result:
        def take(column: Any) -> Any:
            return column[starts] if isinstance(column, np.ndarray) else [column[k] for k in starts]

        columns = {n: take(c) for n in COLUMNS if (c := getattr(self, n)) is not None}
        find_P = self.find_P and Gathered([(Lazy(lambda: take(self.P)), np.arange(len(starts)))])
        return Result(**columns, find_P=find_P, gives_errors=self.gives_errors)


COLUMNS = [entry.name for entry in fields(Result)][:-2]


def join(parts: list[Result]) -> Result:
    """Put the results of several stacks of starts end to end."""
    joined: dict[str, Any] = {}
    for name in COLUMNS:
        columns = [getattr(part, name) for part in parts]
        if isinstance(columns[0], np.ndarray):
            joined[name] = np.concatenate(columns)
        elif columns[0] is not None:
            joined[name] = list(chain(*columns))
    if parts[0].find_P:
        firsts = np.cumsum([0] + [len(part.w) for part in parts])
        joined["find_P"] = Gathered(
            [
                (piece, first + starts)
                for first, part in zip(firsts, parts, strict=False)
                for piece, starts in part.find_P.pieces
            ]
        )
    return Result(**joined, gives_errors=parts[0].gives_errors)
