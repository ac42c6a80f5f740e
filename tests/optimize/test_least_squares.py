import numpy as np
import pytest
import scipy.optimize
from common import normal
from numpy import exp, sqrt
from numpy.testing import assert_allclose

import cvbook as cv

T = np.arange(1, 11) / 10
MEYER = [
    34780,
    28610,
    23650,
    19630,
    16370,
    13720,
    11540,
    9744,
    8261,
    7030,
    6005,
    5147,
    4427,
    3820,
    3307,
    2872,
]


def watson(x):
    powers = (np.arange(1, 30) / 29)[:, None] ** np.arange(len(x))
    fit = powers[:, :-1] @ (np.arange(1, len(x)) * x[1:]) - (powers @ x) ** 2 - 1
    return [*fit, x[0], x[1] - x[0] ** 2 - 1]


def brown_dennis(x):
    t = np.arange(1, 21) / 5
    return (x[0] + t * x[1] - exp(t)) ** 2 + (x[2] + x[3] * np.sin(t) - np.cos(t)) ** 2


def helix(x):
    turn = np.arctan(x[1] / x[0]) / (2 * np.pi) + (x[0] < 0) / 2
    return [10 * (x[2] - 10 * turn), 10 * (np.hypot(x[0], x[1]) - 1), x[2]]


# Problems of Moré, Garbow and Hillstrom (1981), with their standard starts.
PROBLEMS = {
    "Rosenbrock": (lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0]], [-1.2, 1]),
    "Freudenstein and Roth": (
        lambda x: [
            x[0] - 13 + ((5 - x[1]) * x[1] - 2) * x[1],
            x[0] - 29 + ((x[1] + 1) * x[1] - 14) * x[1],
        ],
        [0.5, -2],
    ),
    "Powell badly scaled": (lambda x: [1e4 * x[0] * x[1] - 1, exp(-x).sum() - 1.0001], [0, 1]),
    "Brown badly scaled": (lambda x: [x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2], [1, 1]),
    "Beale": (lambda x: [1.5, 2.25, 2.625] - x[0] * (1 - x[1] ** np.arange(1, 4)), [1, 1]),
    "Jennrich and Sampson": (
        lambda x: 2 + 20 * T - exp(10 * T * x[0]) - exp(10 * T * x[1]),
        [0.3, 0.4],
    ),
    "helical valley": (helix, [-1, 0, 0]),
    "Meyer": (
        lambda x: x[0] * exp(x[1] / (np.arange(50, 130, 5) + x[2])) - MEYER,
        [0.02, 4000, 250],
    ),
    "Box": (
        lambda x: exp(-T * x[0]) - exp(-T * x[1]) - x[2] * (exp(-T) - exp(-10 * T)),
        [0, 10, 20],
    ),
    "Powell singular": (
        lambda x: [
            x[0] + 10 * x[1],
            sqrt(5) * (x[2] - x[3]),
            (x[1] - 2 * x[2]) ** 2,
            sqrt(10) * (x[0] - x[3]) ** 2,
        ],
        [3, -1, 0, 1],
    ),
    "Wood": (
        lambda x: [
            10 * (x[1] - x[0] ** 2),
            1 - x[0],
            sqrt(90) * (x[3] - x[2] ** 2),
            1 - x[2],
            sqrt(10) * (x[1] + x[3] - 2),
            (x[1] - x[3]) / sqrt(10),
        ],
        [-3, -1, -3, -1],
    ),
    "Brown and Dennis": (brown_dennis, [25, 5, -5, -1]),
    "Watson": (watson, np.zeros(12)),
    "Brown almost linear": (lambda x: [*(x[:-1] + x.sum() - 11), x.prod() - 1], np.full(10, 0.5)),
    "penalty": (lambda x: [*(sqrt(1e-5) * (x - 1)), x @ x - 0.25], np.arange(1, 11)),
    "variably dimensioned": (
        lambda x: [*(x - 1), 10 * T @ (x - 1), (10 * T @ (x - 1)) ** 2],
        1 - T,
    ),
    "linear of rank one": (lambda x: 100 * T * (T[:5] @ x) - 1, np.ones(5)),
}


def scipy_loss(residual, x0):
    with np.errstate(all="ignore"):
        return 2 * scipy.optimize.least_squares(residual, x0).cost


@pytest.mark.parametrize("name", PROBLEMS)
def test_standard_starts_end_as_low_as_scipys(name):
    residual, x0 = PROBLEMS[name]
    fit = cv.least_squares(residual, x0)
    assert fit.success
    assert fit.loss <= scipy_loss(residual, x0) * (1 + 1e-6) + 1e-20


def test_far_starts_are_solved_as_often_as_by_scipy():
    ours = theirs = 0
    for residual, x0 in PROBLEMS.values():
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


def test_a_wrong_jacobian_is_reported():
    assert (
        cv.least_squares(lambda z: A @ z - 1, GOAL, lambda z: -A).status is cv.Status.BAD_GRADIENT
    )
    with pytest.raises(ValueError, match="Jacobian must have shape"):
        cv.least_squares(lambda z: A @ z - 1, GOAL, lambda z: A.T)
