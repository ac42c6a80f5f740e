"""A wrong gradient is named, by check_gradient and by the run that it stops."""

import numpy as np
import pytest
from common import SEARCHES, normal
from scipy.optimize import rosen, rosen_der

import cvbook as cv

SLIPS = {
    "right": lambda g: g,
    "conjugated": np.conj,
    "negated": np.negative,
    "halved": lambda g: g / 2,
    "doubled": lambda g: 2 * g,
    "conjugated and halved": lambda g: np.conj(g) / 2,
    "conjugated and negated": lambda g: -np.conj(g),
    "wrong": np.real,
}
STATUSES = {
    "conjugated": cv.Status.CONJUGATED_GRADIENT,
    "negated": cv.Status.NEGATED_GRADIENT,
    "wrong": cv.Status.BAD_GRADIENT,
}
METHODS = [*SEARCHES, cv.BFGS.published(), cv.Momentum(), cv.Adam()]


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize("n", [1, 3, 400])
@pytest.mark.parametrize("decades", [0, 12])
@pytest.mark.parametrize("start", [0, 0.5, 1])
def test_check_gradient_names_the_slip(slip, n, decades, start):
    units, goal = 10 ** np.random.default_rng(0).uniform(-decades, decades, n), normal(0, n)

    def f(z):
        return np.sum(np.sqrt(1 + abs(z / units - goal) ** 2))

    def gradient(z):
        return SLIPS[slip]((z / units - goal) / np.sqrt(1 + abs(z / units - goal) ** 2) / units)

    check = cv.check_gradient(f, gradient, start * units * goal)
    assert check.diagnosis == slip and bool(check) == (slip == "right") and slip in str(check)


def test_check_gradient_finds_one_wrong_entry_and_bears_single_precision():
    x = np.linspace(-1, 2, 9)
    assert not cv.check_gradient(rosen, lambda x: rosen_der(x) * np.r_[1.05, np.ones(8)], x)
    assert cv.check_gradient(lambda x: rosen(np.float32(x)), lambda x: rosen_der(np.float32(x)), x)
    with pytest.raises(ValueError, match="NaN or inf at z"):
        cv.check_gradient(np.log, np.reciprocal, -1)


@pytest.mark.parametrize("method", METHODS, ids=repr)
@pytest.mark.parametrize("slip", STATUSES)
@pytest.mark.parametrize("start", [0j, -2 + 1j, 1 + 0j])
@pytest.mark.parametrize("target", [None, 1e-9])
def test_a_run_names_the_slip(method, slip, start, target):
    fit = cv.minimize(
        lambda z: abs(z - (1 + 2j)) ** 2,
        start,
        lambda z: SLIPS[slip](2 * (z - (1 + 2j))),
        method,
        target=target,
        max_iter=300,
    )
    assert not fit.success and fit.status is STATUSES[slip]


@pytest.mark.parametrize("method", [cv.LevenbergMarquardt(), cv.BFGS()], ids=repr)
@pytest.mark.parametrize("slip", STATUSES)
def test_a_run_names_the_slip_in_a_jacobian(method, slip):
    A = normal(0, 5, 3)
    fit = cv.least_squares(
        lambda z: A @ z - 1, np.zeros(3, complex), lambda z: SLIPS[slip](A), method
    )
    assert fit.status is STATUSES[slip]


def test_a_gradient_that_forgets_one_of_many_unknowns():
    keep = np.arange(10_000) != 1234
    fit = cv.minimize(
        lambda x: np.sum((x - 1) ** 2), np.zeros(10_000), lambda x: 2 * (x - 1) * keep, cv.LBFGS()
    )
    assert fit.status is cv.Status.BAD_GRADIENT


def test_a_right_gradient_is_not_blamed_for_a_short_run():
    for seed in range(30):
        fit = cv.minimize(rosen, normal(seed, 4, dtype=float), rosen_der, max_iter=seed % 5)
        assert fit.status is cv.Status.MAX_ITER


@pytest.mark.parametrize("method", [*SEARCHES, cv.LevenbergMarquardt()], ids=repr)
@pytest.mark.parametrize("units", [2, 12])
def test_an_activation_with_a_wrong_derivative(method, units):
    class Careless(cv.Tanh):
        def first(self, h, g):
            return 1 + g * g, 0.0

    x = normal(0, 60)
    fit = cv.train(cv.MLP((1, units, 1), hidden=Careless()), x, np.sin(x), method)
    assert fit.status is cv.Status.BAD_GRADIENT


def test_a_right_gradient_is_not_blamed_for_rounding_in_one_term():
    def f(x):
        return (1e9 + np.sin(x)) - 1e9 + 1e-3 * x

    assert all(cv.check_gradient(f, lambda x: np.cos(x) + 1e-3, x) for x in np.linspace(-3, 3, 20))
