"""The covariance of a fit, with the noise estimated from its residuals."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cvbook.checks import EPSILON, Array, check_dense
from cvbook.losses import mean
from cvbook.optimize.fitting import ModelLoss, ModelPoint
from cvbook.optimize.result import Deferred
from cvbook.optimize.runtime import one_blas_thread
from cvbook.wirtinger import inner


class Evidence(NamedTuple):
    """All that the covariance needs of a model and its data."""

    root: Array  # rootᴴ root = Hᴴ H
    scatter: Array | None  # likewise for each row times its residual, if the loss is not Gaussian
    rows: int
    misfit: float  # the residuals' sum of squares
    noise: float | None  # the variance of a row, if the loss fixes it
    ridge: float
    accuracy: float  # of H's columns, as a share of their size
    maybe_holomorphic: bool  # H is in the r form only because it was found by differences


def deferred_covariance(objective: ModelLoss, chosen: Any, w: Array) -> Deferred:
    """Return a function that gives a stack of one covariance. Few callers ever ask."""
    return partial(covariance, objective.deferred(partial(gather_evidence, objective, w.flatten())))


def gather_evidence(objective: ModelLoss, w: Array) -> Evidence:
    with one_blas_thread(), np.errstate(all="ignore"):
        objective = objective.at_its_surest(w)
        point, misfit, root, scatter = objective.at(w), 0.0, None, None
        stiffness = None if objective.squares or objective.noise else true_stiffness(point)
        for H, residual, _ in point.pieces(point.piece):
            root, misfit = with_rows(root, H), misfit + inner(residual, residual)
            if stiffness is not None:
                scatter = with_rows(scatter, H * abs(residual) / stiffness)
    rows, blur = objective.samples * objective.rows, objective.blur()
    accuracy = 10 * max(blur or 0, EPSILON * max(rows, len(w)) ** 0.5)
    in_doubt = blur is not None and all(objective.form)
    assert root is not None
    return Evidence(
        root, scatter, rows, misfit, objective.noise, objective.ridge, accuracy, in_doubt
    )


def with_rows(root: Array | None, rows: Array) -> Array:
    """Add rows to a matrix of which only rootᴴ root matters, and keep it no taller than wide."""
    root = rows if root is None else np.vstack([root, rows])
    return np.linalg.qr(root, "r") if len(root) > root.shape[1] else root


def true_stiffness(point: ModelPoint) -> float:
    """Return the loss's mean curvature over its mean Gauss–Newton weight, which overstates it.

    The real and the imaginary direction each count as much as the gradient lies along it.
    """
    loss, f, y, shares = point.terms, point.f, point.objective.y, point.objective.shares
    gradient, weight = loss.gradient(f, y), loss.weight(f, y) * np.ones(f.shape)
    step = 1e-3 * np.median(abs(gradient) / weight)
    ways = [1, 1j] if f.dtype == complex else [1]
    changes = [(loss.gradient(f + step * a, y) - loss.gradient(f - step * a, y)) / a for a in ways]
    pulls = [mean((gradient / a).real ** 2, shares) for a in ways]
    if not (step > 0 and sum(pulls) > 0):  # the fit is exact
        return 1.0
    curvature = np.average([mean(change.real, shares) for change in changes], weights=pulls)
    return float(curvature / (4 * step) / mean(weight, shares))


def covariance(find_evidence: Deferred) -> Array:
    """Return noise · (HᴴH + ridge)⁻¹, or Huber's sandwich if the loss is not Gaussian.

    An undetermined unknown has inf, and NaN beside it.
    """
    root, scatter, rows, misfit, noise, ridge, accuracy, maybe_holomorphic = find_evidence()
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
    if scatter is not None:
        typical = (np.linalg.norm(scatter) / np.linalg.norm(root)) ** 2  # for the prior's rows
        P, misfit = (scatter @ P).conj().T @ (scatter @ P) + typical * ridge * P @ P, rows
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
