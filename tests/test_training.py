import subprocess
import sys
from dataclasses import replace

import joblib
import numpy as np
import pytest
from common import METHODS, NETWORKS, normal, teacher_data, xor_network
from numpy.testing import assert_allclose, assert_array_equal

import cvbook as cv

every_method = pytest.mark.parametrize("method", METHODS, ids=repr)
every_network = pytest.mark.parametrize("net", NETWORKS, ids=repr)
NET = NETWORKS[0]
X, Y = teacher_data(NET)


@every_method
@every_network
def test_every_method_trains_every_network(method, net):
    x, y = teacher_data(net)
    w0 = net.init(1, 0.5)
    fit = cv.train(net, x, y, method, w0, target=0.02 * net.loss(w0, x, y))
    assert fit.success and fit.status is cv.Status.TARGET
    assert_allclose(fit.loss, net.loss(fit.w, x, y))
    assert len(fit.history) == fit.iterations + 1 and fit.history[-1] == fit.loss
    assert_array_equal(w0, net.init(1, 0.5))


@every_method
def test_weight_decay_on_a_linear_model_is_ridge_regression(method):
    design = np.column_stack([np.ones(12), X])
    ridge = np.linalg.solve(
        design.conj().T @ design + 12 * 0.5 * np.eye(3), design.conj().T @ Y[:, 0]
    )
    fit = cv.train(cv.MLP((2, 1)), X, Y, replace(method, tol=1e-9), weight_decay=0.5, max_iter=1000)
    # A filter that forgets weighs the last measurement, the decay, more than the rest.
    forgets = isinstance(method, cv.HInfinity) or getattr(method, "process_noise", 0)
    forgets = forgets or getattr(method, "forgetting", 1) < 1 or getattr(method, "decoupled", False)
    assert_allclose(fit.w, ridge, atol=0.1 if forgets else 1e-3)


@pytest.mark.parametrize("method", [cv.BFGS(), cv.BFGS.published()], ids=repr)
def test_bfgs_takes_problem_one_below_1e_18(method):
    fits = cv.train_many(
        cv.MLP((5, 35, 3)),
        *cv.datasets.problem1(),
        method,
        cv.MLP((5, 35, 3)).init(starts=3),
        target=1e-18,
    )
    assert fits.success.sum() >= 2


@every_method
@every_network
def test_each_start_matches_its_own_run(method, net):
    x, y = teacher_data(net)
    starts = net.init(1, 0.5, starts=40 if method.stacked else 3)
    limits = {"max_iter": 6, "record": True, "target": 0.3 * np.median(net.loss(starts, x, y))}
    fits = cv.train_many(net, x, y, method, starts, **limits)
    for i in range(0, len(starts), 2):
        fit = cv.train(net, x, y, method, starts[i], **limits)
        assert (fit.iterations, fit.status) == (fits[i].iterations, fits[i].status)
        for name in ("w", "history", "path", "evaluations") + ("P",) * (fit.P is not None):
            assert_allclose(getattr(fits[i], name), getattr(fit, name), 1e-7, 1e-10)


@every_method
def test_a_failed_start_spoils_no_other(method):
    starts = NET.init(1, 0.5, starts=33)
    clean = cv.train_many(NET, X, Y, method, starts, max_iter=3)
    starts[1] = 1e200
    fits = cv.train_many(NET, X, Y, method, starts, max_iter=3)
    assert fits.status[1] is cv.Status.BAD_START
    assert_allclose(np.delete(fits.w, 1, 0), np.delete(clean.w, 1, 0))


def many_xor(method, n_jobs):
    starts = xor_network().init(0, 0.1, starts=16_000 if method.stacked else 3)
    return cv.train_many(
        xor_network(), *cv.datasets.xor(), method, starts, max_iter=5, n_jobs=n_jobs
    ).w


@pytest.mark.parametrize("method", [cv.BFGS(), cv.HInfinity(noise=lambda s: s.loss)])
def test_workers_do_not_change_the_result(method):
    from distributed import Client

    alone = many_xor(method, 1)
    assert_array_equal(many_xor(method, 2), alone)
    with Client(
        n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"
    ) as client:
        with joblib.parallel_config("dask"):
            assert_array_equal(many_xor(method, -1), alone)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0


