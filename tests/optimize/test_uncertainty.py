import pickle

import numpy as np
import pytest
import scipy.optimize
from common import normal
from numpy.linalg import inv
from numpy.testing import assert_allclose, assert_array_equal

import cvbook as cv

LM = cv.LevenbergMarquardt()
T = np.linspace(0, 3, 40)
Y = 2 * np.exp(-T) + 0.05 * normal(0, 40, dtype=float)


def decay(t, a, rate):
    return a * np.exp(-rate * t)


@pytest.mark.parametrize("method", [LM, cv.BFGS()], ids=repr)
@pytest.mark.parametrize("units", [1, 1e-12])
def test_the_covariance_is_scipys(method, units):
    _, expected = scipy.optimize.curve_fit(decay, T, Y, [1, 1])
    fit = cv.least_squares(lambda p: decay(T, p[0], p[1] / units) - Y, [1, units], method=method)
    assert_allclose(fit.P, expected * np.outer([1, units], [1, units]), 1e-4)
    assert_allclose(fit.standard_errors, np.sqrt(fit.P.diagonal()))
    assert not fit.undetermined.any()


def test_sample_weights_are_precisions():
    sigma = 1 + T
    _, expected = scipy.optimize.curve_fit(decay, T, Y, [1, 1], sigma)
    model = cv.FunctionModel(lambda p, t: decay(t, *p))
    for factor in (1, 1e-5):
        fit = cv.train(model, T, Y, LM, [1, 1], sample_weight=factor / sigma**2)
        assert_allclose(fit.P, expected, 1e-4)


def test_a_holomorphic_fit_has_a_complex_covariance():
    A, b = np.column_stack([np.ones(30), normal(0, 30, 2)]), normal(1, 30)
    expected = np.linalg.lstsq(A, b)[1] / 27 * inv(A.conj().T @ A)
    fits = [
        cv.least_squares(lambda z: A @ z - b, np.zeros(3, complex)),
        cv.least_squares(lambda z: A @ z - b, np.zeros(3, complex), lambda z: A),
        cv.train(cv.MLP((2, 1)), A[:, 1:], b, LM),
        cv.train_many(cv.MLP((2, 1)), A[:, 1:], b, LM, n_jobs=2)[-1],
    ]
    for fit in fits:
        assert_allclose(fit.P, expected, atol=1e-8)
        assert_allclose(
            pickle.loads(pickle.dumps(fit)).standard_errors ** 2, expected.diagonal().real
        )


X = normal(0, 100, 2)
MODELS = {
    "not holomorphic": (
        lambda w, x: w[0] * x[:, 0] + (w[0] + 0.5 * w[1]).conj() * x[:, 1],
        [1j, 2],
    ),
    "real weights": (lambda w, x: w[0] * np.exp(0.2j * w[1] * x[:, 0]), [1.0, 2.0]),
    "real outputs": (lambda w, x: (x @ w).real, [1j, 2]),
    "real": (lambda w, x: x.real @ w, [1.0, 2.0]),
}


@pytest.mark.parametrize("loss", [cv.SquaredError(), cv.StudentT()], ids=repr)
@pytest.mark.parametrize("name", MODELS)
def test_the_errors_are_the_scatter_of_repeated_fits(name, loss):
    f, truth = MODELS[name]
    clean = f(np.array(truth), X)
    fits = []
    for seed in range(100):
        y = clean + 0.1 * normal(seed + 1, 100, dtype=type(clean[0].item()))
        y[: 5 * isinstance(loss, cv.StudentT)] += 20 * (-1) ** seed
        fits.append(cv.train(cv.FunctionModel(f), X, y, LM, truth, loss=loss, max_iter=8))
    scatter = np.sqrt(np.mean([abs(fit.w - truth) ** 2 for fit in fits], axis=0))
    assert_allclose(np.mean([fit.standard_errors for fit in fits], axis=0), scatter, 0.2)


@pytest.mark.parametrize(
    "curve",
    [
        lambda p: decay(T, p[0] * p[1], p[2]),
        lambda p: decay(T, np.exp(p[0] + 1e3 * (p[1] - 1)), p[2]),
        lambda p: decay(T, p[0] + p[1], p[2]).astype("f4"),
    ],
)
def test_unknowns_that_trade_off_are_named_and_spoil_no_other(curve):
    _, expected = scipy.optimize.curve_fit(decay, T, Y, [1, 1])
    fit = cv.least_squares(lambda p: curve(p) - Y, [1, 1, 1, 5])
    assert_array_equal(fit.undetermined, [True, True, False, True])
    assert_allclose(fit.standard_errors, [np.inf, np.inf, expected[1, 1] ** 0.5, np.inf], 1e-2)


def test_a_badly_scaled_fit_is_still_determined():
    years, y = np.arange(1990.0, 2025), normal(0, 35, dtype=float)
    fit = cv.least_squares(lambda p: np.polyval(p, years) - y, np.zeros(3))
    assert_allclose(fit.P, np.polyfit(years, y, 2, cov=True)[1], 1e-3)


