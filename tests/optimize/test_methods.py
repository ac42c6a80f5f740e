"""Each method against its textbook statement, written out in the r form."""

import numpy as np
import pytest
from common import NETWORKS, SEARCHES, teacher_data
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

import cvbook as cv
from cvbook.wirtinger import from_r, inner, to_r

NET = cv.MLP((2, 5, 1))  # 42 reals, so that the stored matrix has several blocks
X, Y = teacher_data(NET, 30)


def loss(r):
    return NET.loss(from_r(r), X, Y)


def gradient(r):
    return to_r(NET.gradient(from_r(r), X, Y))


def product_form(G, s, y):
    V = np.eye(len(s)) - np.outer(y, s) / (y @ s)
    return V.T @ G @ V + np.outer(s, s) / (y @ s)


def armijo_step(r, d):
    step = 1.0
    while not loss(r + step * d) <= loss(r) + step * gradient(r) @ d / 2:
        step /= 2
    return step * d


@pytest.mark.parametrize("seed", range(6))
def test_published_bfgs_is_the_papers_algorithm(seed):
    r, G, resets = to_r(NET.init(seed)), np.eye(42), []
    for t in range(1, 26):
        if gradient(r) @ G @ gradient(r) <= 0:
            G = np.eye(42)
            resets.append((t, "uphill"))
        s = armijo_step(r, -G @ gradient(r))
        G, r = product_form(G, s, gradient(r + s) - gradient(r)), r + s
    seen = []
    fit = cv.train(
        NET,
        X,
        Y,
        cv.BFGS.published(),
        seed=seed,
        max_iter=25,
        callback=lambda state: seen.append(state.inverse_hessian()),
    )
    assert_allclose(to_r(fit.w), r, atol=1e-6)
    assert_allclose(seen[-1], G, atol=1e-4 * abs(G).max())
    assert list(fit.resets) == resets


def test_published_bfgs_resets_when_uphill_and_ends_on_a_second_stall():
    method = cv.BFGS.published()
    fit = cv.minimize(lambda x: 1 + x**4 / 4 - x**2 / 2, 0.1, lambda x: x**3 - x, method)
    assert fit.resets[0] == (2, "uphill")
    assert fit.resets[-1] == (fit.iterations, "stalled")
    stalled = -np.diff(fit.history) <= 1e-6 * fit.history[1:]
    assert stalled[-2:].all() and not stalled[:-2].any()


def test_published_steepest_descent_is_the_papers_algorithm():
    r = to_r(NET.init(0))
    for _ in range(20):
        r = r + armijo_step(r, -gradient(r))
    assert_allclose(to_r(cv.train(NET, X, Y, cv.SteepestDescent.published(), max_iter=20).w), r)


def test_scaled_bfgs_stays_positive_definite_and_meets_the_secant_condition():
    seen = []
    fit = cv.train(
        NET,
        X,
        Y,
        cv.BFGS(hermitian=False),
        max_iter=60,
        record=True,
        callback=lambda s: seen.append(s.inverse_hessian()),
    )
    assert min(np.linalg.eigvalsh(G)[0] for G in seen) > 0
    old, new = to_r(fit.path[-2:])
    assert_allclose(seen[-1] @ (gradient(new) - gradient(old)), new - old, atol=1e-9)


def test_lbfgs_with_enough_memory_is_bfgs():
    def path(method):
        A = np.diag(np.arange(1.0, 7))
        return cv.minimize(
            lambda x: x @ A @ x, np.ones(6), lambda x: 2 * A @ x, method, max_iter=8, record=True
        ).path

    assert_allclose(path(cv.LBFGS(scaling=False)), path(cv.BFGS(scaling=False)), atol=1e-10)


@pytest.mark.parametrize("method", SEARCHES, ids=repr)
def test_every_step_is_the_first_to_meet_armijos_inequality(method):
    fit = cv.train(NET, X, Y, method, max_iter=30, record=True)
    assert fit.evaluations == 1 + fit.iterations + fit.backtracks == 1 + sum(map(len, fit.trials))
    for w, new, before, trials in zip(
        fit.path, fit.path[1:], fit.history, fit.trials, strict=False
    ):
        slope = inner(NET.gradient(w, X, Y), new - w) / trials[-1].step
        passed = [trial.loss <= before + method.armijo * trial.step * slope for trial in trials]
        assert passed == [False] * (len(trials) - 1) + [True]


def test_momentum_and_adam_follow_their_formulas():
    w = v = np.array([-0.5, 0.5])
    step = mean = power = 0
    for t in range(1, 11):
        step = 0.8 * step - 1e-3 * rosen_der(w)
        w = w + step
        mean, power = 0.9 * mean + 0.1 * rosen_der(v), 0.999 * power + 0.001 * rosen_der(v) ** 2
        v = v - 0.01 * mean / (1 - 0.9**t) / np.sqrt(power / (1 - 0.999**t))
    for method, expected in [(cv.Momentum(1e-3, 0.8), w), (cv.Adam(0.01), v)]:
        assert_allclose(
            cv.minimize(rosen, [-0.5, 0.5], rosen_der, method, max_iter=10).w, expected, 1e-6
        )


