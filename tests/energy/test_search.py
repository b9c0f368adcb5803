from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fastnn import Ising, anneal
from fastnn._core.threads import team_for
from fastnn.energy._kernels.chains import random_states
from fastnn.energy._kernels.crossover import cross
from fastnn.energy.schedules import Schedule
from tests.defaults.spin_systems import torus
from tests.energy.test_annealing import assert_local_minima, glass


def lattice_glass(side):
    J = torus(side)
    J.data = np.random.default_rng(0).choice([-1.0, 1.0], J.nnz)
    return Ising(None, J)


def plain_crossover(problem, spins, donor):
    differing = np.flatnonzero(spins != donor)
    count, clusters = connected_components(problem.J[differing][:, differing], directed=False)
    for cluster in range(count):
        trial = spins.copy()
        trial[differing[clusters == cluster]] *= -1
        spins = min(spins, trial, key=problem.energy)
    return spins


@pytest.mark.parametrize("biased", [True, False])
def test_crossover_takes_each_better_cluster(biased):
    h, J = glass(90, 0, 0.015)
    problem = Ising(h * biased, sparse.csr_array(np.triu(J, 1)))
    spins, donors = random_states(7, 90, 0), random_states(7, 90, 1)
    expected = [plain_crossover(problem, *pair) for pair in zip(spins, donors, strict=True)]
    if not biased:
        expected = [plain_crossover(problem, *pair) for pair in zip(expected, -donors, strict=True)]
    with team_for(2, 1e12) as team:
        cross(problem._hamiltonian.weights, problem.h, spins, donors, team)
    assert_allclose(problem.energy(spins), problem.energy(expected))
    assert (problem.energy(spins) <= problem.energy(donors) + 1e-9).all()


def test_the_rest_of_a_schedule():
    places = np.linspace(0, 1, 9)
    for whole in Schedule(np.array([8.0, 2, 1]), np.array([0, 0.7, 1])), Schedule(np.arange(4.0)):
        assert_allclose(whole.after(0.5).at(places), whole.at(0.5 + places / 2))


def test_a_timed_search_beats_long_runs_with_short_ones_on_any_threads():
    problem = lattice_glass(50)
    target = anneal(problem, n_sweeps=10_000, random_state=0).best_energy - 4
    limits = {"max_time": 600, "target_energy": target, "random_state": 0}
    result = anneal(problem, n_threads=1, **limits)
    assert (result.stop_reason, len(result.states)) == ("target_energy", 32)
    assert result.best_energy <= target
    assert result.n_sweeps < 1000
    assert_array_equal(result.energies, problem.energy(result.states))
    with ThreadPoolExecutor(2) as pool:
        for options in {"n_threads": 3}, {"executor": pool}:
            assert_array_equal(anneal(problem, **limits, **options).states, result.states)


@pytest.mark.parametrize("density", [1, 0.02])
@pytest.mark.parametrize(
    "options", [{"n_sweeps": 4}, {"temperatures": (99, 99), "n_sweeps": 4}, {"max_time": 1e-9}]
)
def test_no_read_ends_worse_than_its_start(density, options):
    problem = Ising(*glass(200, 0, density))
    starts = anneal(problem, 3, random_state=0)
    result = anneal(problem, initial_states=starts.states, random_state=1, **options)
    assert (result.energies <= starts.energies).all()
    assert_local_minima(problem, result)


def test_a_start_that_a_fresh_run_cannot_match_is_improved():
    problem = lattice_glass(64)
    start = anneal(problem, n_sweeps=5000, random_state=0)
    assert anneal(problem, random_state=1).best_energy > start.best_energy
    result = anneal(problem, initial_states=start.best_state, random_state=1)
    assert result.energies.mean() < start.best_energy


def test_a_limited_run_keeps_the_best_that_it_saw():
    problem, cold = lattice_glass(20), np.geomspace(2, 0.2, 500)
    seen = anneal(problem, 8, schedule=cold, random_state=0)
    melted = anneal(problem, 8, schedule=[*cold, 99, 99], random_state=0, target_energy=-1e9)
    assert melted.energies.mean() <= 0.995 * seen.energies.mean()


def test_verbose_shows_the_best_energy_and_changes_nothing(capsys):
    problem = Ising(*glass(30))
    quiet = anneal(problem, random_state=0)
    assert not capsys.readouterr().err
    assert_array_equal(anneal(problem, random_state=0, verbose=True).states, quiet.states)
    shown = capsys.readouterr().err
    assert "1000/1000" in shown
    assert f"{quiet.best_energy:.10g}" in shown
