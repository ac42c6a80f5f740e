"""Turn what callers pass into clean arrays and numbers, or say what is wrong with it."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import blas

Array = NDArray[Any]

EPSILON = float(np.finfo(float).eps)

FEW_UNKNOWNS = 50
"""The most real unknowns that a probe, or a check of a gradient, moves one by one."""

DENSE_LIMIT = 20_000
"""The most real unknowns for which a method will store a square matrix."""


def as_inexact(values: ArrayLike, name: str = "the argument") -> Array:
    """Return the values as float64, or as complex128 if any is complex."""
    if type(values) is np.ndarray and values.dtype.char in "dD" and values.dtype.isnative:
        return values
    if np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; drop or fill them")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers") from error
    if array.dtype == object:
        array = np.array(array.tolist())
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold numbers only, not {array.dtype} values")
    return array.astype(complex if array.dtype.kind == "c" else float, copy=False)


def as_finite(values: ArrayLike, name: str, dtype: type | None = None) -> Array:
    """Return a finite array that is not empty. An imaginary part is never dropped."""
    array = as_inexact(values, name)
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    if not np.isfinite(array).all():
        where = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0].tolist()
        raise ValueError(f"{name} contains NaN or inf, first at index {where}")
    if dtype is float and array.dtype == complex:
        raise TypeError(
            f"{name} is complex but the network is real; "
            "build it with dtype=complex, or start a model of your own from a complex w0"
        )
    return array if dtype is None else array.astype(dtype, copy=False)


def as_samples(values: ArrayLike, name: str, columns: int, dtype: type) -> Array:
    """Return a (samples, columns) array. A vector is one column, or else one sample."""
    array = as_finite(values, name, dtype)
    if array.ndim < 2 and columns in (1, array.size):
        return array.reshape(-1, columns)
    if array.ndim != 2 or array.shape[1] != columns:
        transposed = array.ndim == 2 and len(array) == columns
        raise ValueError(
            f"{name} must have shape (samples, {columns}), not {array.shape}"
            + ("; it looks transposed" if transposed else "")
        )
    return array


def check_number(
    value: object, name: str, low: float = 0, high: float = math.inf, *, closed: bool = False
) -> None:
    """Require low < value < high; ``closed`` also allows value = low."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    if not (low < float(value) < high or (closed and value == low)):
        raise ValueError(f"{name} must lie in {'[' if closed else '('}{low}, {high}), not {value}")


def check_flag(value: object, name: str) -> None:
    """Require True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")


def check_count(value: object, name: str, least: int = 1) -> None:
    """Require a whole number no smaller than ``least``."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")


def length(v: Array) -> float:
    """Return ‖v‖, even where its square would overflow or underflow."""
    return float((blas.dznrm2 if v.dtype == complex else blas.dnrm2)(v))


def count_reals(w: Array) -> int:
    """Return how many real numbers one weight vector holds."""
    return int(w.shape[-1]) * (2 if w.dtype == complex else 1)


def check_dense(unknowns: int, who: str, remedy: str = "LBFGS") -> None:
    """Refuse a square matrix that would not fit in memory."""
    if unknowns > DENSE_LIMIT:
        raise ValueError(
            f"{who} stores a square matrix, so its limit is {DENSE_LIMIT:,} real unknowns "
            f"(a complex weight counts twice) and this problem has {unknowns:,}; use {remedy}"
        )
