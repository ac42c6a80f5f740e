"""The extended Kalman filter in information form, with a memory that fades towards its prior."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve

from cvbook.checks import Array


class Belief(NamedTuple):
    """Real weights, and the upper triangle of P⁻¹."""

    w: Array
    information: Array


class Prior(NamedTuple):
    """The belief before any data: independent weights, each with 1 / its variance."""

    w: Array
    precision: Array


def fading_update(belief: Belief, prior: Prior, H: Array, innovation: Array, keep: float) -> Belief:
    """Swap the share 1 − keep of the belief for the prior, then take in a block of measurements.

    Each row of H and of the innovation must come divided by its noise's standard deviation.
    With keep = 1 the result is that of :func:`cvbook.filter_update`. For hundreds of rows this
    form costs about a third as much, because P is never formed.
    """
    restored = (1 - keep) * prior.precision
    information = blas.dsyrk(1.0, H.T, keep, belief.information)
    np.einsum("ii->i", information)[...] += restored
    pull = H.T @ innovation + restored * (prior.w - belief.w)
    # Data with no noise can swamp the prior in rounding. This keeps the factor in existence.
    padded = information.copy("F")
    np.einsum("ii->i", padded)[...] *= 1 + 1e-12
    factor = cho_factor(padded, overwrite_a=True, check_finite=False)
    return Belief(belief.w + cho_solve(factor, pull, check_finite=False), information)