@pytest.mark.parametrize("samples", [3, 40])
@pytest.mark.parametrize("net", NETWORKS, ids=repr)
def test_levenberg_marquardt_finds_a_stationary_point_with_weight_decay(net, samples):
    x, y = teacher_data(net, samples)
    fit = cv.train(net, x, y, cv.LevenbergMarquardt(), weight_decay=0.01)
    assert fit.success
    assert_allclose(net.gradient(fit.w, x, y), -0.02 * fit.w, atol=1e-5)


def test_levenberg_marquardt_in_pieces(monkeypatch):
    monkeypatch.setattr("cvbook.optimize.fitting.STORED_ENTRIES", 10)
    fit = cv.train(cv.MLP((2, 1)), X, Y, cv.LevenbergMarquardt())
    assert_allclose(fit.w, np.linalg.lstsq(np.column_stack([np.ones(30), X]), Y[:, 0])[0], 1e-5)


@pytest.mark.parametrize("net", [NET, cv.MLP((2, 2, 1)), NETWORKS[1]], ids=repr)
def test_hermitian_bfgs_is_the_product_form_in_complex_numbers(net):
    x, y = teacher_data(net, 30)
    seen, method = [], cv.BFGS(scaling=False, hermitian=True)
    fit = cv.train(
        net,
        x,
        y,
        method,
        max_iter=15,
        record=True,
        callback=lambda s: seen.append(s.inverse_hessian()),
    )
    G, gradients = np.eye(net.n_weights), net.gradient(fit.path, x, y)
    for k, (s, u) in enumerate(
        zip(np.diff(fit.path, axis=0), np.diff(gradients, axis=0), strict=True)
    ):
        assert_allclose(s, -fit.trials[k][-1].step * G @ gradients[k], atol=1e-8)
        if inner(s, u) > 0:
            V = np.eye(len(s)) - np.outer(u, s.conj()) / np.vdot(s, u)
            G = V.conj().T @ G @ V + np.outer(s, s.conj()) / inner(s, u)
    assert_allclose(seen[-1], np.block([[G.real, -G.imag], [G.imag, G.real]]), atol=1e-7)


def test_conjugate_gradients_solve_a_quadratic_in_as_many_steps_as_unknowns():
    A = np.diag(np.geomspace(1, 50, 6))
    problem = lambda x: x @ A @ x, np.ones(6), lambda x: 2 * A @ x
    assert cv.minimize(*problem, cv.ConjugateGradient(), max_iter=6).loss < 1e-15


@pytest.mark.parametrize(
    "net", [*NETWORKS, cv.MLP((2, 2, 2), output=cv.Tanh(), bypass=True)], ids=repr
)
def test_products_with_the_hessian(net):
    (x, y), w, v = teacher_data(net), net.init(1), 1e-6 * net.init(2)
    out = to_r if net.dtype is complex else np.array
    expected = net.hessian(w, x, y) @ out(v) + 0.2 * out(v)
    for weights, accuracy in [(None, 1e-10), (np.ones(len(x)), 1e-5)]:  # exact, and by differences
        point = net.objective(net, w, x, y, sample_weight=weights, weight_decay=0.1).at(w)
        assert_allclose(out(point.hessian_times(v)), expected, accuracy)


@pytest.mark.parametrize("gradient", [rosen_der, None])
def test_newton_cg_converges_superlinearly(gradient):
    fit = cv.minimize(rosen, np.zeros(10), gradient, cv.NewtonCG(), target=1e-18)
    assert fit.success and fit.iterations < 100 and np.sum(fit.history < 1e-4) < 10
    assert fit.evaluations > 2 * fit.iterations


class Plain(cv.Method):
    """A reader's method, with no stopping rule, which moves its weights in place."""

    def iterate(self, objective, w):
        while True:
            point = objective.at(w)
            yield cv.State(w, point.loss)
            w -= 0.1 * point.gradient()


def test_a_readers_method_gets_the_stopping_rules():
    class Hasty(Plain):
        tol = 1e-3

    net = cv.MLP((2, 1))
    patient, hasty = (cv.train(net, X, Y, method, record=True) for method in (Plain(), Hasty()))
    assert patient.success and hasty.success and hasty.iterations < patient.iterations < 1000
    assert_allclose(patient.loss, cv.train(net, X, Y).loss)
    assert_allclose(net.loss(patient.path, X, Y), patient.history)
    assert cv.train_many(net, X, Y, Plain()).success.all()
    assert not cv.minimize(lambda x: 1 + np.cos(x), 0.0, method=Plain(resume=False)).success


@pytest.mark.parametrize(
    ("net", "settings", "hermitian"),
    [
        (NET, {}, True),
        (NET, {"loss": cv.StudentT()}, False),
        (NET, {"weight_decay": 0.01}, False),
        (cv.MLP((2, 5, 1), hidden=cv.SplitTanh()), {}, False),
    ],
)
def test_the_default_matrix_is_hermitian_only_for_holomorphic_squares(net, settings, hermitian):
    default, chosen, other = (
        cv.train(net, X, Y, cv.BFGS(hermitian=choice), max_iter=5, **settings).loss
        for choice in (None, hermitian, not hermitian)
    )
    assert default == chosen != other