def test_no_residual_is_left_to_show_the_noise():
    fit = cv.least_squares(lambda p: [p[0] - 1, p[1] + p[2]], np.zeros(3))
    assert_array_equal(fit.standard_errors, [np.nan, np.inf, np.inf])


def test_weight_decay_determines_every_weight():
    x = normal(0, 20, dtype=float)[:, None] * [1, 1]
    net, y = cv.MLP((2, 1), dtype=float), normal(1, 20, dtype=float)
    assert_array_equal(cv.train(net, x, y, LM).undetermined, [False, True, True])
    fit, A = cv.train(net, x, y, LM, weight_decay=0.1), np.column_stack([np.ones(20), x])
    inverse = inv(A.T @ A + 2 * np.eye(3))
    noise = np.sum((A @ fit.w - y) ** 2) / (20 - np.trace(A @ inverse @ A.T))
    assert_allclose(fit.P, noise * inverse)


def test_the_errors_are_those_of_the_function_as_it_was():
    fits = [cv.least_squares(lambda p: p - k * Y, 0.0) for k in (1, 10)]  # noqa: B023
    assert_allclose(fits[0].standard_errors, Y.std(ddof=1) / 40**0.5)


def test_only_a_covariance_gives_errors():
    problem = cv.MLP((1, 1), dtype=float), T, Y
    assert cv.train_many(*problem, cv.EKF(), max_iter=1).standard_errors.shape == (10, 2)
    for method in (cv.HInfinity(), cv.BFGS()):
        fit = cv.train(*problem, method, max_iter=1)
        assert fit.standard_errors is None and fit.undetermined is None


class PseudoHuber(cv.Loss):
    def value(self, f, y):
        return 2 * np.sqrt(1 + abs(f - y) ** 2)

    def gradient(self, f, y):
        return 2 * self.weight(f, y) * (f - y)

    def weight(self, f, y):
        return 1 / np.sqrt(1 + abs(f - y) ** 2)


@pytest.mark.parametrize(
    ("dtype", "loss", "weights"),
    [
        (float, cv.StudentT(), np.exp(2 * X[:, 1].real.clip(-1, 1))),
        (float, cv.StudentT(scale=0.2), None),
        (complex, cv.StudentT(), None),
        (float, PseudoHuber(), None),
    ],
)
def test_robust_errors_are_the_scatter_whatever_the_loss_assumes(dtype, loss, weights):
    net, x, fits = cv.MLP((1, 1), dtype=dtype), X[:, 0].real, []
    for seed in range(100):
        y = 2 * x + 0.5 * normal(seed + 1, 100, dtype=float) + 1e4 * (np.arange(100) == seed)
        fits.append(cv.train(net, x, y, LM, [0, 2], loss=loss, sample_weight=weights, max_iter=15))
    scatter = np.std([fit.w for fit in fits], axis=0)
    assert_allclose(np.median([fit.standard_errors for fit in fits], axis=0), scatter, 0.2)


def test_a_rough_jacobian_does_not_spoil_the_errors():
    fit = cv.least_squares(lambda p: p - Y, 0.0, lambda p: 2 * np.ones(40))
    assert_allclose(fit.standard_errors, Y.std(ddof=1) / 40**0.5)


def test_a_filters_errors_are_those_of_the_function_as_it_was():
    gain = [1]
    fit = cv.train(cv.FunctionModel(lambda w, x: gain[0] * w * x), T, Y, cv.EKF(), [0])
    gain[0] = 100
    assert_allclose(fit.standard_errors, (1 + T @ T / 0.1) ** -0.5)


def test_a_filter_goes_on_from_a_fits_covariance():
    line, x, y = cv.FunctionModel(lambda w, x: w[0] + w[1] * x), X[:, 0], X[:, 1]
    first = cv.train(line, x[:50], y[:50], LM, [0j, 0])
    method = cv.EKF(first.P, noise=50 * first.loss / 48)
    second = cv.train(line, x[50:], y[50:], method, first.w, max_iter=1)
    assert_allclose(second.w, np.polyfit(x, y, 1)[::-1], 1e-5)


@pytest.mark.parametrize("method", [LM, cv.EKF()], ids=repr)
@pytest.mark.parametrize("some", [slice(1, 4), [1, 2, 3], np.arange(10) % 4 > 0])
def test_some_of_the_starts(method, some):
    fits = cv.train_many(cv.MLP((1, 1), dtype=float), T, Y, method, max_iter=2)
    assert_array_equal(fits[some][1].P, fits[2].P)
    assert_array_equal(fits[some].standard_errors, fits.standard_errors[some])


def test_residuals_whose_squares_underflow_are_refused():
    with pytest.raises(ValueError, match="too small"):
        cv.least_squares(lambda p: 1e-200 * (p - Y), 0.0)
