"""Measure where runs end and how they travel, and group the weights by symmetry."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from cvbook.checks import Array, as_finite, check_number
from cvbook.models.mlp import MLP
from cvbook.wirtinger import to_r

Pair = tuple[int, int]


def _as_points(w: ArrayLike, name: str) -> Array:
    """Return a stack of weight vectors as real points, at the same distances."""
    w = as_finite(w, name)
    if w.ndim != 2:
        raise ValueError(f"{name} must have one weight vector a row, not shape {w.shape}")
    return to_r(w) if w.dtype == complex else w


def close_pairs(w: ArrayLike, radius: float) -> Array:
    """Return the row numbers j < k of all pairs at most ``radius`` apart, shaped (pairs, 2).

    A k-d tree finds them, so no matrix of distances is stored.
    """
    check_number(radius, "radius", closed=True)
    pairs = KDTree(_as_points(w, "w")).query_pairs(radius, output_type="ndarray")
    return pairs[np.lexsort(pairs.T[::-1])]


def close_triples(w: ArrayLike, radius: float) -> Array:
    """Return the row numbers j < k < m of which every two are close, shaped (triples, 3)."""
    pairs = close_pairs(w, radius).tolist()
    later = defaultdict(set)
    for j, k in pairs:
        later[j].add(k)
    triples = [(j, k, m) for j, k in pairs for m in sorted(later[j] & later[k])]
    return np.array(triples, int).reshape(-1, 3)


def count_close_triples(w: ArrayLike, radius: float) -> int:
    """Count the close triples without listing them, for crowded runs can form billions."""
    j, k = close_pairs(w, radius).T
    size = k.max(initial=0) + 1
    later = csr_array((np.ones(len(j), int), (j, k)), shape=(size, size))
    blocks = (later[first : first + 256] for first in range(0, size, 256))
    return sum(int((rows @ later).multiply(rows).sum()) for rows in blocks)


def nearest_distances(w: ArrayLike) -> Array:
    """Return the distance from each row to the nearest other row, or inf if there is none."""
    points = _as_points(w, "w")
    return KDTree(points).query(points, k=2)[0][:, 1]


def relabelling(
    net: MLP, units: Sequence[int] | None = None, inputs: Sequence[int] | None = None
) -> Array:
    """Return the index for which ``w[..., index]`` is the same network, renumbered.

    Args:
        net: A network with one hidden layer.
        units: The old number of each hidden unit, from 0. By default they stay in place.
        inputs: The same for the inputs. The new network is to be fed ``x[:, inputs]``.
    """
    if len(net.sizes) != 3:
        raise ValueError(f"the network must have one hidden layer, not sizes {net.sizes}")
    unit = _as_permutation(units, "units", net.sizes[1])
    source = _as_permutation(inputs, "inputs", net.sizes[0])
    hidden, output, *bypass = net.layers(np.arange(net.n_weights))
    matrices = [hidden[unit][:, [0, *source + 1]], output[:, [0, *unit + 1]]]
    matrices += [matrix[:, source] for matrix in bypass]
    return np.concatenate([matrix.ravel() for matrix in matrices])


def _as_permutation(order: ArrayLike | None, name: str, size: int) -> Array:
    order = np.arange(size) if order is None else np.asarray(order)
    if order.ndim != 1 or sorted(order.tolist()) != list(range(size)):
        raise ValueError(f"{name} must hold each of 0 to {size - 1} once, not {order.tolist()}")
    return order.astype(int)


def pair_orbits(relabellings: Iterable[ArrayLike]) -> list[list[Pair]]:
    """Group the pairs of weights that these relabellings, or any chain of them, exchange.

    Each pair appears once, turned so that its two weights play the same parts as those of
    its orbit's first pair.
    """
    given = list(relabellings)
    if not given:
        raise ValueError("relabellings is empty; give at least one")
    size = np.size(given[0])
    moves = [_as_permutation(index, "each relabelling", size).tolist() for index in given]
    orbits: list[list[Pair]] = []
    seen: set[frozenset[int]] = set()
    for first in combinations(range(size), 2):
        orbit, waiting = [], [first]
        while waiting:
            j, k = pair = waiting.pop()
            if frozenset(pair) not in seen:
                seen.add(frozenset(pair))
                orbit.append(pair)
                waiting += [(move[j], move[k]) for move in moves]
        if orbit:
            orbits.append(orbit)
    return orbits


def step_lengths(path: ArrayLike) -> Array:
    """Return the length of each step of a path, which has one weight vector a row."""
    return np.linalg.norm(np.diff(_as_points(path, "path"), axis=0), axis=1)


def path_length(path: ArrayLike) -> float:
    """Return the distance travelled along a path."""
    return float(step_lengths(path).sum())
