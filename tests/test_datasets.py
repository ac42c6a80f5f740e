import cmath

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from cvbook import datasets


def test_problem_one_uses_principal_values():
    for (a, b, c, d, e), y in zip(*datasets.problem1(), strict=True):
        y1 = a * np.exp(-b * c) + d * np.tan(e) - 1
        y2 = cmath.log(y1 * b) + np.sin(4 * np.pi * c)
        assert_allclose(y, [y1, y2, cmath.exp(c / 2 * cmath.log(y1)) + y2 * d + 1j * e**2])


def test_more_samples_extend_the_same_draw():
    x, y = datasets.problem1()
    assert abs(y).max() < 300
    assert_array_equal(datasets.problem1(samples=500)[0][:100], x)


def test_problem_two_and_parity():
    t, z = datasets.problem2()
    assert t[:, 0].tolist() == list(range(1, 160)) and z.shape == (159, 1)
    assert np.hstack(datasets.xor()).tolist() == [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]
    assert datasets.parity(3)[1][:, 0].tolist() == [0, 1, 1, 0, 1, 0, 0, 1]
