import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import fastnn
from fastnn import QUBO, BoltzmannMachine, Ising
from fastnn._core.threads import ALONE
from fastnn.energy._kernels.chains import random_states
from fastnn.energy.sampling import N_DRAWS, ClusterChains, split_r_hat
from tests.defaults import spin_systems as systems
from tests.reference.energy import every_state


def magnet(n=10, field=0.0, **options):
    """At a temperature of 1, no single flips lead from one of its two valleys to the other."""
    problem = Ising(field, -np.triu(np.ones((n, n)), 1))
    return BoltzmannMachine.from_problem(problem, random_state=0, **options)


def three_valleys():
    patterns = np.random.default_rng(0).choice([-1, 1], (3, 40))
    problem = Ising(0, -np.triu(patterns.T @ patterns, 1) / 4)
    return BoltzmannMachine.from_problem(problem, random_state=0)


@pytest.mark.parametrize("held", [np.array, sparse.csr_array])
def test_a_problems_energies_are_kept_but_for_a_constant(held):
    matrix, bits = np.random.default_rng(0).normal(size=(5, 5)), every_state(5, 0)
    ising = Ising(matrix[0], held(matrix), 3)
    for problem, states in (QUBO(held(matrix), 2), bits), (ising, 2 * bits - 1):
        machine = BoltzmannMachine.from_problem(problem)
        assert np.ptp(machine.energy(bits) - problem.energy(states)) < 1e-12
        assert sparse.issparse(machine.weights) == (held is sparse.csr_array)
    with pytest.raises(TypeError, match="Ising or a QUBO"):
        BoltzmannMachine.from_problem(matrix)


def test_chains_start_from_given_states_and_go_on_in_turn():
    machine, starts = magnet(), np.outer([1, 0, 0, 1, 1], np.ones(10))
    first = machine.sample(2, burn_in=0, initial_states=starts)
    assert_array_equal(np.vstack([first, machine.sample(8, burn_in=0)]), np.tile(starts, (2, 1)))
    assert machine.r_hat() > 5
    assert machine.sample(30, initial_states=starts[0], clamped={3: 0}).sum() == 30 * 9
    assert not machine.sample(30, initial_states=starts[1]).any()
    assert not machine.sample(200).any()
    assert machine.r_hat() < 1.2
    assert 0.3 < machine.sample(200, 1.1).mean() < 0.7
    with pytest.warns(ConvergenceWarning, match="initial_states"):
        assert_array_equal(machine.sample(5, initial_states=starts), starts)


@pytest.mark.parametrize("states", [np.ones(9), -np.ones(10), np.ones((2, 10)), np.ones((0, 10))])
def test_wrong_initial_states_are_named(states):
    with pytest.raises(ValueError, match="initial_states"):
        magnet().sample(5, n_chains=3, initial_states=states)


@pytest.mark.parametrize(("make", "T"), [(magnet, 30), (magnet, 1), (three_valleys, 1)])
def test_chains_are_saved_and_r_hat_leaves_them_alone(make, T, tmp_path):
    machine = make()
    with pytest.raises(ValueError, match="sample first"):
        machine.r_hat()
    machine.sample(7, T)
    fastnn.save(machine, tmp_path / "machine")
    twins = fastnn.load(tmp_path / "machine"), pickle.loads(pickle.dumps(machine))
    assert (machine.r_hat() < 1.2) == (make is magnet)
    expected = machine.sample(50, T)
    for twin in twins:
        assert_array_equal(twin.sample(50, T), expected)


def test_damaged_chains_are_refused():
    machine = magnet()
    machine.sample(1)
    for spins, n in (
        (np.zeros((2, 10), "b"), 10),
        (np.ones((2, 9), "b"), 10),
        (np.ones((2, 9), "b"), 9),
    ):
        state = machine.__getstate__()
        state["attributes"]["_chains"] |= {"spins": spins, "clamps": np.full(n, -1, "b")}
        with pytest.raises(fastnn.LoadError, match="disagree"):
            object.__new__(BoltzmannMachine).__setstate__(state)


@pytest.mark.parametrize("name", ["_seed", "_calls"])
def test_the_largest_seed_wraps_around(name):
    machine = magnet()
    state = machine.__getstate__()
    state["attributes"][name] = 2**64 - 1
    machine.__setstate__(state)
    assert 0.3 < machine.sample(500).mean() < 0.7
    assert machine.r_hat() < 1.2
    assert np.ptp(machine.cool().best_state) == 0


def test_split_r_hat_is_the_textbooks():
    rng = np.random.default_rng(0)
    halves = 100 * (rng.normal(size=(N_DRAWS, 6, 1)) + rng.normal(size=(6, 1)))
    within, between = halves.var(axis=0, ddof=1).mean(), N_DRAWS * halves.mean(axis=0).var(ddof=1)
    expected = np.sqrt(((N_DRAWS - 1) * within + between) / N_DRAWS / within)
    assert split_r_hat(halves.mean(axis=0), halves.var(axis=0)) == pytest.approx(expected, 1e-5)


def test_cluster_moves_alone_sample_a_frustrated_system():
    rng = np.random.default_rng(0)
    h, J = rng.normal(size=7) / 2, np.triu(rng.normal(size=(7, 7)), 1) / 2
    chains = ClusterChains(Ising(h, J), 1.3, random_states(500, 7, 0), ALONE, 0)
    draws = []
    for _ in range(100):
        chains.flip_clusters()
        draws.append(chains.states())
    spins = np.concatenate(draws[20:])
    assert_allclose(systems.moments(spins), systems.exact_moments(h, J, 1.3), atol=0.03)


@pytest.mark.parametrize(("side", "sign"), [(64, -1), (110, 1)])
def test_large_lattices_have_onsagers_order(side, sign):
    machine = systems.as_machine(np.zeros(side**2), sign * systems.torus(side))
    pattern = (-sign) ** np.indices((side, side)).sum(axis=0).ravel()
    order = (2 * machine.sample(16, 2.0) - 1) @ pattern / side**2
    assert np.abs(order).mean() == pytest.approx(0.911, abs=0.01)


def test_a_critical_lattice_has_its_known_order():
    """Finite-size scaling: the mean |m| is 1.01 L^(-1/8)."""
    machine = systems.as_machine(np.zeros(40**2), -systems.torus(40))
    order = (2 * machine.sample(1000, 2.269) - 1).mean(axis=1)
    assert np.abs(order).mean() == pytest.approx(1.01 * 40**-0.125, abs=0.03)


def test_cluster_moves_give_the_same_samples_on_any_threads():
    problem = Ising(0.001, -systems.torus(32))
    one, two = (BoltzmannMachine.from_problem(problem, random_state=0, n_threads=n) for n in (1, 2))
    assert_array_equal(one.sample(100, 2.0), two.sample(100, 2.0))
