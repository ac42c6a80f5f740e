"""The exercises of "Curvature"."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cvbook.exercises.comparing import compare, numbers


def solve(answer: Callable[..., Any]) -> None:
    rng = np.random.default_rng(0)
    for n in [2, 3, 5]:
        M, S, steps = rng.normal(size=(3, n, n)) + 1j * rng.normal(size=(3, n, n))
        A, B, step = M.conj().T @ M + n * np.eye(n), S + S.T, steps[0]
        g = -2 * (A @ step + B @ step.conj())
        mistakes = {
            "B has been left out": np.linalg.solve(A, -g / 2),
            "B multiplies the conjugate of the step": np.linalg.solve(A + B, -g / 2),
        }
        compare(answer(g, A, B), step, mistakes=mistakes)


def absolute(answer: Callable[..., Any]) -> None:
    # The model is a saddle at the first three points, and a bowl at the last two.
    for z in np.array([0.5 - 0.1j, 0.2 + 0.1j, -0.1 - 0.4j, 1.1 + 0.3j, -0.4 - 1.2j]):
        g, A, B = 4 * np.conj(z) * (z**2 - 1j), 4 * abs(z) ** 2, 2 * (z**2 - 1j)
        values = 2 * (A + abs(B) * np.array([1, -1]))
        vectors = np.sqrt(B / abs(B)) * np.array([1, 1j])
        parts = vectors * (vectors.conj() * g).real
        step, given = -parts @ (1 / abs(values)), numbers(answer(z))
        mistakes = {
            "this is Newton's own step, which climbs a negative curvature": -parts @ (1 / values),
            "return the step, not the point that it leads to": z + step,
            "this is a plain gradient step; each eigenvector needs its own rate": (
                -g * abs(given / g)
            ),
        }
        compare(given, step, mistakes=mistakes)


def centre(answer: Callable[..., Any]) -> None:
    circle = np.exp(2j * np.pi * np.arange(12) / 12)
    for x in [circle + 10j, circle, 3 * circle[:5] + 1 - 2j, circle[:7] / 4]:
        H = np.column_stack([np.ones_like(x), x])
        kappa = np.linalg.cond(H) ** 2
        mistakes = {
            "this is the condition number of H, not of A": np.sqrt(kappa),
            "A needs the conjugate transpose of H": np.linalg.cond(H.T @ H),
            "the ratio is upside down": 1 / kappa,
        }
        compare(answer(x), kappa, mistakes=mistakes)
