"""The z, r and c forms of a complex vector, and derivatives in each.

For z = x + iy, the r form is (x, y) and the c form is (z, z̄).
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from cvbook.checks import Array, as_inexact

Function = Callable[[Array], ArrayLike]

RELATIVE_STEP = np.finfo(float).eps ** (1 / 3)


def to_r(z: ArrayLike, axis: int = -1) -> Array:
    """Stack all the real parts, then all the imaginary parts."""
    z = np.atleast_1d(z)
    return np.concatenate([z.real, z.imag], axis)


def from_r(r: ArrayLike) -> Array:
    """Undo :func:`to_r` along the last axis."""
    x, y = np.split(np.asarray(r), 2, axis=-1)
    return x + 1j * y


def to_c(z: ArrayLike) -> Array:
    """Stack a vector on its conjugate."""
    z = np.atleast_1d(z)
    return np.concatenate([z, z.conj()], axis=-1)


def inner(a: Array, b: Array) -> float:
    """Return Re(aᴴb), the dot product of the two r forms."""
    return float(np.vdot(a, b).real)


def conversion_matrix(n: int) -> Array:
    """Return the 2n × 2n matrix T for which c = T r."""
    return np.kron([[1, 1j], [1, -1j]], np.eye(n))


def hessian_to_c(hessian_r: ArrayLike) -> Array:
    """Convert a Hessian from the r form to the c form: T H Tᴴ / 4."""
    T = conversion_matrix(len(np.asarray(hessian_r)) // 2)
    return T @ hessian_r @ T.conj().T / 4


def hessian_to_r(hessian_c: ArrayLike) -> Array:
    """Convert a Hessian from the c form to the r form: Tᴴ H T."""
    T = conversion_matrix(len(np.asarray(hessian_c)) // 2)
    return (T.conj().T @ hessian_c @ T).real


def jacobian_to_r(by_z: Array, by_conjugate: Array) -> Array:
    """Turn the matrices ∂f/∂z and ∂f/∂z̄ into the Jacobian of (Re f, Im f) by (x, y)."""
    by_x, by_y = by_z + by_conjugate, 1j * (by_z - by_conjugate)
    return to_r(np.concatenate([by_x, by_y], axis=-1), axis=-2)


def slope(f: Function, z: Array, direction: Array, step: float) -> Array:
    """Differentiate f along a direction by central differences, staying inside its domain."""
    for h in step / 16.0 ** np.arange(8):
        rise = np.subtract(f(z + h * direction), f(z - h * direction))
        if np.isfinite(rise).all():
            break
    return rise / (2 * h)


def derivatives(f: Function, z: ArrayLike, scale: ArrayLike = 1.0) -> tuple[Array, Array]:
    """Return ∂f/∂z and ∂f/∂z̄ by central differences, without assuming that f is holomorphic.

    Each has the shape of f(z) followed by the shape of z. ``scale`` is the size below which
    an entry of z counts as zero. A real z is moved along the real axis only, so pass
    ``1 + 0j`` and not ``1`` to differentiate in the complex plane.
    """
    point = as_inexact(z, "z")
    steps = RELATIVE_STEP * np.maximum(abs(point), scale)

    def along(unit: complex) -> Array:
        columns = []
        for index in np.ndindex(point.shape):
            direction = np.zeros_like(point)
            direction[index] = unit
            columns.append(slope(f, point, direction, steps[index]))
        return np.stack(columns, axis=-1).reshape(columns[0].shape + point.shape)

    by_x = along(1)
    by_iy = 1j * along(1j) if point.dtype == complex else 0
    return (by_x - by_iy) / 2, (by_x + by_iy) / 2


def gradient(f: Function, z: ArrayLike, scale: ArrayLike = 1.0) -> Array:
    """Return the gradient 2 ∂f/∂z̄ of a real function, by central differences."""
    return 2 * derivatives(f, z, scale)[1]
