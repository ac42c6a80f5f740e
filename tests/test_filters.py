import math
import pickle
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from common import NETWORKS, normal, teacher_data, xor_network
from numpy.linalg import inv
from numpy.testing import assert_allclose, assert_array_equal

import cvbook as cv
from cvbook.wirtinger import from_r, jacobian_to_r, to_r


def textbook_update(w, P, H, innovation, R, gamma):
    Hh = H.conj().T
    gain = P @ Hh @ inv(R * np.eye(len(H)) + H @ P @ Hh)
    return w + gain @ innovation, inv(inv(P) + (1 - gamma**-2) * Hh @ H / R)


@pytest.mark.parametrize("gamma", [math.inf, 1e9, 1.7, 1, 0.9999])
@pytest.mark.parametrize("noise", [0.5, 1e-3])
@pytest.mark.parametrize(
    ("outputs", "n", "dtype"), [(1, 4, complex), (3, 70, complex), (1, 70, float), (5, 2, float)]
)
def test_one_update_matches_the_information_form(gamma, noise, outputs, n, dtype):
    root = normal(0, n, n, dtype=dtype) / n
    arguments = (
        normal(1, n, dtype=dtype),
        root @ root.conj().T + np.eye(n),
        normal(2, outputs, n, dtype=dtype),
        normal(3, outputs, dtype=dtype),
    )
    noise = noise if gamma >= 1 else 100 * noise
    copies = [a.copy() for a in arguments]
    for got, expected in zip(
        cv.filter_update(*arguments, noise, gamma),
        textbook_update(*arguments, noise, gamma),
        strict=True,
    ):
        assert_allclose(got, expected, atol=1e-8)
    assert all(map(np.array_equal, arguments, copies, strict=True))


def test_the_covariance_does_not_cancel():
    assert_allclose(cv.filter_update(0, 1e8, 1, 1, noise=1e-9)[1], 1e-9)
    fit = cv.train(cv.MLP((1, 1)), [0], [1], cv.EKF(p0=1e8, noise=1e-9), max_iter=1)
    assert_allclose(fit.P, np.diag([1e-9, 1e8]))


def test_the_covariance_does_not_drift():
    x = normal(0, 10**5, 3) * [1, 1e-3, 1e3]
    fit = cv.train(cv.MLP((3, 1)), x, x.sum(axis=1), cv.EKF(p0=1e3, noise=1e-3), max_iter=1)
    design = np.column_stack([np.ones(len(x)), x])
    assert_array_equal(fit.P, fit.P.conj().T)
    assert np.linalg.eigvalsh(fit.P)[0] > 0
    assert_allclose(fit.P, inv(np.eye(4) / 1e3 + design.conj().T @ design / 1e-3), rtol=1e-3)


def test_a_filter_that_does_not_exist_gives_the_bound():
    with pytest.raises(ValueError, match=r"gamma > 0\.7071"):
        cv.filter_update(0, 1, 1, 1, noise=1, gamma=0.5)
    net, method = cv.MLP((1, 1)), cv.HInfinity(p0=1, noise=1, gamma=0.5)
    for form in ("block", "epoch"):
        with pytest.raises(ValueError, match=r"gamma > 0\.7071"):
            cv.train(net, [0], [1], replace(method, relinearize=form))
    assert set(cv.train_many(net, [0], [1], method).status) == {cv.Status.NO_FILTER}


@pytest.mark.parametrize("form", ["block", "epoch"])
@pytest.mark.parametrize("block", [1, 7, 100])
def test_the_ekf_on_a_linear_model_is_ridge_regression(form, block):
    x, y = normal(0, 75, 3), normal(1, 75, 2)
    design = np.column_stack([np.ones(75), x])
    P = inv(design.conj().T @ design / 0.5 + np.eye(4) / 2)
    method = cv.EKF(p0=2, noise=0.5, block=block, relinearize=form)
    fit = cv.train(cv.MLP((3, 2)), x, y, method, np.zeros(8), max_iter=1)
    assert_allclose(fit.w, (P @ design.conj().T @ y / 0.5).T.ravel())
    assert_allclose(fit.P, np.kron(np.eye(2), P), atol=1e-12)


def worst_energy_ratio(gamma, H):
    """The largest gain from (weight error, noise) to the filtered errors, with P0 = R = 1."""
    columns = []
    for disturbance in np.eye(sum(H.shape)):
        truth, noise = np.split(disturbance, [H.shape[1]])
        w, P, errors = np.zeros_like(truth), np.eye(len(truth)), []
        for h, v in zip(H, noise, strict=True):
            w, P = cv.filter_update(w, P, h, h @ (truth - w) + v, gamma=gamma)
            errors.append(h @ (truth - w))
        columns.append(errors)
    return np.linalg.norm(columns, 2)


def test_h_infinity_keeps_the_bound_that_kalman_breaks():
    H = 1 + 0.1 * normal(0, 30, 2)
    assert worst_energy_ratio(1.1, H) < 1.1 < worst_energy_ratio(math.inf, H)
    assert worst_energy_ratio(1, H) <= 1 + 1e-12


