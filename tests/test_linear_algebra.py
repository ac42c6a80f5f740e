"""The kernels, against NumPy."""

import numpy as np
import pytest
from common import normal
from numpy.testing import assert_allclose

from cvbook.kernels import factors, stacks
from cvbook.kernels.triangle import Triangle

every_type = pytest.mark.parametrize("dtype", [float, complex])


@every_type
@pytest.mark.parametrize("n", [1, 2, 7, 8, 9, 16, 17, 35])
def test_a_triangle_is_the_whole_matrix(n, dtype):
    G, whole = Triangle(n, np.dtype(dtype)), np.zeros((n, n), dtype)
    for seed in range(3):
        s, v, b = normal(seed, 3, n, dtype=dtype)
        assert_allclose(G.times(b), whole @ b, atol=1e-12)
        G.scale(2)
        G.add_rank_two(s, v, -0.5)
        whole = 2 * whole - (np.outer(s, v.conj()) + np.outer(v, s.conj())) / 2
        assert_allclose(G.times(b), whole @ b, atol=1e-12)
    assert_allclose(G.matrix(), whole, atol=1e-12)


@every_type
@pytest.mark.parametrize("inner", [1, 3, 4, 9])
def test_products_in_every_layout(inner, dtype):
    def layouts(a):
        return a, a[0], a[:1], a.copy("F"), a.transpose(1, 2, 0).copy().transpose(2, 0, 1)

    for a in layouts(normal(0, 5, 2, inner, dtype=dtype)):
        for b in layouts(normal(1, 5, inner, 3, dtype=dtype)):
            assert_allclose(stacks.product(a, b), a @ b)


@every_type
@pytest.mark.parametrize("m", [1, 4])
@pytest.mark.parametrize("stack", [(), (1,), (3,)])
def test_inverses(stack, m, dtype):
    root, b = normal(0, *stack, m, m, dtype=dtype), normal(1, *stack, m, 1, dtype=dtype)
    A = root @ root.mT.conj() + np.eye(m)
    assert_allclose(factors.inverse(A), np.linalg.inv(A))
    assert_allclose(factors.solve_lower(A, b), np.linalg.solve(np.tril(A), b))
    assert np.isnan(factors.inverse(-A)).all()
