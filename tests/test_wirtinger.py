import numpy as np
import pytest
from common import normal
from numpy.testing import assert_allclose

from cvbook import wirtinger


def test_gradient_of_squared_modulus_is_twice_z():
    assert_allclose(wirtinger.gradient(lambda z: abs(z) ** 2, 1 + 2j), 2 + 4j)


def test_products_conjugate():
    v = np.array([1, 1j])
    assert wirtinger.inner(v, v) == 2
    assert wirtinger.inner(np.array([1j]), np.array([-1j])) == -1


def test_both_derivatives_of_a_function_that_is_not_holomorphic():
    z = normal(0, 3)
    by_z, by_conjugate = wirtinger.derivatives(lambda z: z**2 * z.conj(), z)
    assert_allclose(by_z, np.diag(2 * abs(z) ** 2), atol=1e-8)
    assert_allclose(by_conjugate, np.diag(z**2), atol=1e-8)


def test_forms_agree_on_linear_and_quadratic_maps():
    z, A, B = normal(0, 3), normal(1, 2, 3), normal(2, 2, 3)
    r, c = wirtinger.to_r(z), wirtinger.to_c(z)
    assert_allclose(wirtinger.from_r(r), z)
    assert_allclose(wirtinger.jacobian_to_r(A, B) @ r, wirtinger.to_r(A @ z + B @ z.conj()))
    H = normal(3, 6, 6, dtype=float)
    assert_allclose(c.conj() @ wirtinger.hessian_to_c(H + H.T) @ c, 2 * r @ H @ r)
    assert_allclose(wirtinger.hessian_to_r(wirtinger.hessian_to_c(H)), H)


@pytest.mark.parametrize(
    ("centre", "width"), [(5e9, 500), (1e-12, 1e-12), (0, 1e-10), (0, 1e-80), (0, 1e20), (1, 1e12)]
)
@pytest.mark.parametrize("constant", [0, 1e3])
def test_the_step_follows_the_function(centre, width, constant):
    def f(x):
        return constant + np.exp(-(((x - centre) / width - 0.5) ** 2))

    assert_allclose(wirtinger.gradient(f, centre), np.exp(-0.25) / width, 1e-7)


def test_a_flat_stretch_has_no_slope():
    assert wirtinger.gradient(lambda x: max(x - 3, 0) ** 2, 1.0) == 0
    assert wirtinger.gradient(lambda x: x - np.clip(x, -0.01, 0.01), 0.001) == 0
    assert abs(wirtinger.gradient(lambda x: 1 + 1e-15 * np.tanh(x), 0.0)) < 1e-14


def test_single_precision_is_not_taken_for_flatness():
    assert_allclose(wirtinger.gradient(lambda x: np.sin(np.float32(x)), 1.0), np.cos(1), 1e-4)


def test_a_function_may_reuse_its_output_and_spoil_its_input():
    out = np.empty(2)

    def f(x):
        np.square(x, out=out)
        x[:] = 0
        return out

    assert_allclose(2 * wirtinger.derivatives(f, [1.0, 3.0])[0], np.diag([2, 6]), atol=1e-9)
