"""Inputs on which an optimiser is tempted to stop early and call it a success."""

import math
import tracemalloc

import numpy as np
import pytest
import scipy.optimize
from common import SEARCHES, xor_network
from mgh import PROBLEMS
from numpy.testing import assert_allclose
from scipy.optimize import rosen, rosen_der

import cvbook as cv

SOLVERS = [cv.LevenbergMarquardt(), cv.BFGS(), cv.LBFGS()]
FIXED_RATE = [cv.Momentum(), cv.Adam(0.05)]
every_solver = pytest.mark.parametrize("method", SOLVERS, ids=repr)
quasi_newton = pytest.mark.parametrize("method", SOLVERS[1:], ids=repr)
every_search = pytest.mark.parametrize("method", SEARCHES, ids=repr)


def solved(residual, start, method, jacobian=None):
    fit = cv.least_squares(residual, start, jacobian, method)
    assert fit.success, fit.status
    return fit


def scipy_loss(residual, start, scale):
    """SciPy's least loss, when it is told each unknown's offset and scale."""
    fit = scipy.optimize.least_squares(
        lambda u: np.asarray(residual(start + scale * u)).view(float),
        np.zeros(len(start)),
        "3-point",
    )
    return 2 * fit.cost


@every_solver
@pytest.mark.parametrize(("centre", "width"), [(2.4e9, 1e3), (1.7e9, 60), (5e-7, 1e-13)])
def test_a_narrow_peak_far_from_zero(method, centre, width):
    t = centre + width * np.linspace(-5, 5, 201)

    def peak(p):
        return p[0] * np.exp(-(((t - p[1]) / p[2]) ** 2) / 2)

    y = peak([1, centre, width])
    assert (
        solved(lambda p: peak(p) - y, [0.8, centre + width / 2, 1.3 * width], method).loss < 1e-15
    )


@every_solver
@pytest.mark.parametrize("Q", [1e5, 1e6, 1e7])
def test_a_sharp_notch(method, Q):
    f = 5e9 * (1 + np.linspace(-5, 5, 201) / Q)

    def notch(p):
        return 1 - p[0] / (1 + 2j * p[1] * (f / p[2] - 1))

    y = notch([0.8, Q, 5e9]) + 0.01 * np.random.default_rng(0).normal(size=402).view(complex)
    fit = solved(lambda p: notch(p) - y, [0.6, 0.7 * Q, 5e9 * (1 + 0.3 / Q)], method)
    best = scipy_loss(lambda p: notch(p) - y, np.array([0.8, Q, 5e9]), np.array([1, Q, 5e12 / Q]))
    assert fit.loss < best * (1 + 1e-6) and fit.iterations < 60


@every_solver
def test_a_measured_resonator(method):
    from skrf.data import ring_slot_meas as ring

    def residual(p):
        background = complex(p[0], p[1]) * np.exp(-2j * np.pi * (ring.f - 9e10) * p[5])
        return background * (1 - p[2] / (1 + 2j * p[3] * (ring.f / p[4] - 1))) - ring.s[:, 0, 0]

    start = np.array([-1, 0, 1, 4, 8.5e10, 0])
    best = scipy_loss(residual, start, np.array([1, 1, 1, 1, 1e10, 1e-12]))
    assert solved(residual, start, method).loss < best * (1 + 1e-6)


@every_solver
@pytest.mark.parametrize("goal", [1e12, 1e20, 1e-12, -1e-30])
@pytest.mark.parametrize("start", [0.0, 1.0])
def test_a_goal_of_any_size(method, goal, start):
    assert_allclose(solved(lambda p: p - goal, start, method).w, goal)


@every_solver
def test_tiny_unknowns_that_start_at_zero(method):
    omega = 2 * np.pi * np.linspace(1e8, 2e9, 40)
    delay = solved(lambda p: np.exp(-1j * omega * p) - np.exp(-1e-10j * omega), 0.0, method)
    assert_allclose(delay.w, 1e-10)
    capacitor = solved(lambda p: 1 / (1 + 50j * omega * p) - 1 / (1 + 50e-12j * omega), 0.0, method)
    assert_allclose(capacitor.w, 1e-12)


@every_solver
def test_a_resistor_beside_a_capacitor(method):
    omega = np.geomspace(10, 1e5, 40)

    def impedance(p):
        return p[0] / (1 + 1j * omega * p[0] * p[1])

    fit = solved(lambda p: impedance(p) - impedance([1e9, 1e-12]), [3e8, 5e-12], method)
    assert_allclose(fit.w, [1e9, 1e-12])


@every_search
def test_mixed_sizes(method):
    fit = cv.minimize(lambda x: (x[0] / 1e-9 - 2) ** 2 + (x[1] - 3) ** 2, [1e-9, 1], method=method)
    assert fit.success
    assert_allclose(fit.w, [2e-9, 3])


