"""The loss's quadratic model in a frame of directions, and the moves that it suggests."""

import numpy as np

from cvbook.checks import Array
from cvbook.optimize.probes.neighbourhood import Neighbourhood, Sounding
from cvbook.optimize.probes.scales import finite, signs

DAMPINGS = 2.0 ** np.arange(-12, 12, 4)


class Quadratic:
    """The loss's slopes and curvatures in a frame, as multiples of ``level``."""

    def __init__(self, here: Neighbourhood, sounding: Sounding, level: Array) -> None:
        self.frame, rise, bend, felt, walled = sounding
        self.level, self.walled = level, walled.any(axis=1)
        # A quarter of the way out, a parabola has bent 1/16 as much, and a kink 1/4.
        inner_rise, inner_bend = here.differences(self.frame / 4)
        ratio = inner_bend / bend
        self.kink = np.any(felt & (ratio > 1 / 8), axis=1)
        self.flat = ~np.any((inner_rise != 0) | (inner_bend != 0), axis=1) & ~felt.all(axis=1)

        slopes = finite(64 * inner_rise - rise) / 15  # Richardson's extrapolation
        slopes *= (felt | (abs(slopes) > 2.0**10 * here.slight[:, None])) / level[:, None]
        smooth = felt & (abs(16 * ratio - 1) < 1 / 2)
        supplied = here.terrain.objective.supplied
        hessian = (
            from_losses(here, self.frame, bend) if supplied else from_gradients(here, self.frame)
        )
        hessian = finite(hessian / level[:, None, None])
        self.curvatures, self.vectors = np.linalg.eigh(hessian.clip(-1e30, 1e30))
        self.slopes = (slopes[:, None] @ self.vectors)[:, 0]
        self.convex = self.curvatures[:, 0] > -(2.0**-10)
        self.faithful = smooth.all(axis=1) & (self.curvatures[:, 0] > 2.0**-6)

    def steps(self) -> Array:
        """Return damped Newton steps, and moves that could leave a saddle of any order."""
        newton = -self.slopes[:, None] / (abs(self.curvatures)[:, None] + DAMPINGS[:, None])
        mixtures = signs(1, 3, self.frame.shape[1]) / [[1], [16], [256]]
        sideways = np.concatenate([self.axes()[:, :1], mixtures @ self.frame], axis=1)
        return np.concatenate([newton @ self.vectors.mT @ self.frame, sideways, -sideways], axis=1)

    def axes(self) -> Array:
        """Return the principal axes, from the lowest curvature up, each about ``level`` long."""
        stretch = np.maximum(abs(self.curvatures), 2.0**-12) ** -0.5
        return stretch[..., None] * (self.vectors.mT @ self.frame)

    def saddle(self, gain: Array) -> Array:
        """Say whether a gain came from downward curvature, and not from a slope."""
        from_slopes = np.sum(self.slopes**2 / (abs(self.curvatures) + DAMPINGS[0]), axis=1)
        return (self.curvatures[:, 0] < -(2.0**-6)) & (from_slopes * self.level < gain / 100)


def from_gradients(here: Neighbourhood, frame: Array) -> Array:
    """Return the Hessian in a frame, from one gradient a direction."""
    x = here.x[:, None]
    hessian = (here.terrain.gradients(x + frame) - here.terrain.gradients(x)) @ frame.mT
    return (hessian + hessian.mT) / 2


def from_losses(here: Neighbourhood, frame: Array, bend: Array) -> Array:
    """Return the Hessian in a frame, from two losses for each pair of directions."""
    hessian = bend[..., None] * np.eye(bend.shape[1])
    for k in range(1, bend.shape[1]):
        _, together = here.differences(frame[:, :k] + frame[:, k, None])
        hessian[:, k, :k] = hessian[:, :k, k] = (together - bend[:, :k] - bend[:, k, None]) / 2
    return hessian
