"""The exercises of "Wirtinger calculus"."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cvbook.exercises.comparing import compare


def neuron(answer: Callable[..., Any]) -> None:
    for w, x, y in np.array(
        [[0.4 - 0.3j, 0.7 + 0.9j, 0.2 + 1j], [-0.8 + 0.5j, 0.3 - 1.1j, -0.6j], [0.9j, 1 + 0.4j, 2]]
    ):
        output = np.tanh(w * x)
        incoming, slope = 2 * (output - y), 1 - output**2
        mistakes = {
            "conjugate the output's derivative": incoming * slope * x,
            "the input needs a conjugate too": incoming * np.conj(slope) * x,
            "the derivative of tanh needs a conjugate too": incoming * slope * np.conj(x),
            "the inner function wx has a derivative too": incoming * np.conj(slope),
        }
        compare(answer(w, x, y), incoming * np.conj(slope * x), mistakes=mistakes)


def backward(answer: Callable[..., Any]) -> None:
    for z, incoming in np.array([[1.2 + 0.5j, 0.6 - 1.3j], [-0.3 + 0.6j, 2 + 1j], [-1.5j, 1 - 1j]]):
        first, second = 2 * abs(z) ** 2 * incoming, z**2 * np.conj(incoming)
        mistakes = {
            "the term with ∂f/∂z̄ is missing": first,
            "one term takes the conjugate of the gradient": first + z**2 * incoming,
            "∂f/∂z̄ enters without a conjugate": first + np.conj(z**2 * incoming),
        }
        compare(answer(z, incoming), first + second, mistakes=mistakes)


def phase(answer: Callable[..., Any]) -> None:
    gradients = [lambda z: 4 * np.conj(z) * (z**2 - 1j), lambda z: 2 * (z - 1.5 + 0.5j)]
    for gradient in gradients:
        for angle in [0.3, 2.0, -1.1]:
            z = np.exp(1j * angle)
            product = np.conj(gradient(z)) * 1j * z
            mistakes = {
                "the loss and the angle are real, so the derivative is too": product,
                "the change of the loss needs a conjugate": (gradient(z) * 1j * z).real,
                "this is the slope along the radius, not round the circle": product.imag,
            }
            compare(answer(gradient, angle), product.real, mistakes=mistakes)