@quasi_newton
@pytest.mark.parametrize("start", [0, 1])
def test_many_unknowns_of_mixed_sizes(method, start):
    units = 10 ** np.random.default_rng(0).uniform(-12, 12, 500)
    fit = cv.minimize(
        lambda x: np.sum(np.cosh(x / units - 2)),
        start * units,
        lambda x: np.sinh(x / units - 2) / units,
        method,
    )
    assert fit.success and fit.iterations < 200
    assert_allclose(fit.w, 2 * units, 1e-5)


@every_solver
@pytest.mark.parametrize("exact", [False, True])
def test_a_parabola_through_the_years(method, exact):
    years = np.arange(1990.0, 2025)
    design, y = np.vander(years, 3), 0.02 * (years - 2005) ** 2 + 3
    jacobian = (lambda p: design) if exact else None
    assert solved(lambda p: design @ p - y, np.zeros(3), method, jacobian).loss < 1e-15


@every_solver
def test_meyers_problem(method):
    residual, start, least = PROBLEMS["Meyer"]
    assert_allclose(solved(residual, start, method).loss, least, 1e-6)


@every_solver
def test_a_huge_starting_loss(method):
    t = np.linspace(0, 50, 50)
    fit = solved(lambda p: p[0] * np.exp(p[1] * t) - 2 * np.exp(0.06 * t), [1, 1], method)
    assert_allclose(fit.w, [2, 0.06])


@every_search
@pytest.mark.parametrize("gradient", [None, rosen_der])
@pytest.mark.parametrize("constant", [1e9, -1e9])
def test_a_large_constant(method, gradient, constant):
    fit = cv.minimize(lambda x: rosen(x) + constant, [-1.2, 1], gradient, method)
    assert fit.success
    assert_allclose(fit.w, 1, atol=1e-3)


@every_solver
@pytest.mark.parametrize("blur", [np.float32, lambda y: (y + 1e9) - 1e9], ids=["single", "hidden"])
def test_a_function_with_coarse_rounding(method, blur):
    t = np.linspace(0, 3, 30)
    y = 2 * np.exp(-t) + 0.05 * np.random.default_rng(0).normal(size=30)
    fit = solved(lambda p: blur(p[0] * np.exp(-p[1] * t)) - y, [1, 0.3], method)
    best = scipy_loss(lambda p: p[0] * np.exp(-p[1] * t) - y, np.ones(2), 1)
    assert_allclose(fit.loss, best, 1e-4)


STATIONARY = {
    "maximum": (lambda x: np.sum((x**2 - 1) ** 2), 2),
    "saddle between the axes": (lambda x: (x[0] * x[1] - 1) ** 2, 2),
    "saddle of third order": (lambda x: (x[0] * x[1] * x[2] - 1) ** 2, 3),
    "inflection": (lambda x: (x[0] ** 3 + 1) ** 2, 1),
    "saddle among many": (lambda x: (x[0] * x[1] - 1) ** 2 + x[2:] @ x[2:], 80),
}


@every_search
@pytest.mark.parametrize("name", STATIONARY)
def test_a_search_leaves_a_stationary_point(method, name):
    f, n = STATIONARY[name]
    fit = cv.minimize(f, np.zeros(n), method=method)
    assert fit.success and fit.loss < 1e-20


@pytest.mark.parametrize("method", [cv.BFGS.published(), *FIXED_RATE], ids=repr)
def test_a_method_that_cannot_leave_a_maximum_says_so(method):
    fit = cv.minimize(lambda x: 1 + np.cos(x), 0.0, lambda x: -np.sin(x), method)
    assert fit.status is cv.Status.SADDLE and fit.w == 0


@every_solver
def test_a_network_leaves_the_saddle_at_zero(method):
    x = np.linspace(-1, 1, 9)
    fit = cv.train(cv.MLP((1, 1, 1), dtype=float), x, np.tanh(2 * x), method, np.zeros(4))
    assert fit.success and fit.loss < 1e-20


@pytest.mark.parametrize(
    "net", [xor_network(), cv.MLP((2, 4, 1), output=cv.Sigmoid(), dtype=float)]
)
def test_a_filter_does_not_succeed_at_chance(net):
    fits = cv.train_many(
        net, *cv.datasets.xor(), cv.EKF(), np.array([net.init(k) for k in range(40)])
    )
    assert fits.loss[fits.success].max(initial=0) < 0.01
    assert np.median(fits.loss) < 0.01


@every_search
def test_a_plateau_is_named(method):
    fit = cv.minimize(lambda x: 1 - np.exp(-((x - 1234.5) ** 2)), 0.0, method=method)
    assert fit.status is cv.Status.PLATEAU


KINKS = {
    "modulus": (lambda z: abs(z - (1 + 2j)), 0j, 0),
    "sum": (lambda x: 1 + abs(x - [1, 2, 3]).sum(), np.zeros(3), 1),
    "crease": (lambda x: 10 * abs(x[0] - x[1]) + (x[0] + x[1] - 2) ** 2, [5, 5], 0),
    "largest": (lambda x: abs(x - 1).max(), [3, 3, 3], 0),
    "bent crease": (lambda x: abs(1 - x[0]) + 100 * abs(x[1] - x[0] ** 2), [-1, 1], 0),
    "hinge": (lambda x: max(0, 1 - x) ** 2, -3, 0),
}


