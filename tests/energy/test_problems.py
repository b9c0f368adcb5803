from itertools import permutations

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from fastnn import anneal
from fastnn.problems import MaxCut, TravellingSalesman
from tests.reference.energy import every_state


def distances(kind, n, seed):
    rng = np.random.default_rng(seed)
    if kind == "asymmetric":
        return rng.random((n, n)) ** (1 + seed % 3)
    points = rng.random((n, 1 if kind == "collinear" else 2))
    if kind == "clustered":
        points += 20 * rng.random((3, 2))[np.arange(n) % (2 + seed % 2)]
    return cdist(points, points)


def shortest(D):
    tours = np.array([(0, *rest) for rest in permutations(range(1, len(D)))])
    return D[tours, np.roll(tours, -1, axis=1)].sum(axis=1).min()


@pytest.mark.parametrize("held", [np.array, sparse.csr_array, sparse.coo_matrix])
def test_max_cut(held):
    edges = np.triu(np.random.default_rng(0).integers(-1, 4, (9, 9)), 1)
    best = max(edges[s[:, None] != s].sum() for s in every_state(9))
    for adjacency in edges, edges + edges.T + np.eye(9):
        problem = MaxCut(held(adjacency))
        valid, side, value, _ = problem.decode(anneal(problem, random_state=0).best_state)
        assert valid
        assert value == best == edges[side[:, None] != side].sum()
    assert not problem.decode(np.zeros(9)).valid
    with pytest.raises(ValueError, match="symmetric"):
        MaxCut(held([[0, 1], [2, 0]]))


@pytest.mark.parametrize("kind", ["uniform", "clustered", "collinear", "asymmetric"])
@pytest.mark.parametrize("n", [2, 3, 4, 5, 6])
def test_the_default_penalty_gives_the_shortest_tour(kind, n):
    for seed in range(6):
        D = distances(kind, n, seed)
        problem = TravellingSalesman(D)
        result = anneal(problem.to_qubo(), 128, 500, seed)
        valid, tour, length, reason = problem.decode(result.best_state)
        assert valid, reason
        assert (tour[0], sorted(tour)) == (0, list(range(n)))
        assert length == pytest.approx(result.best_energy)
        assert length == pytest.approx(shortest(D))


def test_a_state_that_is_no_tour_is_explained():
    problem = TravellingSalesman(np.ones((3, 3)))
    for state, words in (np.zeros(9), "City 0 has 0"), ([1, 0, 0] * 3, "Step 0 has 3"), ([1], "9"):
        answer = problem.decode(state)
        assert (answer.valid, answer.solution) == (False, None)
        assert words in answer.reason
    assert problem.decode(anneal(problem, random_state=0).best_state).value == 3
