"""The exercises of "Activations and the network"."""

from collections.abc import Callable
from typing import Any

import numpy as np

import cvbook as cv
from cvbook.exercises.comparing import compare, numbers, require


def convert(answer: Callable[..., Any]) -> None:
    """Many sets of weights give one function, so only the outputs are compared."""
    for seed, sizes in enumerate([(2, 3, 2), (1, 5, 3), (3, 2, 1)]):
        net, rng = cv.MLP(sizes), np.random.default_rng(seed)
        w, x = net.init(seed), rng.uniform(-0.5, 0.5, (20, sizes[0], 2)) @ [1, 1j]
        (W, V), wanted = net.layers(w), net.predict(w, x)
        pair = answer(W, V)
        require(isinstance(pair, tuple | list) and len(pair) == 2, "return two matrices, W and V")
        W_tanh, V_tanh = numbers(pair[0], W.shape), numbers(pair[1], V.shape)
        outputs = cv.MLP(sizes, hidden=cv.Tanh()).predict(np.append(W_tanh, V_tanh), x)
        constant = V[:, 1:].sum(axis=1) / (2 + 2j)
        mistakes = {"each unit also adds a constant to the output": wanted - constant}
        compare(outputs, wanted, tolerance=0.02, mistakes=mistakes)


def by_hand(weights: Any) -> None:
    w0, w1, v0, v1 = numbers(weights, (4,))
    circle = np.exp(2j * np.pi * np.arange(360) / 360)
    errors = v0 + v1 / (1 + 1j + np.exp(-w0 - w1 * circle)) - 1 / circle
    if abs(errors - errors.mean()).max() < 1e-4:
        hint = "a constant is left over"
    else:
        hint = "put the pole exactly at 0, match its residue, and send the other poles far away"
    miss = abs(errors).max()
    require(miss < 1e-4, f"the error is {miss:.1e}; {hint}")


def own(answer: Callable[..., Any]) -> None:
    for h in np.array([0.7 - 1.1j, -0.4 + 0.6j, 2 + 1.5j]):
        S = 1 + abs(h) ** 2
        by_h, by_conjugate = S**-0.5 - abs(h) ** 2 / 2 * S**-1.5, -(h**2) / 2 * S**-1.5
        mistakes = {
            "the two derivatives are swapped": [by_conjugate, by_h],
            "the square root depends on h too": [S**-0.5, by_conjugate],
            "the derivative by the conjugate is not real": [by_h, -abs(by_conjugate)],
        }
        compare(answer(h), [by_h, by_conjugate], mistakes=mistakes)
