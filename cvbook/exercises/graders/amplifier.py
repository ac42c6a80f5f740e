"""The exercises of "A real power amplifier"."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cvbook.checks import Array
from cvbook.estimator import AmplifierModel
from cvbook.exercises.comparing import compare, numbers, require
from cvbook.measured import Amplifier, nmse


def leakage(
    answer: Callable[..., Any], spectrum: Callable[..., Any], amplifiers: dict[str, Amplifier]
) -> None:
    for data in amplifiers.values():
        y = data.validation.y
        noise = np.random.default_rng(0).normal(size=(len(y), 2)) @ [1, 1j]  # at every frequency
        for signal in (y, y + 0.1 * y.std() * noise):
            f, power = spectrum(signal, data)
            beside, within = power[(abs(f) > 110) & (abs(f) < 300)], power[abs(f) < 100]
            ratio = beside.sum() / within.sum()
            mistakes = {
                "this is the ratio itself; give it in decibels": ratio,
                "these are powers already, so a factor of ten is 10 dB": 20 * np.log10(ratio),
                "the bands differ in width, so their mean densities will not do": (
                    10 * np.log10(beside.mean() / within.mean())
                ),
            }
            compare(answer(signal, data), 10 * np.log10(ratio), 0.005, mistakes)


def clocks(steadied: Any, spinning: Array, data: Amplifier) -> None:
    signal, truth = numbers(steadied, spinning.shape), data.train.y[: len(spinning)]

    def error(given: Array, wanted: Array) -> float:
        """In decibels, apart from a constant gain, which any model can learn."""
        return nmse(given * np.vdot(given, wanted) / np.vdot(given, given), wanted)

    require(
        signal.any() and error(abs(signal), abs(truth)) < -40,
        "taking out a spin changes only phases, but this is not the envelope of `spinning`",
    )
    left = error(signal, truth)
    require(
        left < -30,
        f"your signal is off by {left:.1f} dB; turn it back at one steady rate, and mind the sign",
    )


def predistortion(predistorter: Any, data: Amplifier) -> None:
    require(hasattr(predistorter, "predict"), "the answer should be a fitted model")
    wanted = data.validation.x
    bent = numbers(predistorter.predict(wanted), wanted.shape)
    stand_in = AmplifierModel(span=5, epochs=1).fit(*data.train)
    left = nmse(stand_in.predict(bent), wanted, edge=100)
    require(left < -35, f"the pair is off by {left:.1f} dB; which signal should be the input?")
