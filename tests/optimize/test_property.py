"""After a success, SciPy finds nothing clearly lower, whatever the units and offsets."""

import numpy as np
import pytest
import scipy.optimize
from common import FILTERS

import cvbook as cv

EPSILON = np.finfo(float).eps
SOLVERS = [cv.LevenbergMarquardt(), cv.BFGS(), cv.LBFGS(), cv.NewtonCG()]
BASELINES = [cv.ConjugateGradient(), cv.SteepestDescent(), cv.Momentum(), cv.Adam(0.05)]
PUBLISHED = [cv.BFGS.published(), cv.SteepestDescent.published()]


class Problem:
    """A smooth sum of squares in well-scaled unknowns u, disguised by units and offsets."""

    def __init__(self, seed, mild=False, n=None):
        rng = np.random.default_rng(seed)
        n = n or rng.integers(1, 7)
        rotation = np.linalg.qr(rng.normal(size=(n, n)))[0]
        self.A = rng.normal(size=(2 * n + 3, n)) * 10 ** -rng.uniform(0, 2, n) @ rotation / n**0.5
        self.B = rng.normal(size=self.A.shape) / n**0.5
        self.wiggle, self.y = rng.choice([0, 0.1, 0.5]), 0
        self.y = self.residual(rng.normal(size=n))
        self.y += rng.choice([0, 0.1]) * rng.normal(size=len(self.y))
        self.units = 10 ** rng.uniform(-1, 1, n) if mild else 10 ** rng.uniform(-12, 12, n)
        self.centre = self.units * rng.choice([0, 1, -1], n) * 10 ** rng.uniform(0, 7, n)
        self.factor = 10 ** rng.uniform(-2, 0) if mild else 10 ** rng.uniform(-20, 20)
        self.offset = rng.choice([0, 1, -1]) * 10 ** rng.uniform(0, 9)
        self.start = self.centre + self.units * rng.normal(size=n) * rng.choice([0, 1])

    def residual(self, u):
        return self.A @ u + self.wiggle * np.sin(self.B @ u) - self.y

    def jacobian(self, u):
        return self.A + self.wiggle * np.cos(self.B @ u)[:, None] * self.B

    def plain(self, x):
        return (x - self.centre) / self.units

    def fit(self, method, exact):
        def residual(x):
            return self.factor**0.5 * np.r_[self.residual(self.plain(x)), abs(self.offset) ** 0.5]

        def jacobian(x):
            rows = np.pad(self.jacobian(self.plain(x)), [(0, 1), (0, 0)])
            return self.factor**0.5 * rows / self.units

        def loss(x):
            return self.factor * (np.sum(self.residual(self.plain(x)) ** 2) + self.offset)

        def gradient(x):
            return 2 * residual(x) @ jacobian(x)

        if isinstance(method, cv.LevenbergMarquardt):
            return cv.least_squares(residual, self.start, jacobian if exact else None)
        return cv.minimize(loss, self.start, gradient if exact else None, method, max_iter=1500)

    def excess(self, x):
        """Return what SciPy gains from x, as a multiple of what it may: 1%, or rounding."""
        u = self.plain(x)
        loss, lowest = np.sum(self.residual(u) ** 2), polished(self.residual, u, self.jacobian)
        grain = np.spacing(abs(x)) / self.units + EPSILON * (1 + abs(u).max())
        rounding = EPSILON * abs(self.offset) + np.sum((abs(self.jacobian(u)) @ grain) ** 2)
        return (loss - lowest) / (0.01 * loss + 100 * rounding)


def polished(residual, start, jacobian="2-point"):
    tight = {"ftol": 1e-15, "xtol": 1e-15, "gtol": None, "max_nfev": 300}
    with np.errstate(all="ignore"):
        return 2 * scipy.optimize.least_squares(residual, start, jacobian, **tight).cost


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("method", SOLVERS, ids=repr)
def test_the_solvers_reach_a_minimum(method, exact):
    for seed, n in enumerate([None] * 30 + [60] * exact):
        problem = Problem(seed, n=n)
        fit = problem.fit(method, exact)
        assert fit.success and problem.excess(fit.w) < 1, seed


@pytest.mark.parametrize("method", BASELINES + PUBLISHED, ids=repr)
def test_the_other_methods_reach_one_or_fail(method):
    successes = 0
    for seed in range(24):
        problem = Problem(seed, mild=seed % 3 > 0)
        fit = problem.fit(method, exact=seed % 4 > 0)
        assert not fit.success or problem.excess(fit.w) < 1, seed
        successes += fit.success
    assert successes or not method.resume  # the paper's rule seldom waits for rounding


def network_outcome(method, seed):
    """Return whether a small noisy fit succeeds, and the share of its loss that SciPy removes."""
    rng = np.random.default_rng(seed)
    net = cv.MLP([(2, 1), (2, 1, 1), (2, 2, 1)][seed % 3], dtype=float)
    x = rng.normal(size=(16, 2))
    y = net.predict(net.init(rng), x) + 0.1 * rng.normal(size=(16, 1))
    x = (x + rng.choice([0, 10], 2)) * 10 ** rng.uniform(-3, 1, 2)
    fit = cv.train(net, x, y, method, seed=seed, max_iter=200)
    lowest = polished(lambda w: (net.predict(w, x) - y).ravel(), fit.w) / len(x)
    return fit.success, 1 - lowest / fit.loss


@pytest.mark.parametrize("method", SOLVERS + BASELINES + FILTERS, ids=repr)
def test_a_network_is_at_a_minimum_or_has_failed(method):
    outcomes = [network_outcome(method, seed) for seed in range(6)]
    gains = [gain for success, gain in outcomes if success]
    assert max(gains, default=0) < 0.01
