"""Train a model from one start, or from many."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from cvbook.checks import Array, count_reals
from cvbook.kernels import stacks
from cvbook.losses import Loss, SquaredError
from cvbook.methods.bfgs import BFGS
from cvbook.models.model import Model, Seed
from cvbook.optimize.fitting import ModelLoss
from cvbook.optimize.loop import Callback, Options, run, run_one
from cvbook.optimize.method import Method, check_method
from cvbook.optimize.result import Result, Status, join
from cvbook.optimize.runtime import Progress, in_parallel, warn_interrupted

REDRAWS = 100
GROUP_ENTRIES = 2**22  # the numbers in the largest array of a group of starts


def train(
    net: Model,
    x: ArrayLike,
    y: ArrayLike,
    method: Method = BFGS(),
    w0: ArrayLike | None = None,
    *,
    target: float | None = None,
    max_iter: int | None = None,
    seed: Seed = 0,
    loss: Loss = SquaredError(),
    sample_weight: ArrayLike | None = None,
    weight_decay: float = 0.0,
    callback: Callback | None = None,
    record: bool = False,
    progress: bool = True,
) -> Result:
    """Fit a model's weights to data. Ctrl-C ends the run and returns the best so far.

    Args:
        net: The model: an :class:`MLP`, or any other :class:`Model`.
        x: The inputs, (samples, inputs). A vector will do for one input.
        y: The targets, (samples, outputs). A vector will do for one output.
        method: The training method.
        w0: The starting weights. By default ``net.init(seed)``, drawn again if the loss
            there is not finite.
        target: Stop at this loss. Success then means reaching it, and otherwise a minimum.
        max_iter: The most iterations: by default 20,000, but 5,000 for Levenberg–Marquardt
            and 1,000 epochs for a filter.
        seed: The seed for a random start.
        loss: What an error costs.
        sample_weight: How many times each sample counts in the mean. Zero leaves it out.
        weight_decay: Add this multiple of Σ |w|² to the loss.
        callback: Called with a :class:`State` at the start and after each iteration.
            If it returns True, the run stops.
        record: Keep the weights and the line search of every iteration.
        progress: Show a bar if the run lasts more than two seconds.
    """
    options = Options(target, max_iter, callback, record, progress)
    _check_model(net)
    generator = np.random.default_rng(seed) if w0 is None else None
    w = net.as_weights(net.init(generator) if w0 is None else w0, "w0", many=True)
    if w.ndim != 1:
        raise ValueError(f"w0 is a stack of {len(w)} starts; use train_many")
    objective = net.objective(net, w, x, y, loss, sample_weight, weight_decay)
    with np.errstate(all="ignore"):
        for _ in range(REDRAWS if w0 is None else 0):
            if np.isfinite(objective.at(w).loss):
                break
            w = net.as_weights(net.init(generator))
    return run_one(method, objective, w, options)


def _check_model(net: object) -> None:
    if not isinstance(net, Model):
        hint = "; wrap a function f(w, x) in FunctionModel" if callable(net) else ""
        raise TypeError(f"net must be a Model such as an MLP, not {type(net).__name__}{hint}")


def train_many(
    net: Model,
    x: ArrayLike,
    y: ArrayLike,
    method: Method = BFGS(),
    w0: ArrayLike | None = None,
    *,
    target: float | None = None,
    max_iter: int | None = None,
    seed: Seed = 0,
    loss: Loss = SquaredError(),
    sample_weight: ArrayLike | None = None,
    weight_decay: float = 0.0,
    record: bool = False,
    progress: bool = True,
    n_jobs: int | None = None,
) -> Result:
    """Train from many starts. Every field of the result has one row a start.

    A start that fails gets a status and spoils no other. After Ctrl-C, starts that had not
    come back keep their starting weights.

    Args:
        w0: The starts, (starts, weights). By default ``net.init(seed, starts=10)``.
        n_jobs: The processes that joblib may use: −1 means one a core, and −2 one fewer. None
            means one, unless ``joblib.parallel_config`` says otherwise. Under its "dask"
            backend the work goes to a cluster. The result does not depend on it.

    The other arguments are those of :func:`train`.
    """
    options = Options(target, max_iter, record=record, progress=False)
    check_method(method)
    _check_model(net)
    starts = net.as_weights(net.init(seed, starts=10) if w0 is None else w0, "w0", many=True)
    if starts.ndim != 2:
        raise ValueError(f"w0 must have shape (starts, {len(starts)}); for one start use train")
    objective = net.objective(net, starts[0].copy(), x, y, loss, sample_weight, weight_decay)

    # The groups never depend on n_jobs, so neither does the rounding.
    size = 1
    if method.takes_stacks and net.stacks:
        size = max(1, GROUP_ENTRIES // (count_reals(starts) ** 2 + objective.samples * net.width))
    groups = np.array_split(starts, -(-len(starts) // size))
    parts: list[Result] = []
    bar = Progress(len(groups), "group", progress)
    try:
        for part in in_parallel(partial(_train_group, method, objective, options), groups, n_jobs):
            parts.append(part)
            bar.show(len(parts), part.loss)
            if Status.INTERRUPTED in part.status.tolist():
                break
    except KeyboardInterrupt:
        warn_interrupted()
    finally:
        bar.close()
    for group in groups[len(parts) :]:
        parts.append(_train_group(method, objective, Options(max_iter=0, record=record), group))
        parts[-1].status[:], parts[-1].success[:] = Status.INTERRUPTED, False
    return join(parts)


def _train_group(method: Method, objective: ModelLoss, options: Options, starts: Array) -> Result:
    return run(method, objective, stacks.arrange(starts), options)
