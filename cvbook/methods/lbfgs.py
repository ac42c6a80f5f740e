"""Limited-memory BFGS: the matrix is never formed, only applied."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from cvbook.checks import Array, check_count
from cvbook.kernels.stacks import add_multiple, dot
from cvbook.methods.descent import Curvature, LineSearchMethod, Move
from cvbook.optimize.objective import Point


def two_loops(pairs: Sequence[tuple[Array, Array, float]], scale: float, g: Array) -> Array:
    """Return G g, where G is scale · I after a BFGS update for each (s, u, sᵀu), oldest first."""
    q, alphas = g.copy(), []
    for s, u, su in reversed(pairs):
        alphas.append(dot(s, q) / su)  # a
        add_multiple(q, -alphas[-1], u)  # q − a u
    q *= scale
    for s, u, su in pairs:
        add_multiple(q, alphas.pop() - dot(u, q) / su, s)  # p + (a − ρ uᵀp) s
    return q


class RecentSteps(Curvature):
    """The last few moves and gradient changes, which stand for the BFGS matrix."""

    def __init__(self, scale: float, method: LBFGS) -> None:
        self.scale, self.scaling = scale, method.scaling
        self.pairs: deque[tuple[Array, Array, float]] = deque(maxlen=method.memory)

    def update(self, move: Move) -> Array:
        s, u, gradient = move.s.view(float), move.u.view(float), move.gradient.view(float)
        su, uu = dot(s, u), dot(u, u)
        if su > 0 and uu > 0:
            self.pairs.append((s, u, su))
            self.scale = su / uu if self.scaling else 1.0
        elif self.scaling:  # the loss is not convex here: old pairs would keep the steps short
            self.pairs.clear()
            self.scale *= 2 * move.step
        self.learnt = True
        return -two_loops(self.pairs, self.scale, gradient).view(move.gradient.dtype)


@dataclass(frozen=True)
class LBFGS(LineSearchMethod):
    """BFGS from the last ``memory`` steps alone, in time and space linear in the weights.

    The other settings are those of :class:`BFGS`. Negative curvature is always skipped.
    """

    memory: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count(self.memory, "memory")

    def curvature(self, point: Point, scale: float) -> Curvature:
        return RecentSteps(scale, self)
