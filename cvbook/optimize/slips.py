"""Compare a supplied derivative with the function itself, and name the slip if there is one."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cvbook.checks import FEW_UNKNOWNS, Array
from cvbook.optimize.differences import GROWTH, Slope, measure, search, size
from cvbook.optimize.probes.scales import magnitudes, reals, signs
from cvbook.optimize.result import Status

Pair = tuple[Array, Array]  # ∂f/∂z and ∂f/∂z̄, with the unknown as the last axis

MIXTURES = 6
# Each slip, with what it multiplies the right derivative by and whether it conjugates it.
SLIPS = {
    "right": (1, False),
    "conjugated": (1, True),
    "negated": (-1, False),
    "conjugated and negated": (-1, True),
    "halved": (0.5, False),
    "conjugated and halved": (0.5, True),
    "doubled": (2, False),
    "conjugated and doubled": (2, True),
}


@dataclass(frozen=True)
class GradientCheck:
    """The outcome of :func:`check_gradient`. It is true if the gradient is right.

    Attributes:
        diagnosis: "right", or a slip: "conjugated", "negated", "halved", "doubled", or
            "conjugated and" one of the others. Any other mistake is "wrong".
    """

    diagnosis: str

    def __bool__(self) -> bool:
        return self.diagnosis == "right"

    def __str__(self) -> str:
        return f"the gradient is {self.diagnosis}"

    @property
    def status(self) -> Status | None:
        """The status of a run that this slip has stopped."""
        if "conjugated" in self.diagnosis:
            return Status.CONJUGATED_GRADIENT
        return {"right": None, "negated": Status.NEGATED_GRADIENT}.get(
            self.diagnosis, Status.BAD_GRADIENT
        )


def as_pair(gradient: Array) -> Pair:
    """Return the two derivatives of a real function, given its gradient."""
    return gradient.conj() / 2, gradient / 2


def lines(z: Array, units: Array) -> Iterator[Array]:
    """Yield each real axis if they are few, and else mixtures. A line d is followed by i · d."""
    if len(reals(z)) <= FEW_UNKNOWNS:
        directions = np.eye(len(z))
    else:
        directions = signs(3, MIXTURES, len(z)) * units / units.max()
    for direction in directions:
        yield from (direction + 0j, 1j * direction) if z.dtype == complex else (direction,)


class Section(NamedTuple):
    """A function along one line, and its slope there."""

    line: Array
    slope: Slope
    longer: Callable[[], list[Slope]]  # the slopes at every longer step that makes sense

    def allows(self, claim: Any) -> bool:
        """Say whether the slope could be this. A kink or rounding leaves room for doubt."""
        _, step, rise, bend, error = self.slope
        gap = size(claim - self.slope.value)
        if not math.isfinite(step * error) or gap * step <= 1e-3 * rise + bend + 30 * error:
            return True
        # A coarsely rounded part of the function may show only at a longer step.
        return any(
            slope.blur < 0.1 and size(claim - slope.value) < gap / 10 for slope in self.longer()
        )


def sections(f: Callable[[Array], Any], z: Array, units: Array) -> Iterator[Section]:
    """Yield f along some lines through z."""
    centre = f(z)

    def section(line: Array) -> Section:
        def along(distance: float) -> Any:
            return f(z + distance * line)

        moving = reals(line) != 0
        extent = float(np.max(abs(reals(z)[moving] / reals(line)[moving])))
        grain, limit = math.ulp(extent), max(extent, 1)
        slope = search(along, centre, grain, limit, limit)
        steps = [step for k in range(1, 11) if (step := slope.step * GROWTH**k) < limit]
        return Section(
            line, slope, cache(lambda: [measure(along, centre, h, grain) for h in steps])
        )

    return (section(line) for line in lines(z, units))


def check_function(
    f: Callable[[Array], Any], gradient: Callable[[Array], Array], z: Array
) -> Status | None:
    """Return what is wrong with the gradient of a real function of an array, if anything is."""

    def derivatives(flat: Array) -> Pair:
        return as_pair(gradient(flat.reshape(z.shape)).ravel())

    flat = z.ravel()
    return find_slip(lambda v: f(v.reshape(z.shape)), derivatives, flat, magnitudes(flat)).status


def find_slip(
    f: Callable[[Array], Any], derivatives: Callable[[Array], Pair], z: Array, units: Array
) -> GradientCheck:
    """Test each slip at z, and again a little aside, since at some points two look alike."""
    possible = dict(SLIPS)
    for _ in range(2):
        by_z, by_conjugate = derivatives(z)
        aside = z.copy()
        for k, section in enumerate(sections(f, z, units)):
            line, slope, _ = section
            plain = by_z @ line + by_conjugate @ line.conj()
            mirrored = np.conj(by_z @ line.conj() + by_conjugate @ line)
            possible = {
                name: (factor, conjugated)
                for name, (factor, conjugated) in possible.items()
                if section.allows((mirrored if conjugated else plain) / factor)
            }
            if slope.step < math.inf:
                aside += (16 + k) * slope.step * line
        if not math.isfinite(size(f(aside))):
            break
        z = aside
    return GradientCheck(next(iter(possible), "wrong"))
