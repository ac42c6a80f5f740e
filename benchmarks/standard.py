"""Count the problems of Moré, Garbow and Hillstrom that each method solves, beside SciPy.

Every solver has its defaults and no derivatives. Pass -v to list each run that is not solved.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import scipy.optimize

import cvbook as cv

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from mgh import PROBLEMS

FACTORS = (1, 10, 100)  # the paper's multiples of the standard start


def squares(residual, x):
    return np.sum(np.square(residual(x)))


def ours(method, residual, x0):
    fit = cv.least_squares(residual, x0, method=method, progress=False)
    return fit.w, fit.success, fit.status.name


def scipy_squares(method, residual, x0):
    fit = scipy.optimize.least_squares(residual, x0, method=method)
    return fit.x, fit.success, fit.message


def scipy_minimize(method, residual, x0):
    fit = scipy.optimize.minimize(partial(squares, residual), x0, method=method)
    return fit.x, fit.success, fit.message


SOLVERS = {
    "`LevenbergMarquardt`": partial(ours, cv.LevenbergMarquardt()),
    "`BFGS`": partial(ours, cv.BFGS()),
    "`LBFGS`": partial(ours, cv.LBFGS()),
    "`BFGS.published()`": partial(ours, cv.BFGS.published()),
    "`SteepestDescent`": partial(ours, cv.SteepestDescent()),
    "`Adam`": partial(ours, cv.Adam()),
    "`Momentum`": partial(ours, cv.Momentum()),
    "SciPy, `least_squares`, trf": partial(scipy_squares, "trf"),
    "SciPy, `least_squares`, lm": partial(scipy_squares, "lm"),
    "SciPy, `minimize`, BFGS": partial(scipy_minimize, "BFGS"),
    "SciPy, `minimize`, L-BFGS-B": partial(scipy_minimize, "L-BFGS-B"),
}


def lowest_from(residual, x):
    """Return the least loss that SciPy reaches from x, with no tolerance to stop it."""
    tight = {"ftol": 1e-15, "xtol": 1e-15, "gtol": None, "x_scale": "jac", "max_nfev": 2000}
    try:
        return 2 * scipy.optimize.least_squares(residual, x, **tight).cost
    except ValueError:  # its Jacobian was not finite
        return squares(residual, x)


def outcome(solver, name, factor):
    """Return whether the run is solved, a success and a false one."""
    residual, x0, least = PROBLEMS[name]
    x0 = factor * np.array(x0, float) if np.any(x0) or factor == 1 else np.full(len(x0), factor)
    with np.errstate(all="ignore"):
        if not np.isfinite(squares(residual, x0)):
            return False, False, False
        x, success, reason = SOLVERS[solver](residual, x0)
        loss = squares(residual, x)
        solved = loss <= 1.01 * least + 1e-10 * (least == 0)
        false = success and not solved and lowest_from(residual, x) < 0.99 * loss
    if "-v" in sys.argv and not (solved and success):
        print(f"  {name} × {factor}: {loss:.6g}, not {least}; {reason}", "FALSE" * bool(false))
    return solved, success, false


if __name__ == "__main__":
    names = [name for name in sys.argv[1:] if name != "-v"]
    print("| Solver | Solved, of 35 | From afar, of 70 | Successes | False |")
    print("|---|--:|--:|--:|--:|")
    for solver in SOLVERS:
        if not names or any(name in solver for name in names):
            runs = [outcome(solver, name, k) for k in FACTORS for name in PROBLEMS]
            solved, success, false = np.transpose(runs)
            counts = solved[:35].sum(), solved[35:].sum(), success.sum(), false.sum()
            cells = [solver, *(f"{n:.0f}" for n in counts)]
            print("|", " | ".join(cells), "|", flush=True)
