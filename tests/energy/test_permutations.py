"""Tours and assignments, and what they and polynomials get from the annealing driver."""

import pickle
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from fastnn import QUBO, Polynomial, anneal
from fastnn._core.threads import ALONE
from fastnn.problems import QuadraticAssignment, TravellingSalesman
from tests.energy.test_polynomial import random_terms
from tests.energy.test_problems import distances, shortest
from tests.reference.energy import every_state

TOURS = ["uniform", "clustered", "collinear", "asymmetric"]
ASSIGNMENTS = ["symmetric", "symmetric flow", "symmetric distance", "asymmetric", "whole"]


def matrices(kind, n, seed):
    """With negative entries and diagonals."""
    flow, distance = np.random.default_rng(seed).normal(size=(2, n, n))
    if kind == "whole":
        return (5 * flow).round(), (5 * distance).round()
    flow = flow + flow.T if kind in ("symmetric", "symmetric flow") else flow
    return flow, distance + distance.T if kind in ("symmetric", "symmetric distance") else distance


def costs(flow, distance, orders):
    return (flow * distance[orders[:, :, None], orders[:, None]]).sum(axis=(1, 2))


@pytest.mark.parametrize("kind", TOURS)
@pytest.mark.parametrize("n", [2, 3, 4, 5, 9, 40])
def test_moves_change_a_tour_as_a_recomputation_says(kind, n):
    space = TravellingSalesman(distances(kind, n, 0))._search_space()
    starts = space.random_rows(8, 0, 0)
    chains = space.moves("metropolis", 0, 8).chains(starts, ALONE, 0, 0, False, False)
    for temperature in np.geomspace(10, 0.01, 30):
        chains.advance(np.array([temperature]), "metropolis")
        tours, tracked = chains.current()
        assert (np.sort(tours) == np.arange(n)).all()
        lengths = space.roads.distances[tours, np.roll(tours, -1, axis=1)].sum(axis=1)
        assert tracked == pytest.approx(lengths, abs=1e-9)
    assert n < 5 or (space.energies(chains.states()).mean() < space.energies(starts).mean())


@pytest.mark.parametrize("coldest", [0, 1])  # in float64, and in float32
@pytest.mark.parametrize("kind", ASSIGNMENTS)
def test_swaps_change_a_cost_as_a_recomputation_says(isa, kind, coldest):
    flow, distance = matrices(kind, 19, 0)
    space = QuadraticAssignment(flow, distance)._search_space()
    starts, moves = space.random_rows(4, 0, 0), space.moves("metropolis", coldest, 4)
    chains = moves.chains(starts, ALONE, 0, 0, False, False)
    for _ in range(8):
        chains.advance(np.array([1.0]), "metropolis")
        orders, tracked = chains.current()
        assert (orders != starts).any()
        expected = costs(flow, distance, orders)
        assert tracked * moves.energy_unit == pytest.approx(expected, abs=1e-2 if coldest else 1e-9)


@pytest.mark.parametrize("kind", TOURS)
@pytest.mark.parametrize("n", [2, 3, 4, 6, 8])
def test_tours_agree_with_enumeration(kind, n):
    for seed in range(3):
        D = distances(kind, n, seed)
        problem = TravellingSalesman(D)
        result = anneal(problem, 8, 100, seed)
        assert result.best_energy == pytest.approx(shortest(D))
        assert problem.energy(result.states).tolist() == result.energies.tolist()
        assert problem.decode(result.best_state).value == result.best_energy


@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
@pytest.mark.parametrize("kind", ASSIGNMENTS)
@pytest.mark.parametrize("n", [1, 2, 3, 7])
def test_assignments_agree_with_enumeration(kind, n, scale):
    flow, distance = matrices(kind, n, n)
    problem = QuadraticAssignment(scale * flow, sparse.csr_array(distance))
    result = anneal(problem, 16, 200, 0)
    valid, order, cost, _ = problem.decode(result.best_state)
    lowest = costs(flow, distance, np.array([*permutations(range(n))])).min()
    assert valid
    assert cost == result.best_energy
    assert cost / scale == pytest.approx(lowest) == costs(flow, distance, order[None])[0]


@pytest.mark.parametrize(
    "problem",
    [QuadraticAssignment(*matrices(kind, 3, 0)) for kind in ASSIGNMENTS]
    + [TravellingSalesman(distances(kind, n, 0)) for kind in TOURS for n in (2, 3)],
)
def test_the_qubo_has_the_same_energies_and_a_valid_lowest_state(problem):
    states, qubo = every_state(problem.n_variables) > 0, problem.to_qubo()
    assert type(qubo) is QUBO
    assert problem.energy(states) == pytest.approx(qubo.energy(states))
    assert problem.decode(states[qubo.energy(states).argmin()]).valid
    assert len(pickle.dumps(problem)) < 1000  # without the QUBO


