"""Every kind of model, crossed with every method."""

from dataclasses import replace

import numpy as np
import pytest
from common import METHODS, normal
from numpy.testing import assert_allclose

import cvbook as cv
from cvbook import wirtinger
from cvbook.models.gain_network import GainNetwork

X = normal(0, 24, 2) / 2


def pole(w, x):
    return w[0] * x[:, 0] / (w[1] + 3 - x[:, 1])


def pole_jacobian(w, x):
    below = w[1] + 3 - x[:, 1]
    return np.column_stack([x[:, 0] / below, -pole(w, x) / below])


def mirrored(w, x):
    return np.column_stack([w[0] * x[:, 0] + w[1].conj() * x[:, 1], w[1] * x[:, 0]])


def mirrored_jacobian(w, x):
    a, b, zero = *x.T, np.zeros(len(x))
    return np.moveaxis([[a, zero], [zero, a]], -1, 0), np.moveaxis([[zero, b], [zero, zero]], -1, 0)


class Backwards(cv.Model):
    """A reader's class, with a gradient but no Jacobian."""

    n_weights = 2

    def predict(self, w, x):
        return np.tanh(x @ w)

    def backward(self, w, x, by_output):
        return x.conj().T @ (by_output[:, 0] * (1 - np.tanh(x @ w) ** 2).conj())


GAINS = GainNetwork(range(-1, 2), range(2), range(1), 1, mirror=True, offset=True)
# Each is a model, its inputs, and a start.
CASES = {
    "holomorphic": (cv.FunctionModel(pole), X, np.array([1 + 0j, 0.5])),
    "with a Jacobian": (cv.FunctionModel(pole, pole_jacobian), X, np.array([1 + 0j, 0.5])),
    "not holomorphic": (cv.FunctionModel(mirrored), X, np.array([0.2j, 0.3])),
    "with a pair": (cv.FunctionModel(mirrored, mirrored_jacobian), X, np.array([0.2j, 0.3])),
    "real": (cv.FunctionModel(pole, pole_jacobian), X.real, np.array([1, 0.5])),
    "real weights": (cv.FunctionModel(pole), X, np.array([1, 0.5])),
    "real outputs": (cv.FunctionModel(lambda w, x: (x @ w).real), X, np.array([0.2j, 0.3])),
    "backward": (Backwards(), X, np.array([0.2j, 0.3])),
    "recurrent": (cv.Recurrent(1, 2, 1), X, cv.Recurrent(1, 2, 1).init(1)),
    "real recurrent": (
        cv.Recurrent(2, 2, 2, float),
        normal(0, 24, 3, 2, dtype=float),
        cv.Recurrent(2, 2, 2, float).init(1),
    ),
    "gains": (GAINS, normal(0, 24, 3), GAINS.init(1) + 0.1),
}
every_case = pytest.mark.parametrize("name", CASES)


def problem(name):
    model, x, w = CASES[name]
    return model, x, model.predict(w + 0.2 * normal(5, len(w), dtype=type(w[0].item())), x), w


@every_case
def test_derivatives_match_differences(name):
    model, x, y, w = problem(name)
    expected = wirtinger.gradient(lambda w: model.loss(w, x, y), w)
    assert_allclose(model.gradient(w, x, y), expected, 1e-5, 1e-8)
    error = (model.predict(w, x) - y).reshape(len(x), -1)
    assert_allclose(model.backward(w, x, 2 * error / len(x)), expected, 1e-5, 1e-8)

    by_w, by_conjugate = wirtinger.derivatives(lambda w: model.predict(w, x), w)
    given = model.jacobian(w, x)
    expected = (by_w, by_conjugate) if isinstance(given, tuple) else by_w + by_conjugate
    assert_allclose(np.ravel(given), np.ravel(expected), 1e-5, 1e-7)


@pytest.mark.parametrize("method", METHODS, ids=repr)
@every_case
def test_every_method_trains_every_model(name, method):
    model, x, y, w = problem(name)
    goal = 0.1 * model.loss(w, x, y)
    fit = cv.train(model, x, y, method, w, target=goal)
    assert fit.success and fit.w.dtype == w.dtype
    assert_allclose(fit.loss, model.loss(fit.w, x, y))
    fits = cv.train_many(model, x, y, method, [w + 0.01, w], max_iter=2)
    assert_allclose(fits.w[1], cv.train(model, x, y, method, w, max_iter=2).w, atol=1e-5)


