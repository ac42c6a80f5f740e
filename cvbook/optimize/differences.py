"""Central differences, each with a step that is chosen from how the function responds.

Too short a step is lost in rounding, and too long a one misses the function's features. In
both cases five values fail to lie on a parabola. So the step grows from the shortest that has
any effect, for as long as that makes the slope surer.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cvbook.checks import EPSILON, FEW_UNKNOWNS, Array

Line = Callable[[float], Any]  # a function's value, at a distance along a line

INNER = (3 - math.sqrt(5)) / 2  # irrational, so that rounded values cannot fit by design
GROWTH = 16
SHARP = 1e-10  # a blur that is not worth lowering
USABLE = 1e-2  # the most blur at which a step is used again


class Slope(NamedTuple):
    """A derivative along a line. The sizes after ``step`` are changes of the function."""

    value: Any
    step: float
    rise: float  # the first difference
    bend: float  # the second difference
    error: float  # what a parabola leaves unexplained, and rounding

    @property
    def doubt(self) -> float:
        """The error as a slope."""
        return self.error / self.step

    @property
    def blur(self) -> float:
        """The error as a share of the response."""
        return self.error / (self.rise + self.bend) if self.rise + self.bend else math.inf


def size(value: Any) -> float:
    """Return the largest modulus in a number or an array."""
    return abs(value) if isinstance(value, float) else float(abs(value).max())


def measure(f: Line, centre: Any, step: float, grain: float, trusted: bool = False) -> Slope:
    """Fit f at 0, ±step and ±INNER · step. Every distance is a multiple of ``grain``.

    At a ``trusted`` step, three values that lie on a straight line are enough.
    """

    def odd_and_even(distance: float) -> tuple[Any, Any]:
        ahead, behind = f(distance) - centre, f(-distance) - centre
        return (ahead - behind) / 2, ahead + behind

    odd, even = odd_and_even(step)
    rise, bend, rounding = size(odd), size(even), EPSILON * size(centre)
    if trusted and bend < 1e-4 * rise and rounding < SHARP * rise:
        return Slope(odd / step, step, rise, bend, rounding)
    inner = (INNER * step - INNER * step % grain) / step
    inner_odd, inner_even = odd_and_even(inner * step)
    third, fourth = inner_odd / inner - odd, inner_even - inner**2 * even
    value = (odd + third / (1 - inner**2)) / step  # Richardson's extrapolation
    return Slope(value, step, rise, bend, size(third) + size(fourth) + rounding)


def search(f: Line, centre: Any, grain: float, near: float, far: float) -> Slope:
    """Find the best step. If f does not respond, give up at ``far``.

    Past ``near`` the step grows only while the response does, blurred by nothing but rounding.
    """
    step, idle = 256 * grain, 0.0
    if step < 2.0**-1000:  # zero has no last digit to start from
        step = 2.0**-64
        while step > 2.0**-900 and size(f(step) - centre) != 0:
            step *= 2.0**-64
    while size(f(step) - centre) == 0:
        if step * GROWTH > far:
            return Slope(0 * centre, math.inf, 0, 0, 0)
        idle, step = step, step * GROWTH

    rounding = EPSILON * size(centre)
    best = last = measure(f, centre, step, grain)
    least, growing = best.doubt, True
    while last.blur > SHARP and (last.step < near or (growing and last.error <= 16 * rounding)):
        new = measure(f, centre, last.step * GROWTH, grain)
        growing = new.rise + new.bend > 2 * (last.rise + last.bend)
        last = new._replace(error=max(new.error, last.error))  # noise does not shrink
        if not last.doubt < GROWTH * least:
            break
        if last.doubt < best.doubt or last.blur < 1e-4:  # extrapolation removes a smooth error
            best, least = last, min(least, last.doubt)
    if size(best.value) * idle > 4 * rounding:
        # f was flat where this slope should have shown. Coarse rounding makes it so everywhere.
        places = (best.step * INNER, -best.step * INNER)
        coarse = all(size(f(place + idle / 1024) - f(place)) == 0 for place in places)
        if best.blur > 0.1 or not coarse:
            return best._replace(value=0 * centre, error=best.rise + best.bend)
    return best


class Differences:
    """Differentiates along each real axis in turn, and remembers the steps for the next time."""

    def __init__(self, far: float = 1.0) -> None:
        self.far = far
        self.known: dict[int, tuple[float, float]] = {}  # each axis's step, and its blur

    def slopes(self, f: Callable[[Array], Any], z: Array, centre: Any) -> Iterator[Slope]:
        """Yield the slopes at a vector, real and imaginary parts alternating. f must copy z."""
        moved = z.copy()
        reals = moved.view(float)

        def line(axis: int, x: float, distance: float) -> Any:
            reals[axis] = x + distance
            return f(moved)

        alike: dict[float, tuple[float, float]] = {}
        for axis, x in enumerate(reals.tolist()):
            along, grain = partial(line, axis, x), math.ulp(x)
            known = axis in self.known
            step, blur = self.known[axis] if known else alike.get(x, (0, 0))
            slope = measure(along, centre, step, grain, known) if 256 * grain <= step else None
            sharp = slope and slope.blur <= min(GROWTH * max(blur, SHARP), USABLE)
            if not (slope and sharp and (known or slope.rise + slope.bend < size(centre))):
                slope = search(along, centre, grain, max(abs(x), 1), max(abs(x), self.far))
                blur = slope.blur
            self.known[axis] = slope.step if slope.step < math.inf else 0, blur
            if len(reals) > FEW_UNKNOWNS:  # a search is long, so try its step on equal unknowns
                alike[x] = self.known[axis][0], 0
            reals[axis] = x
            yield slope

    def partials(self, f: Callable[[Array], Any], z: Array, centre: Any) -> tuple[Array, Any]:
        """Return ∂f/∂x and ∂f/∂y, with the unknown as the last axis. A real z has no ∂f/∂y."""
        slopes = np.moveaxis(np.array([slope.value for slope in self.slopes(f, z, centre)]), 0, -1)
        return (slopes[..., ::2], slopes[..., 1::2]) if z.dtype == complex else (slopes, None)
