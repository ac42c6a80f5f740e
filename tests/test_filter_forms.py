"""Forgetting, decoupling and the information form, against their textbook statements."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from common import NETWORKS, normal, teacher_data
from numpy.linalg import inv
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

import cvbook as cv
from cvbook.kernels.forms import Information
from cvbook.wirtinger import from_r, jacobian_to_r, to_r


@pytest.mark.parametrize("form", ["block", "epoch"])
@pytest.mark.parametrize("block", [1, 4])
@pytest.mark.parametrize("p0", [2.0, np.array([1.0, 2, 3]), np.eye(3) + 0.5])
@pytest.mark.parametrize("dtype", [float, complex])
def test_forgetting_is_weighted_ridge_regression(form, block, p0, dtype):
    x, y, w0 = normal(0, 60, 2, dtype=dtype), normal(1, 60, dtype=dtype), np.array([1.0, 2, 3])
    design, prior = (
        np.column_stack([np.ones(60), x]),
        inv(p0 if np.ndim(p0) == 2 else p0 * np.eye(3)),
    )
    weighted = design.conj().T * 0.9 ** (np.arange(60)[::-1] // block * block) / 0.5
    P = inv(weighted @ design + prior)
    method = cv.EKF(p0, 0.5, block=block, relinearize=form, forgetting=0.9)
    fit = cv.train(cv.MLP((2, 1), dtype=dtype), x, y, method, w0, max_iter=1)
    assert_allclose(fit.w, P @ (weighted @ y + prior @ w0))
    assert_allclose(fit.P, P, atol=1e-12)


@pytest.mark.parametrize("decoupled", [False, True])
@pytest.mark.parametrize("block", [1, 250])
def test_forgetting_does_not_wind_up_where_the_data_say_nothing(decoupled, block):
    x = normal(0, 500, 2) * [1, 0]
    y = x[:, 0] * np.repeat([1, -1], 250)
    method = cv.EKF(3.0, 1e-3, block=block, forgetting=0.9, decoupled=decoupled)
    fit = cv.train(cv.MLP((2, 1)), x, y, method, [0, 0, 7], max_iter=1)
    assert_allclose(fit.w, [0, -1, 7], atol=1e-3)
    assert_allclose(fit.standard_errors[2] ** 2, 3, 1e-6)


def test_a_stream_goes_on_with_its_first_prior_in_either_form():
    net, x, y = cv.MLP((2, 1), dtype=float), normal(0, 40, 2).real, normal(1, 40).real
    settings = {"block": 5, "forgetting": 0.9, "prior": (net.init(), 2.0)}
    whole = cv.train(net, x, y, cv.EKF(2.0, block=5, forgetting=0.9), max_iter=1)
    for p0 in (2.0, Information(np.eye(3) / 2)):
        first = cv.train(net, x[:20], y[:20], cv.EKF(p0, **settings), max_iter=1)
        second = cv.train(net, x[20:], y[20:], cv.EKF(first.P, **settings), first.w, max_iter=1)
        assert_allclose(second.w, whole.w)
    assert_allclose(second.P.upper, np.triu(inv(whole.P)))


@pytest.mark.parametrize("gamma", [np.inf, 1.5])
@pytest.mark.parametrize("block", [1, 4])
@pytest.mark.parametrize("net", [*NETWORKS, cv.MLP((70, 2, 1))], ids=repr)
def test_the_decoupled_filter_is_the_textbook_recursion(net, block, gamma):
    x, y = teacher_data(net)
    out, back, share = (np.array, np.array, 1) if net.holomorphic else (to_r, from_r, 0.5)
    kept = block_diag(*[np.ones((size, size)) for units, size in net.shapes for _ in range(units)])
    kept = kept if net.holomorphic else np.tile(kept, (2, 2))
    w, P, c = out(net.init(1, 0.1)), share * 0.2 * np.eye(len(kept)), 1 - gamma**-2
    for rows in np.split(np.arange(12), 12 // block):
        H = np.array(net.jacobian(back(w), x[rows]))
        pair = H.reshape(2, -1, net.n_weights) if not net.holomorphic else None
        H = H.reshape(-1, len(w)) if pair is None else jacobian_to_r(*pair)
        P = P + share * 0.01 * np.eye(len(w))
        U, R = P @ H.conj().T, share * 0.7 * np.eye(len(H))
        w = w + U @ inv(R + H @ U) @ out((y[rows] - net.predict(back(w), x[rows])).ravel())
        P = kept * (P - U @ inv(R / c + H @ U) @ U.conj().T)

    def run(p0, w0, rows):
        method = cv.HInfinity(p0, 0.7, 0.01, block, gamma=gamma, decoupled=True)
        return pickle.loads(pickle.dumps(cv.train(net, x[rows], y[rows], method, w0, max_iter=1)))

    first = run(0.2, net.init(1, 0.1), slice(4))
    for p0 in (first.P, np.asarray(first.P)):
        fit = run(p0, first.w, slice(4, None))
        assert_allclose(fit.w, back(w), atol=1e-10)
        assert_allclose(fit.P, P, atol=1e-10)
    assert len(list(fit.P)) == sum(units for units, _ in net.shapes)


LARGE = """
import resource, sys, numpy as np, cvbook as cv
net = cv.MLP((99,) + (100,) * 10 + (1,), hidden=cv.{hidden}())
x = np.random.default_rng(0).normal(size=(8, 99))
fit = cv.train(net, x, x[:, 0], cv.{method}, net.init(0, 0.1), max_iter=2, progress=False)
assert net.n_weights > 100_000 and fit.loss < fit.history[0]
assert fit.P is None or np.isfinite(fit.standard_errors).all()
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(peak if sys.platform == "darwin" else 1024 * peak)
"""


@pytest.mark.parametrize("hidden", ["Tanh", "SplitTanh"])
@pytest.mark.parametrize("method", ["EKF(0.01, block=4, decoupled=True)", "NewtonCG()"])
def test_a_hundred_thousand_weights_take_under_a_gigabyte(method, hidden):
    code = LARGE.format(method=method, hidden=hidden)
    if sys.platform == "win32":  # it has no getrusage, so only the training is tested
        code = code.replace("resource, ", "").partition("peak")[0] + "print(0)"
    assert int(subprocess.check_output([sys.executable, "-c", code])) < 1e9


@pytest.mark.parametrize(
    "settings",
    [
        {"forgetting": 0},
        {"forgetting": 1.1},
        {"decoupled": "yes"},
        {"p0": [1, 2]},
        {"p0": [1, 2, -1]},
        {"prior": 1.0},
        {"prior": ([0, 0], 1.0)},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises((TypeError, ValueError), match=next(iter(settings))):
        cv.train(cv.MLP((2, 1)), np.eye(2), [0, 1], cv.EKF(**settings))
