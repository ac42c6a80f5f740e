import numpy as np
import pytest
from common import SEARCHES, normal
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

import cvbook as cv

every_search = pytest.mark.parametrize("method", SEARCHES, ids=repr)
every_method = pytest.mark.parametrize(
    "method", [*SEARCHES, cv.Momentum(), cv.Adam(0.05)], ids=repr
)


def bowl(z):
    return abs(z - (1 + 2j)) ** 2


@every_method
def test_the_imaginary_part_is_kept(method):
    fit = cv.minimize(bowl, 1j, method=method)
    assert fit.success
    assert_allclose(fit.w, 1 + 2j, rtol=1e-6)


@every_method
def test_the_shape_of_the_start_is_kept_and_the_start_untouched(method):
    goal, z0 = normal(0, 2, 3), np.zeros((2, 3), complex)
    fit = cv.minimize(
        lambda z: np.sum(abs(z - goal) ** 2), z0, lambda z: 2 * (z - goal), method, record=True
    )
    assert_allclose(fit.w, goal, atol=1e-6)
    assert fit.path.shape == (fit.iterations + 1, 2, 3)
    assert not z0.any()


@every_search
def test_a_trial_outside_the_domain_backs_off(method):
    fit = cv.minimize(lambda x: 10 * x - np.log(x), 0.5, method=method)
    assert fit.success
    assert_allclose(fit.w, 0.1, rtol=1e-5)


@every_search
def test_negative_curvature(method):
    fit = cv.minimize(lambda x: x**4 / 4 - x**2 / 2, 0.1, method=method)
    assert fit.success
    assert_allclose(fit.w, 1, rtol=1e-5)


@pytest.mark.parametrize("method", [*SEARCHES, cv.Adam(0.05)], ids=repr)
@pytest.mark.parametrize("units", [1e-100, 1e-10, 1e10, 1e100])
def test_the_units_of_the_objective_do_not_matter(method, units):
    fit = cv.minimize(
        lambda z: units * (1 + bowl(z[0]) + 5 * abs(z[1] - z[0]) ** 2), [1j, 3], method=method
    )
    assert fit.success
    assert_allclose(fit.w, 1 + 2j, rtol=1e-3)


@pytest.mark.parametrize("method", SEARCHES[1:], ids=repr)
@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_the_units_of_the_unknowns_do_not_matter(method, size):
    fit = cv.minimize(lambda x: rosen(x / size), size * np.array([-1.2, 1]), method=method)
    assert fit.success
    assert_allclose(fit.w / size, 1, rtol=1e-4)


@pytest.mark.parametrize("method", SEARCHES[1:], ids=repr)
@pytest.mark.parametrize("n", [2, 30])
def test_rosenbrock(method, n):
    fit = cv.minimize(rosen, np.zeros(n), rosen_der, method)
    assert fit.success and fit.iterations < 30 * n
    assert_allclose(fit.w, 1, rtol=1e-8)


@every_method
def test_nan_at_the_start_is_a_failure(method):
    assert cv.minimize(lambda x: np.nan, 1.0, method=method).status is cv.Status.BAD_START


@pytest.mark.parametrize("units", [1e-10, 1e-30, 1e10])
def test_a_rate_in_the_wrong_units_is_no_success(units):
    assert not cv.minimize(
        lambda z: units * bowl(z), 1j, method=cv.Momentum(), max_iter=200
    ).success


@every_search
def test_no_minimum_is_no_success(method):
    assert not cv.minimize(lambda x: -x, 0.0, lambda x: -1.0, method).success


@every_method
def test_starting_at_the_minimum_is_success(method):
    assert cv.minimize(bowl, 1 + 2j, lambda z: 2 * (z - 1 - 2j), method).success


def test_a_missed_target_is_a_failure():
    assert cv.minimize(lambda z: 1 + bowl(z), 0j, target=0.5).status is cv.Status.STALLED


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((lambda z: z * z, 1j), "complex value"),
        ((bowl, 1.0, lambda x: 2j), "gradient is complex"),
        ((lambda x: x, [1.0, 2.0]), "one number"),
        ((rosen, [1.0, 2.0], lambda x: [1.0]), "gradient has shape"),
        ((bowl, np.nan), "z0 contains NaN"),
        ((bowl, 1j, None, cv.BFGS), "instance"),
        ((bowl, 1j, None, cv.LevenbergMarquardt()), "least_squares"),
        ((bowl, 1j, None, cv.EKF()), "use train"),
        ((np.sum, np.ones(10**6)), "limit is 20,000.*LBFGS"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cv.minimize(*arguments)


def test_lbfgs_takes_a_million_unknowns():
    fit = cv.minimize(
        lambda x: x @ x, np.ones(10**6), lambda x: 2 * x, cv.LBFGS(memory=3), target=1e-9
    )
    assert fit.success
