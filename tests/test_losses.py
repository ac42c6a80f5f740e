import numpy as np
import pytest
import scipy.optimize
import scipy.stats
from common import METHODS, NETWORKS, normal, teacher_data
from numpy.linalg import inv
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import cvbook as cv
from cvbook import wirtinger

LOSSES = [cv.SquaredError(), cv.StudentT(), cv.StudentT(2, scale=0.3), cv.CrossEntropy()]
NETS = [cv.MLP((2, 3, 2)), *NETWORKS[1:]]
every_loss = pytest.mark.parametrize("loss", LOSSES, ids=repr)
every_network = pytest.mark.parametrize("net", NETS, ids=repr)


def data(net, loss, samples=40):
    x, y = teacher_data(net, samples)
    if isinstance(loss, cv.CrossEntropy):
        return x, (x[:, 0].real > 0).astype(int)
    return x, y + 0.05 * normal(3, *y.shape, dtype=net.dtype)


@every_loss
@every_network
def test_the_gradient_matches_differences_and_the_squares(net, loss):
    (x, y), w, counts = data(net, loss), net.init(1, 0.5), np.arange(40) % 4 / 3
    gradient = net.gradient(w, x, y, loss, counts)
    expected = wirtinger.gradient(lambda w: net.loss(w, x, y, loss, counts), w)
    assert_allclose(gradient, expected, 1e-5, 1e-8)
    objective = net.objective(net, w, x, y, loss, counts)
    point = objective.at(w)
    H, residual, _ = point.linearize()
    assert_allclose(-2 * point.unit * H.conj().T @ residual[:, 0], objective.form.vector(gradient))


@pytest.mark.parametrize("method", METHODS, ids=repr)
@every_loss
@every_network
def test_every_method_lowers_every_loss(net, loss, method):
    (x, y), starts = data(net, loss), net.init(1, 0.5, starts=33 if method.takes_stacks else 2)
    first = net.loss(starts[0], x, y, loss)
    fit = cv.train(net, x, y, method, starts[0], loss=loss, target=0.7 * first)
    assert fit.success
    assert_allclose(fit.loss, net.loss(fit.w, x, y, loss))
    short = {
        "loss": loss,
        "max_iter": 2,
        "weight_decay": 1e-3,
        "sample_weight": 1 + np.arange(40) % 3,
    }
    fits = cv.train_many(net, x, y, method, starts, **short)
    assert_allclose(fits.w[1], cv.train(net, x, y, method, starts[1], **short).w, atol=1e-7)


@pytest.mark.parametrize(
    "method", [cv.BFGS(), cv.LevenbergMarquardt(), cv.Adam(), cv.EKF(block=999)], ids=repr
)
@every_loss
def test_a_weight_counts_a_sample_so_many_times(loss, method):
    net, counts = NETS[0], np.arange(40) % 4
    x, y = data(net, loss)
    settings = {"loss": loss, "max_iter": 4, "weight_decay": 0.01, "w0": net.init(1, 0.5)}
    weighted = cv.train(net, x, y, method, sample_weight=counts, **settings)
    repeated = cv.train(net, x.repeat(counts, 0), y.repeat(counts, 0), method, **settings)
    assert_allclose(weighted.w, repeated.w, atol=1e-7)
    assert_allclose(weighted.history, repeated.history)


@pytest.mark.parametrize("method", [cv.BFGS(), cv.LevenbergMarquardt()], ids=repr)
@pytest.mark.parametrize("units", [1, 1e-6])
def test_student_t_finds_the_likeliest_line_and_scale(method, units):
    x = normal(0, 200, dtype=float)
    y = 1 + 2 * x + 0.1 * np.random.default_rng(1).standard_t(2, 200)

    def surprise(p):
        return -scipy.stats.t.logpdf(y, 4, p[0] + p[1] * x, np.exp(p[2])).mean()

    best = scipy.optimize.minimize(surprise, [1, 2, -2], tol=1e-12)
    fit = cv.train(cv.MLP((1, 1), dtype=float), x, units * y, method, loss=cv.StudentT())
    assert fit.success
    assert_allclose(fit.w, units * best.x[:2], 1e-4)


def test_student_t_with_many_degrees_of_freedom_is_the_squared_error():
    net = NETS[0]
    x, y = data(net, None)
    assert_allclose(net.loss(net.init(), x, y, cv.StudentT(1e9)), net.loss(net.init(), x, y))


@pytest.mark.parametrize(
    "method", [cv.BFGS(), cv.LevenbergMarquardt(), cv.EKF(noise=1e-3, block=10)], ids=repr
)
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("wild", [30, 1e8])
def test_wild_targets_do_no_harm(method, dtype, noise, wild):
    x, truth = normal(0, 200, 2, dtype=dtype), np.array([0.5, 1, -2])
    y = truth[0] + x @ truth[1:] + noise * normal(1, 200, dtype=dtype)
    y[::10] += wild
    fit = cv.train(cv.MLP((2, 1), dtype=dtype), x, y, method, loss=cv.StudentT(), max_iter=150)
    assert fit.success or isinstance(method, cv.EKF)
    assert_allclose(fit.w, truth, atol=0.01)


def classes():
    x = normal(0, 150, 2, dtype=float)
    logits = x @ [[2, 0, -1], [0, 2, -1]] + np.random.default_rng(1).gumbel(size=(150, 3))
    return x, logits.argmax(axis=1)


