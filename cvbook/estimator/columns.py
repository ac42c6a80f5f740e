"""A user's columns: their labels, and the units that bring them to size one."""

from typing import Any, NamedTuple

import numpy as np

from cvbook.checks import Array

ROUNDING = 1e-14  # a column that varies by less than this share of its size is constant


class Units(NamedTuple):
    """The centre and the spread of each column. A constant column's spread is zero."""

    centre: Array
    spread: Array

    @classmethod
    def of(cls, values: Array) -> Units:
        centre = values[0] + ((values - values[0]) / len(values)).sum(axis=0)
        return cls(centre, _spread(values, centre))

    def widened(self, values: Array) -> Units:
        """Give a spread to each column that was constant, but varies in these values."""
        spread = np.where(self.spread > 0, self.spread, _spread(values, self.centre))
        return Units(self.centre, spread)

    def remove(self, values: Array) -> Array:
        """Centre and scale the values. A column that was constant becomes zero."""
        return (values - self.centre) / np.where(self.spread > 0, self.spread, np.inf)

    def restore(self, values: Array) -> Array:
        return values * self.spread + self.centre


def root_mean_square(values: Array, weights: Array | None = None) -> Array:
    """Return it for each column, without squaring a number that might overflow."""
    largest = abs(values).max(axis=0)
    shares = abs(values) / np.where(largest > 0, largest, 1)
    return largest * np.sqrt(np.average(shares**2, axis=0, weights=weights))


def _spread(values: Array, centre: Array) -> Array:
    spread = root_mean_square(values - centre)
    return np.where(spread > ROUNDING * abs(centre), spread, 0)


def labels(table: Any, columns: int) -> tuple[str, ...] | None:
    """Return the column labels of a DataFrame, or of one row of it. An array has none."""
    names = getattr(table, "columns", None)
    if names is None and columns > 1 and hasattr(table, "iloc"):
        names = table.index
    return None if names is None else tuple(map(str, names))


def check_labels(table: Any, fitted: tuple[str, ...] | None, name: str) -> None:
    """Refuse a table whose columns are not those of the fit, in the same order."""
    given = None if fitted is None else labels(table, len(fitted))
    if fitted is not None and given is not None and given != fitted:
        reordered = "; put them in that order" if sorted(given) == sorted(fitted) else ""
        raise ValueError(
            f"{name} has the columns {list(given)}, but the model was fitted on "
            f"{list(fitted)}{reordered}"
        )
