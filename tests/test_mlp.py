import numpy as np
import pandas as pd
import pytest
from common import ACTIVATIONS, NETWORKS, normal, teacher_data
from numpy.testing import assert_allclose, assert_array_equal

import cvbook as cv
from cvbook import wirtinger

VARIANTS = [
    cv.MLP(sizes, hidden=g, output=g if bypass else None, dtype=dtype, bypass=bypass)
    for g in ACTIVATIONS
    for dtype in ([complex, float] if g.keeps_real else [complex])
    for sizes, bypass in [((2, 3, 2, 2), True), ((3, 2, 1), False)]
] + [cv.MLP((2, 2))]


def test_weights_are_laid_out_unit_by_unit():
    net = cv.MLP((2, 2, 1), bypass=True)
    w, (a, b) = normal(0, 11), normal(1, 2)
    hidden = 1 / (1 + 1j + np.exp(-np.array([w[:3] @ [1, a, b], w[3:6] @ [1, a, b]])))
    assert_allclose(net.predict(w, [[a, b]]), [[w[6] + w[7:9] @ hidden + w[9:] @ [a, b]]])


@pytest.mark.parametrize("net", VARIANTS, ids=repr)
def test_derivatives_match_differences(net):
    x, y = teacher_data(net, 5)
    w = net.init(1, 0.8)
    assert_allclose(net.loss(w, x, y), np.sum(abs(net.predict(w, x) - y) ** 2) / 5)
    gradient = net.gradient(w, x, y)
    assert gradient.dtype == net.dtype
    assert_allclose(gradient, wirtinger.gradient(lambda w: net.loss(w, x, y), w), 1e-5, 1e-7)

    by_w, by_conjugate = wirtinger.derivatives(lambda w: net.predict(w, x), w)
    expected = by_w + by_conjugate if net.holomorphic else (by_w, by_conjugate)
    assert_allclose(net.jacobian(w, x), expected, 1e-5, 1e-6)

    to_r, from_r = (np.array,) * 2 if net.dtype is float else (wirtinger.to_r, wirtinger.from_r)
    half, _ = wirtinger.derivatives(lambda r: to_r(net.gradient(from_r(r), x, y)), to_r(w))
    assert_allclose(net.hessian(w, x, y), 2 * half, 1e-5, 1e-5)


@pytest.mark.parametrize("samples", [1, 5])
@pytest.mark.parametrize("net", VARIANTS, ids=repr)
def test_the_kernel_is_the_jacobian_times_its_adjoint(net, samples):
    point = net.objective(net, net.init(), *teacher_data(net, samples)).at(net.init(1, 0.8))
    H = point.linearize().H
    assert point.kernel().dtype == H.dtype
    assert_allclose(np.tril(point.kernel()), np.tril(H @ H.conj().T), 1e-11, 1e-11)


def test_hessian_of_a_linear_model_with_many_samples():
    net, x = cv.MLP((3, 1), dtype=float), normal(0, 1300, 3, dtype=float)
    design = np.column_stack([np.ones(1300), x])
    assert_allclose(net.hessian(net.init(), x, x[:, 0]), 2 * design.T @ design / 1300)


@pytest.mark.parametrize("starts", [1, 3, 40])
@pytest.mark.parametrize("net", NETWORKS, ids=repr)
def test_a_stack_gives_one_result_a_row(net, starts):
    x, y = teacher_data(net)
    stack = net.init(starts=starts)
    assert_array_equal(stack[0], net.init())
    assert_allclose(net.loss(stack, x, y), [net.loss(w, x, y) for w in stack])
    assert_allclose(net.gradient(stack, x, y), [net.gradient(w, x, y) for w in stack])
    each = np.stack([net.jacobian(w, x) for w in stack], axis=-4)
    assert_allclose(net.jacobian(stack, x), each, atol=1e-14)


def test_ordinary_containers_give_the_clean_result():
    net = cv.MLP((2, 3, 1))
    w, x, y = net.init(), np.array([[1.0, 2], [3, 4], [0, 1]]), np.array([[1.0], [0], [2]])
    expected = net.gradient(w, x, y)
    frozen = x.copy()
    frozen.flags.writeable = False
    forms = [
        x.tolist(),
        x.astype(int),
        x.astype("f4"),
        x.astype("c8"),
        frozen,
        x.repeat(2, 1)[:, ::2],
    ]
    for form in [*forms, pd.DataFrame(x), pd.DataFrame(x).astype({0: "Int64"})]:
        assert_array_equal(net.gradient(list(w), form, pd.Series(y[:, 0])), expected)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.ones((2, 5)), np.ones(5), "x must .* transposed"),
        (np.ones((5, 2)), np.ones((1, 5)), "y must .* transposed"),
        (np.ones((5, 2)), np.ones(4), "x has 5 samples but y has 4"),
        (np.ones((0, 2)), np.ones(0), "x is empty"),
        ([[1, np.nan]], [1], "x contains NaN"),
        ([[1, 2]], [np.inf], "y contains NaN or inf"),
        ([[1, 2], [3]], [1, 2], "x must be a rectangular"),
        ([["a", "b"]], [1], "x must hold numbers"),
        ([[1, None]], [1], "x must hold numbers"),
        (np.ma.masked_equal([[1, 2]], 2), [1], "x has masked"),
        ([[1, 2]], [1j], "y is complex but the network is real"),
    ],
)
def test_bad_data_is_named(x, y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cv.train(cv.MLP((2, 3, 1), dtype=float), x, y)


@pytest.mark.parametrize(
    "settings",
    [
        {"sizes": (2,)},
        {"sizes": (2, 0, 1)},
        {"sizes": (2, 1.5)},
        {"hidden": cv.Tanh},
        {"dtype": int},
        {"hidden": cv.ShiftedSigmoid(), "dtype": float},
    ],
)
def test_bad_architectures_are_refused(settings):
    with pytest.raises((ValueError, TypeError), match=next(iter(settings))):
        cv.MLP(**{"sizes": (2, 3, 1)} | settings)


def test_the_hessian_of_a_wide_network_comes_in_groups_of_units():
    net = cv.MLP((9, 14, 13, 2), hidden=cv.SplitTanh(), bypass=True)
    (x, y), w, v = teacher_data(net, 600), net.init(1, 0.3), 1e-6 * net.init(2)
    change = (net.gradient(w + v, x, y) - net.gradient(w - v, x, y)) / 2
    assert_allclose(net.hessian(w, x, y) @ wirtinger.to_r(v), wirtinger.to_r(change), atol=1e-12)


def test_only_a_hessian_needs_second_derivatives():
    class Sine(cv.Activation):
        holomorphic = True

        def value(self, h):
            return np.sin(h)

        def first(self, h, g):
            return np.cos(h), 0

    net = cv.MLP((2, 2, 1), hidden=Sine())
    x, y = teacher_data(net)
    assert cv.train(net, x, y, cv.NewtonCG(), target=1e-6).success
    with pytest.raises(NotImplementedError, match=r"Sine\.second"):
        net.hessian(net.init(), x, y)
