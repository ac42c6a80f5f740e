"""Time cvbook from tiny problems to large ones, and from a cold start. JAX stands beside it."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from statistics import median

import numpy as np
import peers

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
    "`ConjugateGradient`": cv.ConjugateGradient(),
    "`NewtonCG`": cv.NewtonCG(),
    "`BFGS`": cv.BFGS(),
    "`BFGS`, r form": cv.BFGS(hermitian=False),
    "`LevenbergMarquardt`": cv.LevenbergMarquardt(),
    "`EKF`, blocks of 32": cv.EKF(p0=0.01, block=32),
    "`EKF`, so, forgetting": cv.EKF(p0=0.01, block=32, forgetting=0.999),
    "`EKF`, so, decoupled": cv.EKF(p0=0.01, block=32, decoupled=True),
    "`HInfinity`, epoch form": cv.HInfinity(p0=0.01, block=32, relinearize="epoch"),
}
ACTIVATIONS = [cv.ShiftedSigmoid, cv.Tanh, cv.SplitTanh, cv.AmplitudePhase, cv.ModReLU, cv.Cardioid]


def seconds(work, warm_up=True):
    """Return the median of five runs, or of fewer once they have taken a second."""
    ready = time.perf_counter() + 0.1
    while warm_up and time.perf_counter() < ready:
        work()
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


def iteration(method, net, w, x, y, **loss):
    slow = isinstance(method, cv.EKF | cv.HInfinity | cv.LevenbergMarquardt)
    count = 2 if slow else 20
    run = partial(cv.train, net, x, y, method, w, target=0, max_iter=count, progress=False, **loss)
    return seconds(run) / count


def models_and_losses():
    """Return a model, its start, its data and its loss for each name. All have 1,000 samples."""
    rng, net = np.random.default_rng(0), cv.MLP((4, 8, 3))
    w, x, y = problem(net, 1_000)
    cases = {
        "`MLP`, 67 weights": (net, w, x, y, {}),
        "with `sample_weight`": (net, w, x, y, {"sample_weight": rng.uniform(size=1_000)}),
        "with `StudentT`": (net, w, x, y, {"loss": cv.StudentT()}),
        "with `CrossEntropy`": (
            net,
            w,
            x,
            rng.integers(3, size=1_000),
            {"loss": cv.CrossEntropy()},
        ),
    }

    def poles(w, x):
        return np.sum(w[:3] / (x - w[3:]), axis=1)

    def jacobian(w, x):
        return np.hstack([1 / (x - w[3:]), w[:3] / (x - w[3:]) ** 2])

    x, w = np.linspace(-1, 1, 1_000)[:, None], np.r_[0.1, 0.1, 0.1, np.array([-0.5, 0, 0.5]) + 0.2j]
    y = poles(w + 0.05, x) + 0.01 * rng.normal(size=1_000)
    cases["`FunctionModel`, 6 weights"] = cv.FunctionModel(poles, jacobian), w, x, y, {}
    cases["with no Jacobian"] = cv.FunctionModel(poles), w, x, y, {}
    for dtype in (float, complex):
        net = cv.Recurrent(2, 8, 1, dtype)
        x = rng.normal(size=(1_000, 20, 4 if dtype is complex else 2)).view(dtype)
        name = f"`Recurrent`, {net.n_weights} {dtype.__name__} weights, 20 steps"
        cases[name] = net, net.init(2), x, net.predict(net.init(1), x), {}
    return cases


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
        if name != "loss":
            row("JAX's", *(seconds(peers.jax_derivative(name, *case)) for case in problems))
    for name, method in METHODS.items():
        row(name, *(iteration(method, *case) for case in problems))

    print()
    methods = [cv.BFGS(), cv.LevenbergMarquardt(), cv.EKF(p0=0.01, block=32)]
    row("Milliseconds", "Gradient", "JAX's", *(f"`{type(m).__name__}`" for m in methods))
    row("---", *["--:"] * 5)
    for name, (*case, loss) in models_and_losses().items():
        gradient = seconds(partial(case[0].gradient, *case[1:], **loss))
        peer = seconds(peers.jax_recurrent(*case)) if isinstance(case[0], cv.Recurrent) else ""
        row(name, gradient, peer, *(iteration(method, *case, **loss) for method in methods))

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
                partial(subprocess.run, [sys.executable, "-c", code], env=env, check=True),
                warm_up=False,
            )
            print(f"{name}, in a new process: {taken:.2g} s")


if __name__ == "__main__":
    main()