def test_gamma_one_is_normalised_lms():
    x, y, w = normal(0, 20, 2), normal(1, 20), np.zeros(3)
    for h, measured in zip(np.column_stack([np.ones(20), x]), y, strict=True):
        w = w + 0.3 * h.conj() * (measured - h @ w) / (1 + 0.3 * np.vdot(h, h))
    fit = cv.train(
        cv.MLP((2, 1)), x, y, cv.HInfinity(p0=0.3, noise=1, gamma=1), np.zeros(3), max_iter=1
    )
    assert_allclose(fit.w, w)
    assert_allclose(fit.P, 0.3 * np.eye(3))


@pytest.mark.parametrize("form", ["block", "epoch"])
@pytest.mark.parametrize("gamma", [math.inf, 1.3])
@pytest.mark.parametrize(
    ("block", "drift", "samples"), [(1, 0, 5), (1, 0, 40), (3, 0, 10), (2, 0.01, 7)]
)
@pytest.mark.parametrize("net", NETWORKS, ids=repr)
def test_training_is_the_textbook_recursion(net, form, gamma, block, drift, samples):
    x, y = teacher_data(net, samples)
    out, back, share = (np.array, np.array, 1) if net.holomorphic else (to_r, from_r, 0.5)
    w = out(net.init(1, 0.5))
    P = prior = share * 0.2 * np.eye(len(w))
    for _ in range(2):
        frozen, P = w, prior if form == "epoch" else P
        for first in range(0, samples, block):
            at, rows = frozen if form == "epoch" else w, slice(first, first + block)
            H = np.array(net.jacobian(back(at), x[rows]))
            H = (
                H.reshape(-1, len(w))
                if net.holomorphic
                else jacobian_to_r(*H.reshape(2, -1, net.n_weights))
            )
            innovation = out((y[rows] - net.predict(back(at), x[rows])).ravel()) - H @ (w - at)
            w, P = textbook_update(
                w, P + share * drift * np.eye(len(w)), H, innovation, share * 0.7, gamma
            )
    method = cv.HInfinity(0.2, 0.7, drift, block, form, gamma=gamma)
    fit = cv.train(net, x, y, method, net.init(1, 0.5), max_iter=2)
    assert_allclose(fit.w, back(w), atol=1e-9)
    assert_allclose(fit.P, P, atol=1e-9)


@pytest.mark.parametrize("net", NETWORKS, ids=repr)
def test_a_filter_goes_on_from_its_result(net):
    x, y = teacher_data(net)
    first = cv.train(net, x[:5], y[:5], cv.EKF(), max_iter=1)
    second = cv.train(net, x[5:], y[5:], cv.EKF(p0=first.P), first.w, max_iter=1)
    assert_allclose(second.w, cv.train(net, x, y, cv.EKF(), max_iter=1).w)


@pytest.mark.parametrize("form", ["block", "epoch"])
@pytest.mark.parametrize("decay", [0, 0.1])
@pytest.mark.parametrize("inputs", [2, 150])
def test_the_covariance_counts_each_sample_once(form, decay, inputs):
    x, y = normal(0, 200, inputs, dtype=float), normal(1, 200, dtype=float)
    net, design = cv.MLP((inputs, 1), dtype=float), np.column_stack([np.ones(200), x])
    information = (design.T @ design + 200 * decay * np.eye(inputs + 1)) / 0.09
    method = cv.EKF(noise=0.09, relinearize=form)
    fit = cv.train(net, x, y, method, weight_decay=decay)
    assert fit.success and fit.iterations > 5
    assert_allclose(fit.P, inv(np.eye(inputs + 1) + information), atol=1e-12)
    if form == "block":
        textbook = cv.train(net, x, y, replace(method, count_once=False), weight_decay=decay)
        assert_array_equal(textbook.w, fit.w)
        assert_allclose(
            textbook.P, inv(np.eye(inputs + 1) + fit.iterations * information), atol=1e-12
        )


@pytest.mark.parametrize("net", NETWORKS, ids=repr)
def test_a_networks_covariance_is_taken_at_the_final_weights(net):
    x, y = teacher_data(net)
    fit = pickle.loads(pickle.dumps(cv.train(net, x, y, cv.EKF(2, lambda s: 0.5), max_iter=3)))
    H, share = np.array(net.jacobian(fit.w, x)), 1 if net.holomorphic else 0.5
    H = (
        H.reshape(-1, net.n_weights)
        if net.holomorphic
        else jacobian_to_r(*H.reshape(2, -1, net.n_weights))
    )
    assert_allclose(fit.P, share * inv(np.eye(H.shape[1]) / 2 + H.conj().T @ H / 0.5), atol=1e-10)


@pytest.mark.parametrize("method", [cv.EKF(), cv.HInfinity()], ids=repr)
def test_one_pass_is_a_success_unless_it_misses_a_target(method):
    problem = (NETWORKS[0], *teacher_data(NETWORKS[0]), method)
    assert cv.train(*problem, max_iter=1).status is cv.Status.FINISHED
    assert cv.train_many(*problem, max_iter=1).success.all()
    assert not cv.train(*problem, max_iter=1, target=0).success
    assert not cv.train(*problem, max_iter=2).success