@pytest.mark.parametrize("method", [cv.EKF(), cv.HInfinity(block=5), cv.BFGS()], ids=repr)
@pytest.mark.parametrize("hidden", [cv.Tanh(), cv.SplitTanh()], ids=repr)
def test_a_network_wrapped_as_a_function_trains_alike(hidden, method):
    net = cv.MLP((2, 2, 2), hidden=hidden)
    method = (
        replace(method, scaling=False, hermitian=False) if isinstance(method, cv.BFGS) else method
    )
    fits = [
        cv.train(model, X, X**2, method, net.init(0, 0.5), max_iter=3)
        for model in (
            net,
            cv.FunctionModel(net.predict, net.jacobian),
            cv.FunctionModel(net.predict),
        )
    ]
    assert_allclose(fits[1].w, fits[0].w, atol=1e-10)
    assert_allclose(fits[2].w, fits[0].w, atol=1e-5)


@pytest.mark.parametrize("dtype", [float, complex])
def test_the_recurrent_network_is_its_formula(dtype):
    net, x = cv.Recurrent(2, 3, 2, dtype), normal(0, 1, 5, 2, dtype=dtype)
    (G, C, V), h = net.layers(net.init(0, 3)), np.zeros(3)
    for given in x[0]:
        z, r = np.split(1 / (1 + np.exp(-(G @ [1, *given, *h]).real)), 2)
        sums = C @ [1, *given, *(r * h)]
        h = (1 - z) * h + z * (np.tanh(sums.real) + 1j * np.tanh(sums.imag))
    assert_allclose(net.predict(net.init(0, 3), x), [V @ [1, *h]])


def test_the_recurrent_network_learns_to_remember():
    net, x = cv.Recurrent(1, 4, 1, float), normal(0, 500, 6, dtype=float)
    fit = cv.train(net, x[:400], x[:400, 3], cv.EKF(0.1, 0.1, 1e-4, 10), max_iter=5)
    assert net.loss(fit.w, x[400:], x[400:, 3]) < 0.02


@pytest.mark.parametrize("method", [cv.LevenbergMarquardt(), cv.BFGS(), cv.NewtonCG()], ids=repr)
def test_a_functions_weights_may_have_any_units(method):
    omega, truth = np.geomspace(10, 1e5, 40), [1e9, 1e-12]
    model = cv.FunctionModel(lambda p, x: p[0] / (1 + 1j * x * p[0] * p[1]))
    fit = cv.train(model, omega, model.predict(truth, omega), method, [3e8, 5e-12])
    assert fit.success
    assert_allclose(fit.w, truth)


def test_a_wrong_derivative_is_named():
    _, x, y, w = problem("holomorphic")
    negated = cv.FunctionModel(pole, lambda w, x: -pole_jacobian(w, x))
    assert cv.train(negated, x, y, w0=w).status is cv.Status.NEGATED_GRADIENT
    passes = cv.train_many(negated, x, y, cv.EKF(), [w], max_iter=1)
    assert passes.status[0] is cv.Status.NEGATED_GRADIENT and not passes.success[0]

    class Conjugated(Backwards):
        def backward(self, w, x, by_output):
            return super().backward(w, x, by_output).conj()

    assert cv.train(Conjugated(), x, y, w0=w).status is cv.Status.CONJUGATED_GRADIENT


def test_a_model_cannot_change_its_arguments():
    def careless(w, x):
        x *= w[0]
        w[:] = 0
        return x

    assert_allclose(cv.train(cv.FunctionModel(careless), [1, 2], [3, 6], w0=[1]).w, 3)


@pytest.mark.parametrize(
    ("model", "w0", "message"),
    [
        (pole, [1j, 1], "FunctionModel"),
        (cv.FunctionModel(pole), None, "needs a w0"),
        (cv.FunctionModel(lambda w, x: w), [1j, 1], "a row for each"),
        (cv.FunctionModel(lambda w, x: x.real @ w), [1.0, 1], "y is complex"),
        (cv.FunctionModel(pole, lambda w, x: pole_jacobian(w, x).T), [1j, 1], "must have shape"),
        (cv.FunctionModel(lambda w, x: x @ w.conj(), lambda w, x: x), [1j, 1], "not holomorphic"),
        (Backwards(), [1j], "must hold 2 weights"),
        (cv.Recurrent(2, 3, 1), None, r"\(windows, steps, 2\)"),
    ],
)
def test_a_bad_model_is_named(model, w0, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cv.train(model, X, X[:, 0], w0=w0)
