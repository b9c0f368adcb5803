"""Constraints, labels and clamps, used together with each kind of problem."""

import itertools

import numpy as np
import pytest
from scipy.optimize import LinearConstraint

from fastnn import QUBO, BoltzmannMachine, anneal
from fastnn.problems import MaxCut, QuadraticAssignment, TravellingSalesman


def permutation_problems(n):
    flow, distance = np.random.default_rng(0).integers(1, 20, (2, n, n))
    return TravellingSalesman(distance), QuadraticAssignment(flow, distance)


@pytest.mark.parametrize("problem", permutation_problems(3))
def test_a_state_that_is_no_permutation_is_not_feasible(problem):
    two_in_a_row = LinearConstraint([1, 1] + [0] * 7, lb=2)
    with pytest.warns(UserWarning, match="No read is feasible"):
        result = anneal(problem, 4, 50, 0, constraints=two_in_a_row)
    assert not result.feasible.any()


@pytest.mark.parametrize("problem", permutation_problems(6))
@pytest.mark.parametrize("seed", range(3))
def test_constrained_permutations_agree_with_enumeration(problem, seed):
    states = np.array([problem.encode(order) for order in itertools.permutations(range(6))])
    sizes = np.random.default_rng(seed).integers(0, 10, 36)
    limit = np.quantile(states @ sizes, 0.02)
    result = anneal(problem, random_state=0, constraints=LinearConstraint(sizes, ub=limit))
    assert result.feasible[0]
    assert all(problem.decode(state).valid for state in result.states[result.feasible])
    assert result.best_energy == problem.energy(states[states @ sizes <= limit]).min()


def test_constraints_cover_clamped_units_too():
    problem = QUBO(np.random.default_rng(0).integers(-5, 6, (6, 6)))
    states = np.array(list(itertools.product([0, 1], repeat=6)))
    allowed = states[(states.sum(axis=1) == 3) & (states[:, 0] == 1) & (states[:, 4] == 0)]
    machine = BoltzmannMachine.from_problem(problem, random_state=0)
    result = machine.cool(clamped={0: 1, 4: 0}, constraints=LinearConstraint(np.ones(6), 3, 3))
    assert result.best_state.tolist() in allowed.tolist()
    assert result.best_energy == problem.energy(allowed).min()


def test_pandas_labels_are_kept():
    pd = pytest.importorskip("pandas")
    result = anneal((pd.Series({"a": 1, "b": -1}), {("a", "b"): 0.1}), random_state=0)
    assert result.best_sample == {"a": -1, "b": 1}
    either, start = {("a", "a"): -1, ("b", "b"): -1, ("a", "b"): 3}, {"b": 1, "a": 0}
    for given in pd.Series(start), pd.DataFrame([start]):
        assert anneal(either, initial_states=given, target_energy=-1).best_sample == start


def test_from_problem_refuses_a_dimod_model_by_name():
    dimod = pytest.importorskip("dimod")
    with pytest.raises(TypeError, match="an Ising or a QUBO, not BinaryQuadraticModel"):
        BoltzmannMachine.from_problem(dimod.BQM({"a": 1}, {}, 0, "SPIN"))


def test_a_bound_of_none_is_explained():
    with pytest.raises(ValueError, match="For no bound"):
        anneal(QUBO([[1]]), constraints=([1], None, 1))


def test_decode_takes_a_sample_by_label():
    problem = MaxCut(pytest.importorskip("networkx").path_graph("abc"))
    assert problem.decode({"b": 1, "c": -1, "a": -1})[:3] == (True, {"b"}, 2)
    assert problem.decode({"a": 1}).reason == "The state has no value for the variable 'b'."
