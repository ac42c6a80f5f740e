"""One measurement update, which is the Kalman filter's at γ = ∞ and the H∞ filter's otherwise."""

import math

import numpy as np
from numpy.typing import ArrayLike

from cvbook.checks import Array, as_finite, check_dense, check_number, count_reals
from cvbook.kernels.compiler import compiled
from cvbook.kernels.covariance import as_covariance, make_hermitian
from cvbook.kernels.stacks import adjoint, product, subtract_product

CANCELLATION = 1e4  # when H P Hᴴ exceeds the noise by this much, P loses digits


@compiled(error_model="numpy", fastmath={"contract"})
def sweep(gram: Array, innovation: Array, noise: Array, c: float) -> tuple[Array, Array, float]:
    """Run the recursion over scalar measurements, one by one, using only S = H P Hᴴ.

    Returns α and T, such that the weights gain P Hᴴ α and Tᴴ T = (R + c S)⁻¹, and the
    largest ratio of a variance in S to its noise. The first axis counts starts.
    """
    starts, m, _ = gram.shape
    alpha, T = np.zeros((starts, m, 1), innovation.dtype), np.zeros((starts, m, m), gram.dtype)
    S, e, ratio = np.empty((m, m), gram.dtype), np.empty(m, innovation.dtype), 0.0
    for s in range(starts):
        for k in range(m):
            e[k], T[s, k, k] = innovation[s, k, 0], 1
            for i in range(k, m):
                S[k, i] = gram[s, k, i]
        for k in range(m):
            # Row k of S and of T now reflect P after the measurements before k.
            variance, R = S[k, k].real, noise[s, k, 0]
            gain, weight = e[k] * (1 / (R + variance)), 1 / (R + c * variance)
            for i in range(k + 1, m):
                covariance = np.conj(S[k, i])
                e[i] -= covariance * gain
                for j in range(i, m):
                    S[i, j] -= c * weight * covariance * S[k, j]
                for j in range(k + 1):
                    T[s, i, j] -= c * weight * covariance * T[s, k, j]
            for j in range(k + 1):
                alpha[s, j, 0] += np.conj(T[s, k, j]) * gain
                T[s, k, j] *= np.sqrt(weight)
            ratio = max(ratio, gram[s, k, k].real / R)
    return alpha, T, ratio


def assimilate(
    P: Array, H: Array, innovation: Array, noise: Array, c: float, together: bool = True
) -> Array:
    """Return the change of the weights, and update P in place so that P⁻¹ gains c Hᴴ R⁻¹ H.

    Here c = 1 − 1/γ². Each array is a stack of matrices, one a start; ``innovation`` and
    ``noise``, the diagonal of R, are columns. The rows of H are one measurement if
    ``together``, and otherwise one each.
    """
    U = product(P, adjoint(H))
    S = product(H, U)
    alpha, T, ratio = sweep(S, innovation, noise, c)
    if together and c != 1 and H.shape[1] > 1:
        alpha, _, _ = sweep(S, innovation, noise, 1.0)  # the gain is always Kalman's
    W = product(T, adjoint(U))
    subtract_product(P, c * adjoint(W), W)
    if ratio > CANCELLATION:
        # The new P Hᴴ must equal Vᴴ R. Taking out the difference gives Joseph's form.
        V = product(adjoint(T), W)
        subtract_product(P, product(P, adjoint(H)) - adjoint(noise * V), c * V)
        make_hermitian(P)
    return product(U, alpha)


def least_gamma(P: Array, H: Array, noise: Array) -> Array:
    """Return, for each start, the bound that γ must exceed for the update to exist."""
    whitened = H / np.sqrt(noise)
    S = np.nan_to_num(whitened @ P @ adjoint(whitened), posinf=0, neginf=0)
    largest = np.linalg.eigvalsh(S)[:, -1]
    return np.sqrt(largest / (1 + largest))


def no_filter(gamma: float, bound: float) -> ValueError:
    return ValueError(
        f"the H∞ filter does not exist for gamma = {gamma}: this update needs gamma > {bound:.6g}"
        " (gamma ≥ 1 always works)"
    )


def information_share(gamma: float) -> float:
    """Return c = 1 − 1/γ², the share of each measurement's information that P takes in."""
    if gamma != math.inf:
        check_number(gamma, "gamma")
    return 1 - gamma**-2.0


def whitened(H: Array, innovation: Array, noise: ArrayLike) -> tuple[Array, Array, Array]:
    """Return an equivalent measurement whose errors are uncorrelated, and their variances."""
    noise = as_finite(noise, "noise")
    if noise.ndim == 2 and min(noise.shape) > 1:
        try:
            root = np.linalg.cholesky(as_covariance(noise, "noise", len(H)))
        except np.linalg.LinAlgError:
            raise ValueError("noise must be positive definite, and is singular") from None
        return np.linalg.solve(root, H), np.linalg.solve(root, innovation), np.ones((len(H), 1))
    if noise.imag.any() or noise.size not in (1, len(H)) or noise.real.min() <= 0:
        raise ValueError("noise must be a positive variance, one an output, or a covariance")
    return H, innovation, noise.real.reshape(-1, 1) * np.ones((len(H), 1))


def filter_update(
    w: ArrayLike,
    P: ArrayLike,
    H: ArrayLike,
    innovation: ArrayLike,
    noise: ArrayLike = 1.0,
    gamma: float = math.inf,
) -> tuple[Array, Array]:
    """Take in one measurement, and return the new weights and covariance.

    With K = P Hᴴ (R + H P Hᴴ)⁻¹, the weights gain K · innovation and P⁻¹ gains
    (1 − 1/γ²) Hᴴ R⁻¹ H.

    Args:
        w: The weights, real or complex.
        P: Their covariance, (weights, weights). For H∞ it is a weighting, not a covariance.
        H: The Jacobian, (outputs, weights). If the model is not holomorphic, pass every
            argument in the r form; see :func:`cvbook.wirtinger.jacobian_to_r`.
        innovation: The measurement less the prediction, one entry an output.
        noise: The measurement's variance R: a number, one an output, or their covariance.
        gamma: The H∞ bound. Infinity gives the Kalman filter, and 1 normalised LMS.
    """
    c = information_share(gamma)
    w = np.atleast_1d(as_finite(w, "w"))
    if w.ndim != 1:
        raise ValueError(f"w must be a vector, not shape {w.shape}")
    check_dense(count_reals(w), "A filter")
    P = as_covariance(P, "P", len(w))
    H = np.atleast_2d(as_finite(H, "H"))
    if H.shape[1:] != w.shape:
        pair = "; turn a pair of Jacobians into the r form" if H.ndim > 2 else ""
        raise ValueError(f"H must have shape (outputs, {len(w)}), not {H.shape}{pair}")
    innovation = as_finite(innovation, "innovation").reshape(-1, 1)
    if len(innovation) != len(H):
        raise ValueError(f"innovation has {len(innovation)} entries but H has {len(H)} rows")
    H, innovation, noise = whitened(H, innovation, noise)
    P, H, noise = P.astype(np.result_type(P, H), copy=False)[None], H[None], noise[None]
    innovation = innovation.astype(np.result_type(P, innovation))
    if c < 0 and gamma <= (bound := least_gamma(P, H, noise)[0]):
        raise no_filter(gamma, bound)
    with np.errstate(all="ignore"):
        step = assimilate(P, H, innovation[None], noise, c)
    if not (np.isfinite(step).all() and np.isfinite(P[0].diagonal()).all()):
        raise ValueError("P is not positive definite, or too large beside noise for float64")
    return w + step.ravel(), make_hermitian(P[0])
