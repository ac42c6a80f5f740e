"""Time cvbook beside its peers. Name rows to run only those: bfgs iteration lm xor ekf."""

import math
import sys
import time
from dataclasses import replace
from statistics import median

import numpy as np
import peers
from threadpoolctl import threadpool_limits

import cvbook as cv

TARGET = 1e-10
PROBLEM = (cv.MLP((5, 35, 3)), *cv.datasets.problem1())


def race(work, starts, ours, rivals, per=1):
    """Print median times. The solvers take turns on each start; a miss counts as infinite."""
    solvers = {"cvbook": ours} | rivals
    times = {name: [] for name in solvers}
    for start in [starts[0], *starts]:
        for name, solve in solvers.items():
            time.sleep(0.3)  # lets the last solver's threads stop spinning
            began = time.perf_counter()
            reached = solve(start)
            times[name].append((time.perf_counter() - began) / per if reached else math.inf)
    times = {name: taken[1:] for name, taken in times.items()}  # the first was the warm-up
    for name, taken in times.items():
        ratio = median(taken) / median(times["cvbook"])
        misses = f"{taken.count(math.inf)} of {len(taken)}"
        print(
            f"| {work} | {name} | {1e3 * median(taken):.4g} | {ratio:.1f} | {misses} |", flush=True
        )


def by_threads(name, solve):
    """Enter a peer twice, since BLAS threads help at some sizes and hurt at others."""

    def with_one_thread(start):
        with threadpool_limits(1, "blas"):
            return solve(start)

    return {name: solve, f"{name}, one BLAS thread": with_one_thread}


def reaches(method, target=TARGET):
    return lambda w: cv.train(*PROBLEM, method, w, target=target, progress=False).success


def bfgs():
    starts = PROBLEM[0].init(seed=2027, starts=11)
    rival = peers.optimistix_bfgs(*PROBLEM, TARGET)
    race("BFGS to 1e-10", starts, reaches(cv.BFGS()), {"optimistix": rival})
    race("BFGS to 1e-20", starts, reaches(cv.BFGS(), 1e-20), {})


def iteration():
    def ours(w):
        return cv.train(*PROBLEM, cv.BFGS(), w, max_iter=1000).iterations == 1000

    rivals = by_threads("SciPy", peers.scipy_bfgs(*PROBLEM, 1000))
    race("One BFGS iteration", PROBLEM[0].init(seed=2027, starts=5), ours, rivals, per=1000)


def lm():
    rivals = by_threads("SciPy", peers.scipy_lm(*PROBLEM, TARGET))
    rivals["optimistix"] = peers.optimistix_lm(*PROBLEM, TARGET)
    starts = PROBLEM[0].init(seed=2027, starts=5)
    race("Levenberg–Marquardt to 1e-10", starts, reaches(cv.LevenbergMarquardt()), rivals)


def xor():
    net = cv.MLP((2, 4, 1), hidden=cv.Sigmoid(2.5), output=cv.Sigmoid(2.5), dtype=float)
    method = cv.HInfinity(p0=10.0, noise=1.0, gamma=1.7, relinearize="epoch")

    def ours(starts):
        return cv.train_many(net, *cv.datasets.xor(), method, starts, target=0.0025).success.all()

    stacks = [net.init(seed, scale=0.1, starts=10_000) for seed in range(7)]
    race("10⁴ XOR starts, H∞", stacks, ours, {"JAX": peers.jax_xor(method, 0.0025, 1_000)})


def ekf():
    net = cv.MLP((1, 61, 1))  # 184 complex weights
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (2048, 1)) + 1j * rng.uniform(-1, 1, (2048, 1))
    y = np.sin(x)
    method = cv.EKF(p0=0.1, noise=0.1)

    def ours(block):
        def solve(w):
            fit = cv.train(net, x, y, replace(method, block=block), w, max_iter=1)
            return fit.loss < 0.1 * fit.history[0]

        return solve

    starts = net.init(seed=2027, scale=0.3, starts=5)
    rivals = by_threads("filterpy", peers.filterpy_ekf(net, x, y, method))
    race("EKF, a sample, singly", starts, ours(1), rivals, per=len(x))
    race("EKF, a sample, blocks of 32", starts, ours(32), rivals, per=len(x))


if __name__ == "__main__":
    rows = {row.__name__: row for row in (bfgs, iteration, lm, xor, ekf)}
    print("| Work | Library | Median, ms | Times cvbook's | Misses |\n|---|---|--:|--:|--:|")
    for name in sys.argv[1:] or rows:
        rows[name]()
