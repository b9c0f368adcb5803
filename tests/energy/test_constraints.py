"""Annealing under constraints, against enumeration and recomputation."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linear_sum_assignment, milp

from fastnn import QUBO, Ising, Polynomial, anneal
from fastnn._core.threads import ALONE
from fastnn.energy._kernels.constrained import ConstrainedChains
from fastnn.energy.constraints.linear import constrained_space

N = 12
ROWS, COLUMNS = np.kron(np.eye(3), np.ones(4)), np.kron(np.ones(3), np.eye(4))
SQUARE = np.pad(
    np.r_[np.kron(np.eye(3), np.ones(3)), np.kron(np.ones(3), np.eye(3))], [(0, 0), (0, 3)]
)


def on_bits(kind, rng):
    """Constraints on 12 bits, as (A, lb, ub)."""
    weights, planted = rng.integers(1, 30, (3, N)), rng.integers(2, size=N)
    mixed = rng.normal(size=(2, N))
    return {
        "knapsack": [(weights, -np.inf, weights.sum(axis=1) / 2)],
        "cover": [(weights > 15, 1, np.inf)],
        "equality": [(weights[:1], weights[0] @ planted, weights[0] @ planted)],
        "range": [(mixed, mixed @ planted - 0.3, mixed @ planted + 0.3)],
        "count": [(np.full((1, N), -0.1), -0.5, -0.5)],
        "one-hot": [(ROWS, 1, 1), (weights[:1], 0, weights[0, ::4].sum())],
        "at most one": [(ROWS, 0, 1), (np.ones((1, N)), 2, 2)],
        "rectangle": [(ROWS, 1, 1), (COLUMNS, 0, 1)],
        "margins": [(ROWS, 2, 2), (COLUMNS, [1, 2, 1, 2], [1, 2, 1, 2])],
        "permutation": [(SQUARE, 1, 1), (np.eye(N)[[0]] + np.eye(N)[[4]] + np.eye(N)[[10]], 0, 1)],
        "forbidden cell": [(SQUARE, 1, 1), (np.eye(N)[[0]], 0, 0), (np.eye(N)[[11]], 1, 1)],
    }[kind]


KINDS = [
    *("knapsack", "cover", "equality", "range", "count", "one-hot", "at most one"),
    *("rectangle", "margins", "permutation", "forbidden cell"),
]
OBJECTIVES = "dense", "sparse", "ising", "binary", "spin"


def small_case(kind, objective):
    rng = np.random.default_rng(KINDS.index(kind))
    Q = rng.normal(size=(N, N))
    terms = {tuple(rng.choice(N, k % 5, replace=False).tolist()): rng.normal() for k in range(40)}
    problem = {
        "dense": lambda: QUBO(Q, 3),
        "sparse": lambda: QUBO(sparse.csr_array(Q * (rng.random((N, N)) < 0.1))),
        "ising": lambda: Ising(Q[0], Q),
    }.get(objective, lambda: Polynomial(terms, objective, N))()
    parts = [(np.asarray(A, float), lb, ub) for A, lb, ub in on_bits(kind, rng)]
    if objective in ("ising", "spin"):
        parts = [(A / 2, lb - A.sum(axis=1) / 2, ub - A.sum(axis=1) / 2) for A, lb, ub in parts]
    return problem, [LinearConstraint(*part) for part in parts]


def n_broken(constraints, states):
    margins = (np.minimum(states @ c.A.T - c.lb, c.ub - states @ c.A.T) for c in constraints)
    return sum((margin < -1e-9).sum(axis=1) for margin in margins)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("kind", KINDS)
def test_agrees_with_enumeration(kind, objective):
    problem, constraints = small_case(kind, objective)
    every = np.array([*itertools.product((problem._low, 1), repeat=N)])
    lowest = problem.energy(every[n_broken(constraints, every) == 0]).min()
    result = anneal(problem, 8, 300, 0, constraints=constraints)
    assert result.feasible[0]
    assert result.best_energy == pytest.approx(lowest)
    np.testing.assert_array_equal(result.feasible, n_broken(constraints, result.states) == 0)
    np.testing.assert_array_equal(result.energies, problem.energy(result.states))


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("kind", KINDS)
def test_each_move_is_priced_as_a_recomputation_would(kind, objective):
    problem, constraints = small_case(kind, objective)
    space = constrained_space(problem, constraints)
    layout = space.layout
    chains = ConstrainedChains(layout, space.random_rows(1, 0, 0), ALONE, 0, 0, 1.0)
    start = chains.states()
    moves = np.vstack([chains.try_moves(50, links, True) for links in (1, 2, 4)])
    states = moves[:, 3:]
    assert (states != start).any(axis=1).mean() > 0.5
    changes = problem.energy(states) - problem.energy(start)
    np.testing.assert_allclose(moves[:, 0], changes, atol=1e-9)
    # This counts the rows that groups keep too, so no move breaks those.
    np.testing.assert_array_equal(moves[:, 2], n_broken(constraints, states))

    def penalty(x):
        A = sparse.csr_array(layout.rows[::-1], shape=(layout.n_hard, N)).toarray()
        beyond, width = np.maximum(layout.lower - x @ A.T, x @ A.T - layout.upper), layout.width
        corner = (beyond + width) ** 2 / (4 * np.maximum(width, 1e-300))
        return np.where(abs(beyond) < width, corner, np.maximum(beyond, 0)) @ (1 / layout.unit)

    with np.errstate(over="ignore"):
        np.testing.assert_allclose(moves[:, 1], penalty(states) - penalty(start), atol=1e-9)


@pytest.mark.parametrize(
    ("kind", "n_groups", "n_permuted", "n_weighed"),
    [("count", 1, 0, 0), ("one-hot", 3, 0, 1), ("permutation", 3, 3, 1), ("rectangle", 3, 0, 4)],
)
@pytest.mark.parametrize("objective", ["dense", "ising"])
def test_structure_is_recognised(kind, objective, n_groups, n_permuted, n_weighed):
    layout = constrained_space(*small_case(kind, objective)).layout
    assert (len(layout.most), layout.permuted.sum()) == (n_groups, n_permuted)
    assert layout.n_hard == n_weighed


def knapsack(n=40, m=3):
    rng = np.random.default_rng(0)
    weights = rng.integers(1, 1000, (m, n))
    profits = weights.mean(axis=0).round() + rng.integers(500, size=n)
    return QUBO(np.diag(-profits)), LinearConstraint(weights, ub=weights.sum(axis=1) // 4)


@pytest.mark.parametrize(("energy_scale", "row_scale"), [(1, 1), (1e-12, 1e9), (1e12, 1e-9)])
def test_defaults_reach_the_optimum_of_a_knapsack_in_any_units(energy_scale, row_scale):
    problem, limit = knapsack(30)
    best = milp(problem.Q.diagonal(), constraints=limit, integrality=1, bounds=Bounds(0, 1)).fun
    scaled = LinearConstraint(limit.A * row_scale, ub=limit.ub * row_scale)
    result = anneal(QUBO(problem.Q * energy_scale), random_state=0, constraints=scaled)
    assert result.best_energy / energy_scale == pytest.approx(best)


def test_defaults_solve_a_linear_assignment():
    costs = np.random.default_rng(0).integers(1000, size=(25, 25))
    lines = np.r_[np.kron(np.eye(25), np.ones(25)), np.tile(np.eye(25), 25)]
    result = anneal(QUBO(np.diag(costs.ravel())), 4, None, 0, constraints=(lines, 1, 1))
    assert result.best_energy == costs[linear_sum_assignment(costs)].sum()


def test_eight_queens_need_no_objective():
    rows, columns = np.divmod(np.arange(64), 8)
    lines = [np.unique(each)[:, None] == each for each in (rows, columns)]
    diagonals = [np.unique(each)[:, None] == each for each in (rows + columns, rows - columns)]
    rules = [(np.vstack(lines), 1, 1), (np.vstack(diagonals), 0, 1)]
    assert anneal(QUBO(np.zeros((64, 64))), 8, 200, 0, constraints=rules).feasible.all()


def test_the_same_bits_however_it_is_given_or_run():
    problem, limit = knapsack()
    expected = anneal(problem, 40, 60, 0, constraints=limit, n_threads=1).states
    by_row = [LinearConstraint(row, ub=ub) for row, ub in zip(limit.A, limit.ub, strict=True)]
    with ThreadPoolExecutor(2) as pool:
        for options in [
            {"constraints": limit, "n_threads": 3},
            {"constraints": limit, "executor": pool},
            {"constraints": LinearConstraint(sparse.coo_array(limit.A), ub=limit.ub)},
            {"constraints": (limit.A.tolist(), -np.inf, limit.ub)},
            {"constraints": tuple(by_row)},
        ]:
            np.testing.assert_array_equal(anneal(problem, 40, 60, 0, **options).states, expected)


def test_a_contradiction_is_named_and_no_read_passes():
    rules = [LinearConstraint(np.ones(4), 1, 1), LinearConstraint([[1, 0, 0, 0], [1] * 4], [0, 3])]
    message = r"No read is feasible.*row 1 of constraints\[1\] is 1, but must be at least 3"
    with pytest.warns(UserWarning, match=message):
        result = anneal(QUBO(-np.eye(4)), 4, 50, 0, constraints=rules, target_energy=0)
    assert not result.feasible.any()
    assert result.stop_reason != "target_energy"


def test_rounding_is_forgiven_and_nothing_more():
    problem = QUBO(-np.eye(2))
    assert anneal(problem, 2, 20, 0, constraints=([0.1, 0.2], 0, 0.3)).best_energy == -2
    assert anneal(problem, 2, 20, 0, constraints=([1e14, 1e14], 0, 2e14 - 1)).best_energy == -1


def test_a_given_start_is_kept_or_mended():
    problem, limit = knapsack()
    good = anneal(problem, 4, 300, 0, constraints=limit)
    again = anneal(problem, 4, 2, 1, constraints=limit, initial_states=good.best_state)
    assert (again.energies <= good.best_energy).all()
    for kind in "permutation", "knapsack":
        problem, rules = small_case(kind, "dense")
        assert anneal(problem, 4, 2, 0, constraints=rules, initial_states=np.ones(N)).feasible.all()


def test_a_time_limit_holds_on_a_large_problem():
    rng = np.random.default_rng(0)
    problem = QUBO(sparse.diags(rng.normal(size=(2, 60_000)), [0, 1], shape=(60_000, 60_000)))
    limit = LinearConstraint(rng.integers(1, 100, 60_000), ub=10**6)
    started = time.process_time()
    assert anneal(problem, 8, constraints=limit, max_time=0.1, n_threads=1).feasible.all()
    assert time.process_time() - started < 1.5


def test_limits_end_the_search():
    problem, limit = knapsack()
    started = time.monotonic()
    assert anneal(problem, constraints=limit, max_time=0.05).stop_reason == "max_time"
    result = anneal(problem, constraints=limit, max_time=60, target_energy=-5000)
    assert (result.stop_reason, result.feasible[0]) == ("target_energy", True)
    assert time.monotonic() - started < 10


@pytest.mark.parametrize("rule", ["metropolis", "gibbs", "logistic"])
def test_an_empty_list_constrains_nothing(rule):
    assert anneal(QUBO(-np.eye(3)), 2, 20, 0, constraints=[], rule=rule).best_energy == -3


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (LinearConstraint(np.ones(3)), "a column for each of the 2 variables"),
        (LinearConstraint([1, np.nan]), "NaN"),
        ([LinearConstraint([1, 1], 2, 1)], r"Row 0 of constraints\[0\] has lb=2"),
        (LinearConstraint([1, 1], np.nan), "no value meets"),
        (([1, 1], [0, 0], 1), "one for each row"),
        ({"type": "eq"}, "must be a scipy.optimize.LinearConstraint"),
    ],
)
def test_bad_constraints_are_refused(constraints, message):
    with pytest.raises((TypeError, ValueError), match=message):
        anneal(QUBO(np.eye(2)), constraints=constraints)
