"""The linear method of conjugate gradients, for one real system or a stack of them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cvbook.checks import Array


class Turn(NamedTuple):
    """One step. Unless its ``curvature`` is positive, its ``d`` means nothing."""

    direction: Array
    curvature: Array  # of A along the direction
    d: Array  # the solution so far
    unsolved: Array  # ‖b − A d‖ / ‖b‖


def conjugate_gradients(times: Callable[[Array], Array], b: Array) -> Iterator[Turn]:
    """Solve A d = b ever more closely, given only products with a symmetric A."""
    d, residual, direction = np.zeros_like(b), b, b
    square = first = np.vecdot(b, b)[..., None]
    while True:
        product = times(direction)
        curvature = np.vecdot(direction, product)[..., None]
        step = square / curvature
        d, residual = d + step * direction, residual - step * product
        square, previous = np.vecdot(residual, residual)[..., None], square
        yield Turn(direction, curvature, d, np.sqrt(square / first))
        direction = residual + square / previous * direction
