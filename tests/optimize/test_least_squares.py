import numpy as np
import pytest
import scipy.optimize
from common import normal
from mgh import PROBLEMS
from numpy.testing import assert_allclose

import cvbook as cv


def scipy_loss(residual, x0):
    with np.errstate(all="ignore"):
        return 2 * scipy.optimize.least_squares(residual, x0).cost


@pytest.mark.parametrize("name", PROBLEMS)
def test_standard_starts_end_as_low_as_scipys(name):
    residual, x0, published = PROBLEMS[name]
    fit = cv.least_squares(residual, x0)
    assert fit.success
    assert fit.loss <= scipy_loss(residual, x0) * (1 + 1e-6) + 1e-20
    assert fit.loss <= published * (1 + 1e-5) + 1e-20


def test_far_starts_are_solved_as_often_as_by_scipy():
    ours = theirs = 0
    for residual, x0, _ in PROBLEMS.values():
        good = cv.least_squares(residual, x0).loss * (1 + 1e-5) + 1e-10
        for start in (10.0 * np.array(x0), 100.0 * np.array(x0)):
            fit = cv.least_squares(residual, start)
            if fit.status is not cv.Status.BAD_START:
                ours += fit.loss <= good
                theirs += scipy_loss(residual, start) <= good
    assert ours >= theirs


A, B, GOAL = normal(0, 5, 3), normal(1, 5, 3), normal(2, 3)


def widely_linear(z):
    return A @ (z - GOAL) + B @ (z - GOAL).conj()


@pytest.mark.parametrize("method", [cv.LevenbergMarquardt(), cv.BFGS(), cv.Adam(0.05)], ids=repr)
@pytest.mark.parametrize(
    ("residual", "jacobian"),
    [
        (widely_linear, None),
        (widely_linear, lambda z: (A, B)),
        (lambda z: A @ (z - GOAL), lambda z: A),
    ],
)
def test_complex_unknowns(residual, jacobian, method):
    fit = cv.least_squares(residual, np.zeros(3, complex), jacobian, method)
    assert fit.success
    assert_allclose(fit.w, GOAL, atol=1e-6)


@pytest.mark.parametrize("jacobian", [None, lambda x: A])
def test_real_unknowns_with_complex_residuals(jacobian):
    expected = np.linalg.lstsq(np.vstack([A.real, A.imag]), np.r_[np.ones(5), np.zeros(5)])[0]
    assert_allclose(cv.least_squares(lambda x: A @ x - 1, np.zeros(3), jacobian).w, expected, 1e-5)


@pytest.mark.parametrize("units", [1e-10, 1e10])
def test_units_and_fewer_residuals_than_unknowns(units):
    fit = cv.least_squares(lambda z: units * (abs(z[0]) ** 2 + z[1] - 3j), [1j, 1])
    assert fit.success and fit.loss < 1e-20 * units**2


def test_holomorphy_is_not_taken_on_trust():
    with pytest.raises(ValueError, match="not holomorphic"):
        cv.least_squares(widely_linear, np.zeros(3, complex), lambda z: A)


def test_a_transposed_jacobian_is_refused():
    with pytest.raises(ValueError, match="Jacobian must have shape"):
        cv.least_squares(lambda z: A @ z - 1, GOAL, lambda z: A.T)
