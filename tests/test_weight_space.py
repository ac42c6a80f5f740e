"""The measurements of weight space, against brute force and counting arguments."""

from itertools import combinations, permutations

import numpy as np
import pytest

import cvbook as cv
from cvbook import weight_space

XOR_NET = cv.MLP((2, 4, 1), dtype=float)


@pytest.mark.parametrize("dtype", [float, complex])
def test_neighbours_agree_with_all_distances(dtype):
    w = cv.MLP((1, 1), dtype=dtype).init(seed=0, starts=40)
    distance = np.linalg.norm(w[:, None] - w, axis=2)

    def groups(size):
        return [
            list(rows)
            for rows in combinations(range(len(w)), size)
            if all(distance[pair] <= 0.8 for pair in combinations(rows, 2))
        ]

    assert groups(3)
    assert weight_space.close_pairs(w, 0.8).tolist() == groups(2)
    assert weight_space.close_triples(w, 0.8).tolist() == groups(3)
    assert weight_space.count_close_triples(w, 0.8) == len(groups(3))
    assert np.allclose(weight_space.nearest_distances(w), np.sort(distance)[:, 1])


def test_a_chain_is_no_triple_and_the_radius_is_included():
    chain = [[0.0], [1.0], [2.0]]
    assert weight_space.close_pairs(chain, 1).tolist() == [[0, 1], [1, 2]]
    assert weight_space.close_triples(chain, 1).shape == (0, 3)
    assert weight_space.close_pairs(chain, 0.5).shape == (0, 2)


def test_triples_are_counted_in_a_crowd_and_where_there_are_none():
    assert weight_space.count_close_triples(np.zeros((600, 2)), 0.1) == 600 * 599 * 598 // 6
    for radius in (0.5, 1):
        assert weight_space.count_close_triples([[0.0], [1.0], [2.0]], radius) == 0


def test_equal_rows_and_a_lone_row():
    assert weight_space.close_pairs([[1, 2], [0, 0], [1, 2]], 0).tolist() == [[0, 2]]
    assert weight_space.nearest_distances([[1, 2], [1, 2]]).tolist() == [0, 0]
    assert weight_space.nearest_distances([[1, 2]]).tolist() == [np.inf]


@pytest.mark.parametrize("bypass", [False, True])
def test_a_relabelled_network_computes_the_same(bypass):
    net = cv.MLP((3, 4, 2), bypass=bypass)
    w, x = net.init(seed=1), np.random.default_rng(2).normal(size=(5, 3))
    index = weight_space.relabelling(net, units=(1, 2, 3, 0), inputs=(2, 0, 1))
    assert np.allclose(net.predict(w[index], x[:, [2, 0, 1]]), net.predict(w, x))
    assert np.array_equal(net.layers(w[index])[0][0, 0], net.layers(w)[0][1, 0])
    assert np.array_equal(weight_space.relabelling(net), np.arange(net.n_weights))


def test_orbits_from_generators_are_those_of_the_whole_group():
    group = [
        weight_space.relabelling(XOR_NET, units, inputs)
        for units in permutations(range(4))
        for inputs in permutations(range(2))
    ]
    generators = [
        weight_space.relabelling(XOR_NET, units=(1, 0, 2, 3)),
        weight_space.relabelling(XOR_NET, units=(1, 2, 3, 0)),
        weight_space.relabelling(XOR_NET, inputs=(1, 0)),
    ]
    orbits = weight_space.pair_orbits(generators)
    pairs = list(combinations(range(17), 2))
    assert sorted(tuple(sorted(pair)) for orbit in orbits for pair in orbit) == pairs
    # Burnside's lemma: there are as many orbits as the mean number of pairs left in place.
    fixed = [sum({index[j], index[k]} == {j, k} for j, k in pairs) for index in group]
    assert len(orbits) == np.mean(fixed) == 14
    for orbit in orbits:
        j, k = orbit[0]
        assert set(orbit) <= {(index[j], index[k]) for index in group}


def test_lengths_of_a_path():
    path = [[0, 0], [3, 4j], [3, 4j], [3, 1 + 4j]]
    assert weight_space.step_lengths(path).tolist() == [5, 0, 1]
    assert weight_space.path_length(path) == 6
    assert weight_space.path_length([[1, 2]]) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: weight_space.close_pairs([1, 2], 1), "one weight vector a row"),
        (lambda: weight_space.close_pairs([[1], [2]], -1), "radius"),
        (lambda: weight_space.nearest_distances([[1], [np.nan]]), "NaN"),
        (lambda: weight_space.relabelling(cv.MLP((2, 3, 3, 1))), "one hidden layer"),
        (lambda: weight_space.relabelling(XOR_NET, units=(0, 0, 1, 2)), "units"),
        (lambda: weight_space.relabelling(XOR_NET, inputs=(1, 2)), "inputs"),
        (lambda: weight_space.pair_orbits([]), "empty"),
        (lambda: weight_space.pair_orbits([[0, 1], [0, 1, 2]]), "each relabelling"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