@every_search
@pytest.mark.parametrize("name", KINKS)
def test_a_kink_is_a_minimum_or_is_named(method, name):
    f, start, least = KINKS[name]
    fit = cv.minimize(f, start, method=method, max_iter=2000)
    if fit.success or name != "bent crease":
        assert fit.success and fit.loss < least + 1e-7
    else:
        assert fit.status in (cv.Status.KINK, cv.Status.MAX_ITER)


@every_search
def test_the_edge_of_the_domain_is_no_minimum(method):
    fit = cv.minimize(lambda x: x[0] + x[1] ** 2 if x[0] > 1 else np.nan, [2, 1], method=method)
    assert fit.status is cv.Status.DIVERGED


@every_solver
def test_unknowns_that_the_data_do_not_fix_stay_where_they_are(method):
    fit = solved(lambda p: p[0] + p[1] - np.array([1, 2, 4]), [1, 0.5, 7], method)
    assert_allclose([fit.w[0] + fit.w[1], fit.w[2]], [7 / 3, 7])
    assert abs(fit.w).max() < 10


@every_solver
@pytest.mark.parametrize("exact", [False, True])
def test_a_reused_buffer(method, exact):
    out, rows = np.empty(2), np.eye(2)

    def jacobian(p):
        return np.multiply(np.eye(2), np.exp(p), out=rows)

    fit = solved(
        lambda p: np.subtract(np.exp(p), [2, 3], out=out),
        [0, 0],
        method,
        jacobian if exact else None,
    )
    assert_allclose(fit.w, np.log([2, 3]))


@pytest.mark.parametrize("method", [*SOLVERS, *FIXED_RATE], ids=repr)
@pytest.mark.parametrize(
    "error",
    [
        ValueError("expected a calibrated value"),
        ValueError("math domain error"),
        OverflowError(),
        StopIteration(),
    ],
)
def test_an_exception_reaches_the_caller(method, error):
    def residual(x):
        if x > 1:
            raise error
        return x - 2

    with pytest.raises(type(error)) as caught:
        cv.least_squares(residual, 0.0, method=method)
    assert caught.value is error


@every_solver
def test_an_exact_fit_ends_soon_though_an_unknown_could_shrink_for_ever(method):
    s = 1j * (5e9 + np.linspace(-3e3, 3e3, 99))
    fit = solved(
        lambda p: p[0] / (s - p[1]) - 300 / (s + 500 - 5e9j), [200, 5e9j + 200j - 700], method
    )
    assert fit.loss < 1e-15 and fit.iterations < 100


@every_search
def test_a_run_that_has_arrived_does_not_stray_out_of_the_domain(method):
    assert cv.minimize(
        lambda x: (math.log(x[0]) - 1) ** 2 + (x[1] - 1) ** 2, [2, 0], None, method
    ).success


def test_the_papers_rule_stops_short_of_a_minimum_that_a_constant_hides():
    fit = cv.minimize(lambda x: 1 + rosen(x), [-1.2, 1], rosen_der, cv.BFGS.published())
    assert 1e-12 < rosen(fit.w) < 1e-6 and fit.status is cv.Status.NOT_A_MINIMUM


@pytest.mark.parametrize("method", [cv.BFGS.published(), cv.SteepestDescent.published()], ids=repr)
def test_a_published_method_succeeds_at_a_minimum(method):
    assert cv.minimize(lambda z: 1 + abs(z - (1 + 2j)) ** 2, 0j, method=method).success
    assert cv.minimize(
        lambda x: (x[0] - 1) ** 2 + 3 * (x[1] - 2) ** 2, [0, 0], method=method
    ).success


def test_the_best_of_many_is_finite():
    net = cv.MLP((1, 2, 1), hidden=cv.Linear())
    starts = net.init(starts=3)
    starts[0] = 1e200 + 1e200j
    fits = cv.train_many(net, [1, 2], [1, 0], w0=starts, max_iter=5)
    assert math.isnan(fits.history[0][0]) and math.isfinite(fits[fits.loss.argmin()].loss)


def test_lbfgs_forms_no_jacobian():
    tracemalloc.start()
    fit = cv.least_squares(lambda x: x - 1, np.zeros(2_000), method=cv.LBFGS())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert fit.success and fit.loss < 1e-20 and peak < 300 * 8 * 2_000


def test_the_probes_do_not_grow_with_the_unknowns():
    calls = []

    def f(x):
        calls.append(None)
        return 1 + x @ x

    assert cv.minimize(f, np.ones(10**5), lambda x: 2 * x, cv.LBFGS(memory=3)).success
    assert len(calls) < 500


@pytest.mark.parametrize("method", [cv.BFGS(), cv.ConjugateGradient(), cv.NewtonCG()], ids=repr)
def test_units_that_change_on_the_way(method):
    fit = cv.minimize(lambda p: np.sum(p * np.log(p)), [1e-9, 50], method=method, max_iter=200)
    assert fit.success
    assert_allclose(fit.w, 1 / np.e, 1e-6)
