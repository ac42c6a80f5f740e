"""The logistic function and tanh, compiled so that the processor takes several values at once.

The C library's exp, sin and cos handle one number a call. Written out as polynomials with no
branches, they vectorise, and the activation stops being the slowest step of training.
"""

import math
from collections.abc import Callable

import numpy as np

from cvbook.checks import Array
from cvbook.kernels.compiler import compiled

vectorised = compiled(error_model="numpy", fastmath={"contract"})

# Taylor coefficients, highest power first, an even number of each.
EXP = tuple(1 / math.factorial(k) for k in range(14, 0, -1))
SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(7, -1, -1))
COS = tuple((-1) ** k / math.factorial(2 * k) for k in range(8, 0, -1))

# log 2 and π/2 in pieces short enough that a whole multiple of each is exact.
LOG2 = (0.6931471803691238, 1.9082149292705877e-10)
HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)


@vectorised
def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """Horner's rule on the odd and the even powers side by side, which halves the wait."""
    odd, even, square = coefficients[0], coefficients[1], x * x
    for k in range(2, len(coefficients), 2):
        odd, even = odd * square + coefficients[k], even * square + coefficients[k + 1]
    return odd * x + even


@vectorised
def _decay(x: float) -> tuple[float, float]:
    """Return exp(−|x|) and 1 − exp(−|x|), each to full relative precision."""
    x = -709.0 if abs(x) > 709.0 else -abs(x)
    k = np.rint(x * (1 / math.log(2)))
    r = x - k * LOG2[0] - k * LOG2[1]
    # 2ᵏ, by writing k into the exponent's bits; k = −1023 gives zero.
    power = np.int64(np.float64(k + (2.0**52 + 1023)).view(np.int64) << 52).view(np.float64)
    excess = power * r * _polynomial(r, EXP)
    return float(power + excess), float((1 - power) - excess)


@vectorised
def _sin_cos(y: float) -> tuple[float, float]:
    k = np.rint(y * (2 / math.pi))
    r = y - k * HALF_PI[0] - k * HALF_PI[1] - k * HALF_PI[2]
    r = 0.0 if abs(r) > 1 else r  # only where y is too large to have a phase
    sin, cos = r * _polynomial(r * r, SIN), 1 + r * r * _polynomial(r * r, COS)
    quadrant = k - 4 * np.floor(k / 4)
    sin, cos = (cos, -sin) if abs(quadrant - 2) == 1 else (sin, cos)
    return (-sin, -cos) if quadrant >= 2 else (sin, cos)


@vectorised
def _real_logistic(h: Array, out: Array, slope: float) -> None:
    for i in range(h.size):
        e, _ = _decay(slope * h[i])
        out[i] = (1.0 if h[i] > 0 else e) / (1 + e)


@vectorised
def _complex_logistic(h: Array, out: Array, slope: float, offset: complex) -> None:
    for i in range(h.size // 2):
        x, y = slope * h[2 * i], slope * h[2 * i + 1]
        e, _ = _decay(x)
        sin, cos = _sin_cos(y)
        # Where x < 0, multiply above and below by exp(x), so that nothing overflows.
        top, turn = (1.0, e) if x > 0 else (e, 1.0)
        real, imag = top * offset.real + turn * cos, top * offset.imag - turn * sin
        ratio = top / (real * real + imag * imag)
        out[2 * i], out[2 * i + 1] = ratio * real, -ratio * imag


@vectorised
def _complex_tanh(h: Array, out: Array) -> None:
    for i in range(h.size // 2):
        x, y = h[2 * i], h[2 * i + 1]
        e, rest = _decay(2 * x)
        sin, cos = _sin_cos(y)
        ratio = 1 / (rest * rest + 4 * e * cos * cos)
        out[2 * i] = math.copysign(rest * (1 + e) * ratio, x)
        out[2 * i + 1] = 4 * e * sin * cos * ratio


def on_parts(kernel: Callable[..., object], h: Array, *settings: complex) -> Array:
    """Run ``kernel(h, out, *settings)`` on the real numbers in h, in memory order."""
    if (flat := h.ravel("K")).base is None:  # it had to be copied, so its order is in doubt
        h = h.copy("K")
        flat = h.ravel("K")
    out = np.empty_like(h)
    kernel(flat.view(float), out.ravel("K").view(float), *settings)
    return out


def logistic(h: Array, slope: float, offset: complex) -> Array:
    """Return 1 / (offset + exp(−slope · h)), with no overflow."""
    if offset == 1 and h.dtype == float:
        return on_parts(_real_logistic, h, float(slope))
    return on_parts(_complex_logistic, h.astype(complex, copy=False), float(slope), complex(offset))


def tanh(h: Array) -> Array:
    """Return tanh h, real or complex."""
    return np.tanh(h) if h.dtype == float else on_parts(_complex_tanh, h)
