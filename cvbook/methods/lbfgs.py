"""Limited-memory BFGS: the matrix is never formed, only applied."""

from dataclasses import dataclass

import numpy as np

from cvbook.checks import Array, check_count, count_reals
from cvbook.kernels.compiler import compiled
from cvbook.methods.descent import Curvature, LineSearchMethod


@compiled()
def two_loops(S: Array, Y: Array, sy: Array, stored: int, scale: float, g: Array) -> Array:
    """Return G g, where G is scale · I updated by the pairs in the ring buffers S and Y."""
    newest_first = [k % len(S) for k in range(stored - 1, max(stored - len(S), 0) - 1, -1)]
    q, alpha = g.copy(), np.empty(len(S))
    for k in newest_first:
        alpha[k] = np.dot(S[k], q) / sy[k]
        add_multiple(q, -alpha[k], Y[k])
    q *= scale
    for k in newest_first[::-1]:
        add_multiple(q, alpha[k] - np.dot(Y[k], q) / sy[k], S[k])
    return q


@compiled()
def add_multiple(q: Array, factor: float, v: Array) -> None:
    for i in range(len(q)):
        q[i] += factor * v[i]


class RecentSteps(Curvature):
    """The last few moves and gradient changes, which stand for the BFGS matrix."""

    def __init__(self, w: Array, scale: float, method: LBFGS) -> None:
        self.scale, self.scaling, self.stored = scale, method.scaling, 0
        self.S, self.Y = np.empty((2, method.memory, count_reals(w)))
        self.sy = np.empty(method.memory)

    def update(self, s: Array, y: Array, gradient: Array, step: float) -> Array:
        s, y = s.view(float), y.view(float)
        sy, yy = float(s @ y), float(y @ y)
        if sy > 0 and yy > 0:
            slot = self.stored % len(self.S)
            self.S[slot], self.Y[slot], self.sy[slot] = s, y, sy
            self.stored += 1
            self.scale = sy / yy if self.scaling else 1.0
        elif self.scaling:
            # The loss is not convex here: old pairs would keep the steps short.
            self.stored, self.scale = 0, 2 * step * self.scale
        self.learnt = True
        Gg = two_loops(self.S, self.Y, self.sy, self.stored, self.scale, gradient.view(float))
        return -Gg.view(gradient.dtype)


@dataclass(frozen=True)
class LBFGS(LineSearchMethod):
    """BFGS from the last ``memory`` steps alone, in time and space linear in the weights.

    The other settings are those of :class:`BFGS`. Negative curvature is always skipped.
    """

    memory: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.memory, "memory")

    def curvature(self, w: Array, scale: float) -> Curvature:
        return RecentSteps(w, scale, self)
