"""The one place where complex weights and errors are turned into the r form, and back."""

from typing import NamedTuple

from cvbook.checks import Array
from cvbook.wirtinger import from_r, to_r


class Form(NamedTuple):
    """Which complex vectors have to be split into real and imaginary parts, to be linear."""

    weights: bool
    errors: bool

    def vector(self, w: Array) -> Array:
        """Return weights in this form."""
        return to_r(w) if self.weights else w

    def restore(self, v: Array) -> Array:
        """Undo :meth:`vector`."""
        return from_r(v) if self.weights else v

    def column(self, e: Array) -> Array:
        """Return errors as a column, in the order of the Jacobian's rows."""
        e = to_r(e) if self.errors else e
        return e if e.shape[-1] == 1 else e.mT.reshape(*e.shape[:-2], -1, 1)

    def per_row(self, values: Array) -> Array:
        """Turn a real number for each output into a column, with one for each row."""
        return self.column(values * (1 + 1j) if self.errors else values)

    def jacobian(self, rows: Array) -> Array:
        """Return H, given the rows that a pass gives."""
        return to_r(rows.conj()) if self.weights else rows

    @property
    def shares(self) -> tuple[float, float]:
        """How much of a weight's variance, and of an error's, one entry carries."""
        return 0.5 if self.weights else 1.0, 0.5 if self.errors else 1.0
