"""The z, r and c forms of a complex vector, and derivatives in each.

For z = x + iy, the r form is (x, y) and the c form is (z, z̄).
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from cvbook.checks import Array, as_inexact
from cvbook.optimize.differences import Differences

Function = Callable[[Array], ArrayLike]


def to_r(z: ArrayLike, axis: int = -1) -> Array:
    """Stack all the real parts, then all the imaginary parts."""
    z = np.atleast_1d(z)
    return np.concatenate([z.real, z.imag], axis)


def from_r(r: ArrayLike) -> Array:
    """Undo :func:`to_r` along the last axis."""
    r = np.asarray(r)
    if r.shape[-1] % 2:
        raise ValueError(f"an r form has an even length, not {r.shape[-1]}")
    half = r.shape[-1] // 2
    return r[..., :half] + 1j * r[..., half:]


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


def from_partials(by_x: Array, by_y: Array | None) -> tuple[Array, Array]:
    """Turn ∂f/∂x and ∂f/∂y into ∂f/∂z and ∂f/∂z̄. A real z has no ∂f/∂y."""
    by_iy = 0 if by_y is None else 1j * by_y
    return (by_x - by_iy) / 2, (by_x + by_iy) / 2


def derivatives(f: Function, z: ArrayLike, scale: ArrayLike = 1e30) -> tuple[Array, Array]:
    """Return ∂f/∂z and ∂f/∂z̄ by central differences, without assuming that f is holomorphic.

    Each has the shape of f(z) followed by the shape of z. The steps are chosen from how f
    responds; an entry that f ignores is moved no further than its own size or ``scale``. A real
    z is moved along the real axis only, so pass ``1 + 0j`` to differentiate in the complex plane.
    """
    point = as_inexact(z, "z")

    def value(flat: Array) -> Array:
        return as_inexact(f(flat.reshape(point.shape).copy()[()]), "the value of f").copy()

    with np.errstate(all="ignore"):
        centre = value(point)
        partials = Differences(np.asarray(scale).max()).partials(value, point.ravel(), centre)
    by_z, by_conjugate = from_partials(*partials)
    shape = centre.shape + point.shape
    return by_z.reshape(shape)[()], by_conjugate.reshape(shape)[()]


def gradient(f: Function, z: ArrayLike, scale: ArrayLike = 1e30) -> Array:
    """Return the gradient 2 ∂f/∂z̄ of a real function, by central differences."""
    return 2 * derivatives(f, z, scale)[1]
