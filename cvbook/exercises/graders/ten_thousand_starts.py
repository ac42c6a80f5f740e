"""The exercises of "Ten thousand starts"."""

from collections.abc import Callable
from typing import Any

import numpy as np

import cvbook as cv
from cvbook.checks import Array
from cvbook.exercises.comparing import compare, numbers, require


def bootstrap(error: Any, T: Array) -> None:
    draws = np.random.default_rng(0).choice(T, (2000, len(T)))
    means, variances = draws.mean(axis=1), draws.var(axis=1)
    statistic = variances / means**2
    mistakes = {
        "divide the variance by the squared mean": variances.std(),
        "square the mean before dividing by it": (variances / means).std(),
        "this is the statistic itself, and not its error": statistic.mean(),
        "take the standard deviation of the results, and not their variance": statistic.var(),
    }
    # Two bootstraps differ by a few percent through chance alone.
    compare(error, statistic.std(), tolerance=0.15, mistakes=mistakes)


def restart(restart_cost: Callable[..., Any]) -> None:
    for epochs, limit in [([10, 25, 70, 500], 40), ([5, 30, 30, 45, 90], 30), ([12, 20, 43], 60)]:
        T = np.repeat(epochs, 200)
        attempt, finished = np.minimum(T, limit).mean(), limit >= T
        mistakes = {
            "a failed attempt is followed by another": attempt,
            "failed attempts cost epochs too": T[finished].mean(),
            "a run that ends at the limit has finished": attempt / np.mean(limit > T),
            "the second attempt can fail too": attempt * (2 - finished.mean()),
        }
        # The tolerance leaves room for an estimate by simulation.
        compare(restart_cost(T, limit), attempt / finished.mean(), 0.05, mistakes)


def tune(best_p0: Any, net: cv.MLP, starts: Array) -> None:
    p0 = float(numbers(best_p0, real=True))
    require(p0 > 0, "p0 is a variance, and must be positive")
    form_b = cv.EKF(p0=p0, noise=lambda state: 4 * state.previous_loss, relinearize="epoch")
    x, y = cv.datasets.xor()
    fits = cv.train_many(
        net, x, y, form_b, starts[-1000:], target=0.01 / 4, max_iter=200, progress=False
    )
    mean = np.mean(fits.iterations) + 1
    require(mean < 23.85, f"the mean is {mean:.1f}; a small p0 is slow and a large one fails")
