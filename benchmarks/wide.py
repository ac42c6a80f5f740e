"""Time cvbook alone, from tiny problems to large ones, and from a cold start."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from statistics import median

import numpy as np

import cvbook as cv

CASES = [
    (cv.MLP((1, 3, 1)), 10),
    (cv.MLP((5, 35, 3)), 100),
    (cv.MLP((4, 8, 1)), 100_000),
    (cv.MLP((10, 16, 16, 16, 16, 2)), 1_000),
    (cv.MLP((11, 64, 64, 1), dtype=float), 1_000),
]
METHODS = {
    "`SteepestDescent`": cv.SteepestDescent(),
    "`Momentum`": cv.Momentum(1e-4),
    "`Adam`": cv.Adam(),
    "`LBFGS`": cv.LBFGS(),
    "`BFGS`": cv.BFGS(),
    "`LevenbergMarquardt`": cv.LevenbergMarquardt(),
    "`EKF`, blocks of 32": cv.EKF(p0=0.01, block=32),
    "`HInfinity`, epoch form": cv.HInfinity(p0=0.01, block=32, relinearize="epoch"),
}
ACTIVATIONS = [cv.ShiftedSigmoid, cv.Tanh, cv.SplitTanh, cv.AmplitudePhase, cv.ModReLU, cv.Cardioid]


def seconds(work):
    """Return the median of five runs, or of fewer once they have taken a second."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return median(times)


def problem(net, samples):
    parts = net.sizes[0] * (2 if net.dtype is complex else 1)
    x = np.random.default_rng(0).uniform(-1, 1, (samples, parts)).view(net.dtype)
    return net.init(2, 0.2), x, net.predict(net.init(1, 0.3), x)


def iteration(method, net, w, x, y):
    slow = isinstance(method, cv.EKF | cv.HInfinity | cv.LevenbergMarquardt)
    count = 2 if slow else 20
    run = partial(cv.train, net, x, y, method, w, target=0, max_iter=count, progress=False)
    return seconds(run) / count


def row(*cells):
    print(
        "|",
        " | ".join(c if isinstance(c, str) else f"{float(f'{1e3 * c:.2g}'):,g}" for c in cells),
        "|",
        flush=True,
    )


def main():
    problems = [(net, *problem(net, samples)) for net, samples in CASES]
    row(
        "Milliseconds; weights × samples",
        *(f"{net.n_weights:,} × {len(x):,}" for net, _, x, _ in problems),
    )
    row("---", *["--:"] * len(CASES))
    for name in ("loss", "gradient", "hessian"):
        row(
            f"`net.{name}`",
            *(seconds(partial(getattr(net, name), *rest)) for net, *rest in problems),
        )
    for name, method in METHODS.items():
        row(name, *(iteration(method, *case) for case in problems))

    print()
    nets = [cv.MLP((5, 35, 3), hidden=kind()) for kind in ACTIVATIONS]
    row("Milliseconds", *(f"`{kind.__name__}`" for kind in ACTIVATIONS))
    row("---", *["--:"] * len(nets))
    for name in ("gradient", "hessian"):
        row(f"`net.{name}`", *(seconds(partial(getattr(n, name), *problem(n, 100))) for n in nets))

    print()
    fit = "import cvbook as cv; cv.train(cv.MLP((5, 35, 3)), *cv.datasets.problem1())"
    with tempfile.TemporaryDirectory() as empty:
        env = os.environ | {"NUMBA_CACHE_DIR": empty, "CVBOOK_PROGRESS": "0"}
        for name, code in [("Import", "import cvbook"), ("First fit", fit), ("Second fit", fit)]:
            taken = seconds(
                partial(subprocess.run, [sys.executable, "-c", code], env=env, check=True)
            )
            print(f"{name}, in a new process: {taken:.2g} s")


if __name__ == "__main__":
    main()
