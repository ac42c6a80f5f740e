"""Decide whether a kink is a minimum, by sampling the slopes on its sides.

It is one if some average of those gradients is zero. If none is, the shortest average points
straight uphill. This is the test of Wolfe's bundle method and of gradient sampling.
"""

import numpy as np

from cvbook.checks import FEW_UNKNOWNS, Array
from cvbook.optimize.probes.neighbourhood import FARTHEST, Neighbourhood
from cvbook.optimize.probes.scales import CLEAR, first_lengths, signs

RADIUS = 2.0**8  # where the gradients are sampled, in difference steps


def is_minimum(here: Neighbourhood, level: Array) -> bool:
    """Test a stack of one point. If the answer is no, ``here.best`` may be lower."""
    from scipy.optimize import nnls

    n = here.x.shape[1]
    if n > FEW_UNKNOWNS:
        return False
    axes = first_lengths(here.x)[..., None] * np.eye(n)
    sounding = here.sound(axes, level, FARTHEST * np.maximum(abs(here.x), 1))
    frame = sounding.frame[0] * sounding.felt[0, :, None]
    gradients, direction = [], np.ones(n)
    for sample in range(10 * n + 10):
        # A little aside, so that a difference seldom straddles the kink.
        place = RADIUS * (direction + signs(sample, n) * np.linspace(0.01, 0.05, n)) @ frame
        ahead, behind = here.visit(place + frame[None]), here.visit(place - frame[None])
        gradients.append((ahead - behind)[0] / (2 * level))
        if not np.isfinite(gradients[-1]).all():
            return False
        G = np.transpose(gradients)
        weights, _ = nnls(np.vstack([G, np.ones(G.shape[1])]), np.eye(n + 1)[n], maxiter=10**4)
        shortest = G @ weights / weights.sum()
        if abs(shortest).max() < 16 / CLEAR:
            return True
        direction = -shortest / abs(shortest).max()
        if here.visit((RADIUS * direction @ frame)[None, None]).item() < -16 * level / CLEAR:
            here.pursue()
            break
    return False
