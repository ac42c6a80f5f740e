"""The exercises of "Does it generalise?"."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import cvbook as cv
from cvbook.checks import Array
from cvbook.exercises.comparing import compare, numbers, require
from cvbook.wirtinger import from_r, to_r


def _by_matrix(q: Array, pairs: list[tuple[Array, Array]], multiple: float) -> Array:
    identity = np.eye(2 * len(q))
    G = multiple * identity
    for s, u in to_r(np.array(pairs)):
        V = identity - np.outer(u, s) / (s @ u)
        G = V.T @ G @ V + np.outer(s, s) / (s @ u)
    return from_r(G @ to_r(q))


def two_loops(answer: Callable[..., Any]) -> None:
    rng = np.random.default_rng(0)
    for size, memory, multiple in [(4, 3, 0.7), (3, 1, 2.0), (6, 5, 0.3)]:
        q, *moves = from_r(rng.normal(size=(memory + 1, 2 * size)))
        pairs = [(s, s * np.arange(1, size + 1) + 0.5 * s.conj()) for s in moves]
        mistakes = {
            "the pairs are used in the wrong order": _by_matrix(q, pairs[::-1], multiple),
            "the oldest matrix is multiple times I": _by_matrix(q, pairs, 1),
            "only the newest pair is used": _by_matrix(q, pairs[-1:], multiple),
        }
        compare(answer(q, pairs, multiple), _by_matrix(q, pairs, multiple), mistakes=mistakes)


def outliers(
    scores: Any,
    nets: Sequence[cv.MLP],
    learn: Callable[..., Any],
    score: Callable[..., Any],
    test: tuple[Array, Array],
) -> None:
    found = numbers(scores, (2,), real=True)
    for kind, given, net in zip(["complex", "real"], found, nets, strict=True):
        expected = score(net, learn(net, 0, 300, 1e-3, np.inf)[-1], test)
        require(
            abs(given - expected) < 0.1 * expected,
            f"the {kind} network's score is off; check the order, the decay and the limit",
        )


def resonance(gigahertz: Any, fit_vector: Callable[..., Any], hertz: Array, S11: Array) -> None:
    expected = fit_vector(hertz, S11, 1, 1).poles.imag.max() / (2e9 * np.pi)
    given = numbers(gigahertz, real=True)
    require(75 <= given <= 110, "the resonance lies within the band; convert the pole to GHz")
    mistakes = {"the band runs upwards, from 75 GHz at −1": 75 + 110 - expected}
    compare(given, expected, mistakes=mistakes)