def test_a_large_tour_takes_memory_in_the_square_of_its_cities():
    angles = np.random.default_rng(0).permutation(400) * 2 * np.pi / 400
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    tracemalloc.start()
    problem = TravellingSalesman(cdist(points, points))
    result = anneal(problem, 2, 100, 0)
    energies = problem.energy([result.best_state, 0 * result.best_state])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert energies[0] == pytest.approx(800 * np.sin(np.pi / 400))
    assert energies[1] > energies[0]
    assert peak < 120 * 400**2


@pytest.mark.parametrize("forbidden", [1e6, 1e18])
@pytest.mark.parametrize("kind", ["uniform", "asymmetric"])
def test_huge_distances_forbid_edges_and_hide_no_others(kind, forbidden):
    D = distances(kind, 9, 0)
    banned = np.triu(np.random.default_rng(0).random((9, 9)) < 0.3, 2)
    D[banned | banned.T if kind == "uniform" else banned] = forbidden
    assert anneal(TravellingSalesman(D), random_state=0).best_energy == pytest.approx(shortest(D))


def test_cities_at_one_place_do_not_stall_the_search():
    points = np.random.default_rng(0).random((8, 2))
    copies = np.tile(points, (10, 1))
    result = anneal(TravellingSalesman(cdist(copies, copies)), 4, random_state=0)
    assert result.best_energy == pytest.approx(shortest(cdist(points, points)))


@pytest.fixture(params=["tour", "asymmetric tour", "assignment", "polynomial"])
def problem(request):
    if request.param == "polynomial":
        return Polynomial(random_terms(80, 0, 500), "spin")
    if request.param == "assignment":
        return QuadraticAssignment(*matrices("asymmetric", 24, 0))
    return TravellingSalesman(
        distances("uniform" if request.param == "tour" else "asymmetric", 70, 0)
    )


def test_threads_and_executors_change_no_bit(problem):
    alone = anneal(problem, 40, 60, 0, n_threads=1)
    assert len(set(alone.energies)) > 1
    with ThreadPoolExecutor(2) as pool:
        for options in {"n_threads": 3}, {"executor": pool}:
            assert np.array_equal(anneal(problem, 40, 60, 0, **options).states, alone.states)
    space = pickle.loads(pickle.dumps(problem._search_space()))
    assert np.array_equal(anneal(space, 40, 60, 0).states, alone.states)


def test_limits_of_time_and_energy_stop_the_search(problem):
    started = time.monotonic()
    assert anneal(problem, max_time=0.05).stop_reason == "max_time"
    target = np.median(anneal(problem, 8, 50, 0).energies)
    result = anneal(problem, max_time=30, target_energy=target, random_state=1)
    assert (result.stop_reason, result.best_energy <= target) == ("target_energy", True)
    assert time.monotonic() - started < 10


def test_a_start_is_improved_and_not_forgotten(problem):
    good, poor = anneal(problem, 8, 500, 0), anneal(problem, 8, 1, 0)
    kept = anneal(problem, 4, 5, 1, initial_states=good.best_state)
    assert kept.energies.max() <= good.best_energy + 1e-9
    assert (
        anneal(problem, 4, 500, 1, initial_states=poor.states[-1]).best_energy < poor.energies[-1]
    )


@pytest.mark.parametrize(
    "problem",
    [TravellingSalesman(distances("asymmetric", 5, 0)), QuadraticAssignment(*matrices("", 5, 0))],
)
def test_solutions_and_broken_states_can_be_starts(problem):
    assert problem.decode(problem.encode([0, 3, 1, 4, 2])).solution.tolist() == [0, 3, 1, 4, 2]
    with pytest.raises(ValueError, match="each of 0 to 4 once"):
        problem.encode([0, 1, 1, 2, 3])
    result = anneal(problem, initial_states=[np.zeros(25), np.ones(25)], random_state=0)
    assert all(problem.decode(state).valid for state in result.states)


def test_bad_assignments_are_explained():
    with pytest.raises(ValueError, match="spare locations"):
        QuadraticAssignment(np.ones((2, 2)), np.ones((3, 3)))
    with pytest.raises(ValueError, match="overflow"):
        QuadraticAssignment(np.full((2, 2), 1e200), np.full((2, 2), 1e200))
    answer = QuadraticAssignment(np.eye(2), np.eye(2)).decode([1, 0, 1, 0])
    assert answer.reason == "Location 0 has 2 assignments."
