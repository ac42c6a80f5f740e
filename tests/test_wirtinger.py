import numpy as np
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
