"""The covariance of a fit, with the noise estimated from its residuals."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cvbook.checks import EPSILON, Array, check_dense
from cvbook.optimize.fitting import ModelLoss
from cvbook.optimize.result import Deferred, Lazy
from cvbook.optimize.runtime import one_blas_thread
from cvbook.wirtinger import inner


class Evidence(NamedTuple):
    """All that the covariance needs of a model and its data."""

    root: Array  # rootᴴ root = Hᴴ H
    rows: int
    misfit: float  # the residuals' sum of squares
    noise: float | None  # the variance of a row, if the loss fixes it
    ridge: float
    accuracy: float  # of H's columns, as a share of their size
    maybe_holomorphic: bool  # H is in the r form only because it was found by differences


def deferred_covariance(objective: ModelLoss, chosen: Any, w: Array) -> Deferred:
    """Return a function that gives a stack of one covariance. Few callers ever ask."""
    evidence = Lazy(partial(gather_evidence, objective, w.flatten()))
    if objective.supplied:  # the caller's function may not be the same later
        evidence()
    return partial(covariance, evidence)


def gather_evidence(objective: ModelLoss, w: Array) -> Evidence:
    with one_blas_thread(), np.errstate(all="ignore"):
        objective.forget_steps()
        point, misfit = objective.at(w), 0.0
        roots: list[Array] = []
        for H, residual, _ in point.pieces(point.piece):
            root, misfit = np.vstack([*roots, H]), misfit + inner(residual, residual)
            roots = [np.linalg.qr(root, "r") if len(root) > root.shape[1] else root]
        misfit *= point.terms.inflation(point.f, objective.y, objective.shares)
    rows, blur = objective.samples * objective.rows, objective.blur()
    accuracy = 10 * max(blur or 0, EPSILON * max(rows, len(w)) ** 0.5)
    in_doubt = blur is not None and all(objective.form)
    return Evidence(roots[0], rows, misfit, objective.noise, point.ridge, accuracy, in_doubt)


def covariance(find_evidence: Deferred) -> Array:
    """Return noise · (HᴴH + ridge)⁻¹. An undetermined unknown has inf, and NaN beside it."""
    root, rows, misfit, noise, ridge, accuracy, maybe_holomorphic = find_evidence()
    n = root.shape[1]
    check_dense(n * (2 if root.dtype == complex else 1), "A covariance", "fewer unknowns")
    if not np.isfinite(root).all():
        return np.full((1, n, n), np.nan)
    if ridge:
        root = np.vstack([root, np.sqrt(ridge) * np.eye(n)])
    units = np.hypot.reduce(abs(root), axis=0)  # so that no unknown's own units decide
    units[units == 0] = 1
    _, sizes, directions = np.linalg.svd(root / units)
    rank = np.count_nonzero(sizes > accuracy * sizes[0])
    # The directions with no effect are known only as well as they stand apart from the rest.
    doubt = min(accuracy * sizes[0] / sizes[rank - 1], 0.01) if rank else 0
    free = np.linalg.norm(directions[rank:], axis=0) > doubt
    spread = directions[:rank] / sizes[:rank, None] / units
    P = spread.conj().T @ spread
    left = rows - rank + ridge * P.trace().real  # the rows that the fit has not used up
    P *= noise or (misfit / left if left > 0 else np.nan)
    if maybe_holomorphic and is_circular(root / units, units):
        (xx, xy), (yx, yy) = (np.hsplit(half, 2) for half in np.vsplit(P, 2))
        P, free = xx + yy + 1j * (yx - xy), free.reshape(2, -1).any(axis=0)
    P[free], P[:, free] = np.nan, np.nan
    P[free, free] = np.inf
    return P[None]


def is_circular(root: Array, units: Array) -> bool:
    """Say whether turning every move by i leaves its effect as large, as holomorphy does."""
    (x, y), (x_units, y_units) = np.hsplit(root, 2), np.split(units, 2)
    pairs = (x.T @ x, y.T @ y), (x.T @ y, -y.T @ x), (x_units / y_units, 1)
    return all(np.allclose(a, b, atol=1e-5) for a, b in pairs)