@pytest.mark.parametrize("backend", ["loky", "multiprocessing", "threading"])
def test_joblibs_conventions(backend, monkeypatch):
    alone, used = many_xor(cv.BFGS(), 1), []
    call = joblib.Parallel.__call__
    monkeypatch.setattr(
        joblib.Parallel, "__call__", lambda self, jobs: used.append(self.n_jobs) or call(self, jobs)
    )
    with joblib.parallel_config(backend, n_jobs=2):
        assert_array_equal(many_xor(cv.BFGS(), None), alone)
        assert_array_equal(many_xor(cv.BFGS(), -2), alone)
    assert used == [2, -2]
    with pytest.raises(ValueError, match="n_jobs"):
        many_xor(cv.BFGS(), 0)


def test_a_random_start_that_diverges_is_drawn_again():
    class Cliff(cv.Linear):
        def value(self, h):
            return np.where(h.real > 0, np.nan, h)

    net = cv.MLP((1, 2, 1), hidden=Cliff())
    bad = [seed for seed in range(10) if np.isnan(net.loss(net.init(seed), [0], [0]))]
    assert bad and all(
        np.isfinite(cv.train(net, [0], [0], seed=seed, max_iter=0).loss) for seed in bad
    )


@every_method
@pytest.mark.parametrize("train", [cv.train, cv.train_many])
def test_an_interrupt_keeps_the_best_weights(method, train):
    calls = []

    class Interrupts(cv.Tanh):
        def value(self, h):
            calls.append(None)
            if len(calls) == 40:
                raise KeyboardInterrupt
            return super().value(h)

    net = cv.MLP((2, 3, 1), hidden=Interrupts())
    with pytest.warns(UserWarning, match="interrupted"):
        fit = train(net, X, Y, method, target=0)
    fit = fit if train is cv.train else fit[0]
    assert fit.status is cv.Status.INTERRUPTED and not fit.success
    assert fit.loss == fit.history.min() < fit.history[0]
    assert_allclose(net.loss(fit.w, X, Y), fit.loss)


def test_divergence_keeps_the_best_weights():
    fit = cv.train(cv.MLP((2, 1)), X, Y, cv.Momentum(rate=100))
    assert fit.status is cv.Status.DIVERGED
    assert_allclose(cv.MLP((2, 1)).loss(fit.w, X, Y), fit.history[0])


@every_method
def test_a_callback_can_stop_the_run_but_not_change_it(method):
    def callback(state):
        state.w[:] = 0
        return state.iteration == 2

    fit = cv.train(NET, X, Y, method, callback=callback)
    assert fit.status is cv.Status.STOPPED
    assert_array_equal(fit.w, cv.train(NET, X, Y, method, max_iter=2).w)


@pytest.mark.parametrize(
    "method", [cv.BFGS(), cv.EKF(), cv.HInfinity(relinearize="epoch")], ids=repr
)
def test_a_million_weights_are_refused(method):
    with pytest.raises(ValueError, match=r"limit is 20,000.*LBFGS"):
        cv.train(cv.MLP((1000, 1000, 1)), normal(0, 2, 1000), [0, 1], method)


def test_the_progress_bar_shows_on_long_runs_only(monkeypatch, capsys):
    monkeypatch.delenv("CVBOOK_PROGRESS", raising=False)
    cv.train(NET, X, Y, max_iter=3)
    capsys.readouterr()
    cv.train(NET, X, Y, max_iter=3)
    assert not capsys.readouterr().err
    monkeypatch.setattr("cvbook.optimize.runtime.PATIENCE_SECONDS", 0)
    cv.train(NET, X, Y, max_iter=3)
    assert "/3" in capsys.readouterr().err
    monkeypatch.setenv("CVBOOK_PROGRESS", "0")
    cv.train(NET, X, Y, max_iter=3)
    assert not capsys.readouterr().err


def test_the_library_imports_none_of_the_books_tools():
    code = "import sys, cvbook; print({'matplotlib', 'sklearn', 'IPython'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
