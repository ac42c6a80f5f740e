"""Tell rows that were copied from measurements that recur. A copy is no new evidence."""

import numpy as np

from cvbook.checks import Array

Samples = tuple[Array, Array]  # inputs and targets

MOST_SYMBOLS = 64
LEAST_REPEATS = 8


def _distinct(*columns: Array) -> Array:
    """Return the position of each row's first appearance."""
    return np.sort(np.unique(np.hstack(columns), axis=0, return_index=True)[1])


def without_copies(inputs: Array, targets: Array) -> Samples:
    """Drop exact copies, which would make noisy targets look free of noise.

    All rows stay if they are a few symbols seen many times. They also stay if one input has
    several targets, for then the counts decide the mean.
    """
    rows = _distinct(inputs, targets)
    symbols = len(rows) <= min(MOST_SYMBOLS, len(inputs) / LEAST_REPEATS)
    if len(rows) == len(inputs) or symbols or len(rows) > len(_distinct(inputs)):
        return inputs, targets
    return inputs[rows], targets[rows]


def joined(old: Samples, new: Samples) -> Samples:
    """Add a batch, less the samples that were given before, as in a second pass over the data.

    But if samples repeat within a batch, as symbols do, then they recur by nature and all count.
    """
    both = np.vstack([old[0], new[0]]), np.vstack([old[1], new[1]])
    if any(len(_distinct(*batch)) < len(batch[0]) for batch in (old, new)):
        return both
    rows = _distinct(*both)
    return both[0][rows], both[1][rows]