@pytest.mark.parametrize("gamma", [math.inf, 1.7])
@pytest.mark.parametrize("R", [[[1, 0.5], [0.5, 1]], [[2, 0.5j], [-0.5j, 1]]])
def test_correlated_noise(gamma, R):
    w, P, H, e = normal(0, 3), np.diag([1.0, 2, 3]), normal(1, 2, 3), normal(2, 2)
    new_w, new_P = cv.filter_update(w, P, H, e, R, gamma)
    assert_allclose(new_w, w + P @ H.conj().T @ inv(R + H @ P @ H.conj().T) @ e)
    assert_allclose(new_P, inv(inv(P) + (1 - gamma**-2) * H.conj().T @ inv(R) @ H))


def test_a_singular_covariance_is_allowed():
    assert_allclose(
        cv.filter_update([0, 0, 0], np.outer([1, 1, 0], [1, 1, 0]), [1, 0, 0], 2)[0], [1, 1, 0]
    )


@pytest.mark.parametrize("epochs", [1, 2])
@pytest.mark.parametrize("form", ["block", "epoch"])
def test_a_filter_holds_one_copy_of_its_covariance(form, epochs):
    n, method = 1_500, cv.EKF(noise=1e-3, block=20, relinearize=form)
    x = normal(0, 40, n - 1, dtype=float)
    cv.train(cv.MLP((99, 1), dtype=float), x[:, :99], x[:, 0], method, max_iter=1)
    tracemalloc.start()
    P = cv.train(cv.MLP((n - 1, 1), dtype=float), x, x[:, 0], method, max_iter=epochs).P
    _, training = tracemalloc.get_traced_memory()
    cv.filter_update(np.zeros(n), P, np.ones(n), 1)
    _, updating = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert training < 1.3 * P.nbytes and updating < 2.3 * P.nbytes


def test_a_noise_rule_sets_each_variance():
    x, y = normal(0, 6, 1, dtype=float), normal(1, 6, 2, dtype=float)
    net, w = cv.MLP((1, 2), dtype=float), np.array([1.0, 2, 3, 4])
    method = cv.EKF(noise=lambda s: s.loss + s.prediction**2, relinearize="epoch")
    H, z = net.jacobian(w, x).reshape(12, 4), net.predict(w, x).ravel()
    R = np.diag(net.loss(w, x, y) + z**2)
    assert_allclose(
        cv.train(net, x, y, method, w, max_iter=1).w, w + H.T @ inv(R + H @ H.T) @ (y.ravel() - z)
    )
    with pytest.raises(ValueError, match="noise rule"):
        cv.train(net, x, y, cv.EKF(noise=lambda s: -1))


def test_a_noise_rule_sees_the_previous_loss():
    seen = {}

    def rule(state):
        seen[state.epoch] = state.previous_loss.item()
        return 1.0

    fit = cv.train(xor_network(), *cv.datasets.xor(), cv.EKF(noise=rule), max_iter=4)
    assert list(seen.values()) == list(fit.history[[0, 0, 1, 2]])


@pytest.mark.parametrize("form", ["block", "epoch"])
def test_memory_does_not_grow_with_samples_times_weights(form):
    net, x = cv.MLP((30, 5, 1)), normal(0, 20_000, 30)
    method = cv.EKF(block=32, relinearize=form)
    cv.train(net, x[:64], x[:64, 0], method, max_iter=1)
    tracemalloc.start()
    cv.train(net, x, x[:, 0], method, max_iter=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 0.6 * 16 * len(x) * net.n_weights


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"P": [[1, 1], [0, 1]]}, "Hermitian"),
        ({"P": [[1, 3], [3, 1]], "H": [1, -1]}, "positive definite"),
        ({"P": [[1, 2], [2, 1]], "H": [1, 0]}, "positive definite"),
        ({"w": [0] * 3, "P": 1.6 * np.eye(3) - 0.6, "H": [1, -1, 0]}, "positive definite"),
        ({"H": np.eye(2), "innovation": [1, 1], "noise": [[1, 2], [2, 1]]}, "noise must be"),
        ({"H": np.eye(2), "innovation": [1, 1], "noise": [[1, 1], [1, 1]]}, "noise must be"),
        ({"P": np.eye(3)}, "P must have shape"),
        ({"H": np.ones((2, 1))}, "H must have shape"),
        ({"innovation": [1, 2]}, "innovation has 2"),
        ({"noise": 0}, "noise"),
        ({"gamma": -1}, "gamma"),
        ({"w": np.ones(10**6)}, "LBFGS"),
    ],
)
def test_bad_updates_are_named(change, message):
    with pytest.raises(ValueError, match=message):
        cv.filter_update(**{"w": [0, 0], "P": np.eye(2), "H": [1, 1], "innovation": 1} | change)