@pytest.mark.parametrize("method", [cv.BFGS(), cv.LevenbergMarquardt(), cv.NewtonCG()], ids=repr)
@pytest.mark.parametrize("dtype", [float, complex])
def test_cross_entropy_is_logistic_regression(method, dtype):
    (x, y), net = classes(), cv.MLP((2, 3), dtype=dtype)
    fit = cv.train(net, x, y, method, loss=cv.CrossEntropy())
    expected = LogisticRegression(alpha=1e-12, tol=1e-10).fit(x, y).predict_proba(x)
    assert fit.success and fit.iterations < 50
    assert_allclose(softmax(net.predict(fit.w, x).real, axis=1), expected, atol=1e-4)


def test_the_filter_uses_the_curvature_of_cross_entropy():
    (x, y), net = classes(), cv.MLP((2, 3), dtype=float)
    w, loss = net.init(), cv.CrossEntropy()
    hessian = 300 * wirtinger.derivatives(lambda w: net.gradient(w, x, y, loss), w)[0]
    fit = cv.train(net, x, y, cv.EKF(block=150), w, loss=loss, max_iter=1)
    assert_allclose(fit.P, inv(np.eye(9) + hessian), atol=1e-7)
    assert_allclose(fit.w, w - 150 * fit.P @ net.gradient(w, x, y, loss))


@pytest.mark.parametrize("method", [cv.BFGS(), cv.LevenbergMarquardt()], ids=repr)
def test_classes_that_can_be_separated_are(method):
    x, y = cv.datasets.xor()
    net = cv.MLP((2, 4, 2), dtype=float)
    fit = cv.train(net, x, y, method, loss=cv.CrossEntropy())
    assert fit.success and fit.loss < 1e-12


class Poisson(cv.Loss):
    """A loss that goes below zero."""

    def value(self, f, y):
        return np.exp(f) - y * f

    def gradient(self, f, y):
        return np.exp(f) - y


def test_a_readers_loss():
    net, x, y = cv.MLP((1, 1), dtype=float), [0, 0, 1, 1], [10, 30, 50, 70]
    fit = cv.train(net, x, y, loss=Poisson())
    assert fit.success and fit.loss < 0
    assert_allclose(fit.w, np.log([20, 3]), 1e-6)
    stuck = cv.train(net, x, y, cv.Momentum(1e-30, resume=False), [2, 1], loss=Poisson())
    assert stuck.loss < 0 and not stuck.success
    with pytest.raises(NotImplementedError, match=r"Poisson\.weight"):
        cv.train(net, x, y, cv.LevenbergMarquardt(), loss=Poisson())

    class Negated(Poisson):
        def gradient(self, f, y):
            return y - np.exp(f)

    assert cv.train(net, x, y, loss=Negated()).status is cv.Status.NEGATED_GRADIENT


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": cv.StudentT}, "instance"),
        ({"loss": cv.CrossEntropy(), "y": [0, 1, 2]}, "class numbers"),
        ({"loss": cv.CrossEntropy(), "y": [0, 0.5, 1]}, "class numbers"),
        ({"loss": cv.CrossEntropy(), "y": np.eye(3, 2)}, "class numbers"),
        ({"sample_weight": [1, 1]}, "sample_weight"),
        ({"sample_weight": [1, -1, 1]}, "sample_weight"),
        ({"sample_weight": [0, 0, 0]}, "sample_weight"),
        ({"sample_weight": [1, np.nan, 1]}, "sample_weight"),
    ],
)
def test_bad_losses_and_weights_are_named(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cv.train(cv.MLP((1, 2)), **{"x": [1, 2, 3], "y": np.ones((3, 2))} | settings)


@pytest.mark.parametrize("method", [cv.BFGS(), cv.LevenbergMarquardt()], ids=repr)
@pytest.mark.parametrize(
    "settings", [{"loss": cv.StudentT()}, {"sample_weight": np.r_[1e-24, np.ones(39)]}]
)
def test_a_huge_target_does_not_make_a_saddle_look_solved(method, settings):
    x = np.linspace(-2, 2, 40)
    y, net = np.r_[1e12, np.tanh(x[1:])], cv.MLP((1, 1, 1), dtype=float)
    fit = cv.train(net, x, y, method, np.zeros(4), **settings)
    assert net.loss(fit.w, x[1:], y[1:]) < 0.01


def test_the_size_of_the_outliers_does_not_change_the_weight_decay():
    net, x = cv.MLP((1, 1), dtype=float), normal(0, 40, dtype=float)
    y, settings = (
        2 * x + 0.1 * normal(1, 40, dtype=float),
        {"loss": cv.StudentT(), "weight_decay": 0.05},
    )
    fits = [cv.train(net, x, y + wild * (np.arange(40) < 2), **settings) for wild in (1e4, 1e9)]
    assert_allclose(fits[0].w, fits[1].w, atol=1e-4)
    assert 1.7 < fits[0].w[1] < 1.95
    point = net.objective(net, net.init(), x, y, **settings).at(net.init())
    assert_allclose(
        point.gradient(), wirtinger.gradient(lambda w: point.objective.at(w).loss, net.init())
    )


def test_a_subclass_of_squared_error_is_not_taken_for_it():
    class Student(cv.SquaredError):
        value, gradient, weight = (
            getattr(cv.StudentT(scale=1), name) for name in ("value", "gradient", "weight")
        )

    problem = cv.MLP((1, 1)), [1, 2, 3], [2, 400, 6], cv.EKF()
    fits = [cv.train(*problem, loss=loss, max_iter=1) for loss in (Student(), cv.StudentT(scale=1))]
    assert_allclose(fits[0].w, fits[1].w)


def test_a_loss_for_real_outputs_must_say_so():
    with pytest.raises(TypeError, match="real_parts"):
        cv.train(cv.MLP((1, 1)), [0, 1], [1, 2], loss=Poisson())
