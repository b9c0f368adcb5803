import pickle
import signal
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastnn import QUBO, Ising, anneal
from fastnn.energy import annealer
from fastnn.energy.sweeping import Sweeper
from tests.reference.energy import every_state, lowest_energy

dense_and_sparse = pytest.mark.parametrize("held", [np.array, sparse.csr_array])


def glass(n, seed=0, density=1.0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=n), rng.normal(size=(n, n)) * (rng.random((n, n)) < density)


def assert_local_minima(problem, result):
    assert_allclose(result.energies, problem.energy(result.states), rtol=1e-13)
    assert (np.diff(result.energies) >= 0).all()
    flip, total = np.eye(problem.n_variables, dtype=bool), isinstance(problem, QUBO)
    for state, energy in zip(result.states, result.energies, strict=True):
        neighbours = problem.energy(np.where(flip, total - state, state))
        assert neighbours.min() >= energy - 1e-13 * abs(energy)


@pytest.fixture
def swept(monkeypatch):
    """The temperatures of all sweeps."""
    seen, sweep = [], Sweeper.sweep

    def watched(self, temperatures):
        seen.extend(temperatures)
        sweep(self, temperatures)

    monkeypatch.setattr(Sweeper, "sweep", watched)
    return seen


@dense_and_sparse
def test_energies_and_conversions(held):
    (h, J), s, x = glass(5), every_state(5), every_state(5, 0)
    ising, qubo = Ising(h, held(J), 2), QUBO(held(J), 2)
    assert_allclose(ising.energy(s), s @ h + (s @ J * s).sum(axis=1) + 2)
    assert_allclose(qubo.energy(x), (x @ J * x).sum(axis=1) + 2)
    assert_allclose(ising.to_qubo().energy(x), ising.energy(s))
    assert_allclose(qubo.to_ising().energy(s), qubo.energy(x))
    assert type(ising.to_qubo().Q) is type(qubo.to_ising().J) is type(held(J))


@pytest.mark.parametrize("rule", ["metropolis", "gibbs", "logistic"])
@pytest.mark.parametrize("seed", range(4))
def test_the_optimum_of_20_variables_is_found(rule, seed):
    h, J = glass(20, seed, [1, 0.1][seed % 2])
    for problem in Ising(h, J), Ising(h, sparse.csr_array(J)).to_qubo():
        result = anneal(problem, rule=rule, random_state=seed)
        assert result.best_energy == pytest.approx(lowest_energy(h, J))
        assert_local_minima(problem, result)


@dense_and_sparse
@pytest.mark.parametrize("scale", [1e-300, 1e-40, 1e-3, 1e3, 1e40, 1e290])
def test_temperatures_follow_the_scale(held, scale):
    h, J = glass(14)
    found = anneal(Ising(h * scale, held(J * scale)), random_state=0).best_energy
    assert found / scale == pytest.approx(lowest_energy(h, J))
    assert (anneal(Ising(scale, held(np.zeros((100, 100)))), 3).states == -1).all()


def test_small_terms_count_beside_huge_ones():
    h, J = glass(12)
    problem = Ising(np.r_[1e9, h], sparse.block_diag([[[0]], sparse.coo_array(J)]))
    result = anneal(problem, random_state=0)
    assert result.best_energy + 1e9 == pytest.approx(lowest_energy(h, J), abs=1e-5)
    assert_local_minima(problem, result)


@dense_and_sparse
@pytest.mark.parametrize(
    ("h", "J", "best"),
    [([2], [[0]], -2), (None, [[0, 0], [0, 0]], 0), ([0.1, 0], [[3, 0], [0, 4]], 7 - 0.1)],
)
def test_degenerate_problems(held, h, J, best):
    assert anneal(Ising(h, held(J))).best_energy == pytest.approx(best, rel=1e-15)


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_duplicate_entries_add_up_without_wrapping_around(dtype):
    data = np.full(3, 100, dtype)
    for J in (
        sparse.coo_array((data.copy(), ([0, 0, 0], [1, 1, 1])), (2, 2)),
        sparse.csr_array((data.copy(), [1, 1, 1], [0, 3, 3]), (2, 2)),
    ):
        assert anneal(Ising(None, J)).best_energy == -300
        assert_array_equal(J.data, data)


@pytest.mark.parametrize("weight", [np.int8(-127), np.int16(-200), np.int64(-(2**62))])
def test_large_sums_do_not_wrap_around(weight):
    problem = Ising(None, np.full((300, 300), weight))
    assert anneal(problem, 2, 10).best_energy == 300**2 * float(weight)


@pytest.mark.parametrize(("n", "density"), [(40, 1), (150, 1), (300, 0.01)])
def test_threads_executors_and_other_reads_change_nothing(n, density):
    problem = Ising(*glass(n, 0, density))
    alone = anneal(problem, 70, 200, 0, n_threads=1)
    with ThreadPoolExecutor(2) as pool:
        for options in {"n_threads": 2}, {"n_threads": 5}, {"executor": pool}:
            other = anneal(pickle.loads(pickle.dumps(problem)), 70, 200, 0, **options)
            assert_array_equal(other.states, alone.states)
            assert_array_equal(other.energies, alone.energies)
    assert {*map(bytes, anneal(problem, 9, 200, 0).states)} <= {*map(bytes, alone.states)}


def test_the_target_stops_the_run_at_one_place_on_any_threads():
    problem = Ising(*glass(300, 0, 0.01))
    one, many = (anneal(problem, 40, 10**6, 0, target_energy=0, n_threads=n) for n in (1, 3))
    assert (one.stop_reason, one.n_sweeps) == ("target_energy", annealer.SWEEPS_PER_CHECK)
    assert_array_equal(one.states, many.states)
    assert anneal(problem, 2, 10, target_energy=-1e9).stop_reason == "n_sweeps"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"temperatures": (8, 1), "n_sweeps": 4}, [8, 4, 2, 1]),
        ({"schedule": [1, 5, 0]}, [1, 5, 0]),
        ({"schedule": [3, 2, 1], "n_sweeps": 12}, np.repeat([3, 2, 1], 4)),
        ({"schedule": [2], "n_sweeps": 3, "max_time": 1000}, [2, 2, 2]),
        ({"temperatures": (1e200, 1e-200), "n_sweeps": 3}, [1e200, 1, 1e-200]),
    ],
)
def test_schedules(swept, options, expected):
    assert anneal(Ising(*glass(9)), 2, **options).n_sweeps == len(expected)
    assert_allclose(swept, expected)


@dense_and_sparse
def test_one_sweep_ends_in_minima_which_stay_put_as_initial_states(held):
    problem = QUBO(held(glass(50)[1]))
    result = anneal(problem, 7, 1)
    assert_local_minima(problem, result)
    again = anneal(problem, initial_states=result.states, schedule=[0])
    assert_array_equal(again.states, result.states)
    again = anneal(problem, 3, initial_states=result.states[-1], schedule=[0])
    assert_array_equal(again.states, result.states[[-1] * 3])


@pytest.mark.parametrize("options", [{}, {"n_reads": 3}, {"n_reads": 3, "n_sweeps": 10**12}])
@pytest.mark.parametrize("max_time", [1e-9, 0.05])
def test_max_time_ends_in_minima(options, max_time):
    problem = Ising(*glass(30))
    result = anneal(problem, max_time=max_time, **options)
    assert (result.stop_reason, len(result.states)) == ("max_time", options.get("n_reads", 32))
    assert_local_minima(problem, result)


@pytest.mark.parametrize("n_threads", [1, 2])
def test_ctrl_c_ends_the_run_and_its_threads(n_threads):
    problem, running = Ising(*glass(100)), set(sys._current_frames())
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])

    def run():
        timer.start()
        anneal(problem, 8, 10**12, n_threads=n_threads)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run()
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGINT, handler)
    assert set(sys._current_frames()) <= running


def test_a_million_sparse_spins_take_little_memory():
    n = 10**6
    J = sparse.diags([np.ones(n - 1)], [1])
    tracemalloc.start()
    try:
        result = anneal(Ising(None, J), 8, 5, 0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.best_energy < -0.6 * n
    assert peak < 150 * J.nnz + 25 * 8 * n


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda p: Ising([1], np.eye(2)), "h must have 2"),
        (lambda p: Ising([1e308, 1e308], np.eye(2)), "h is so large"),
        (lambda p: QUBO([[1e308]]), "Q is so large"),
        (lambda p: QUBO([[1, 2]]), "square"),
        (lambda p: QUBO(sparse.csr_array([[np.nan]])), "NaN"),
        (lambda p: QUBO(sparse.csr_array([[1j]])), "[Cc]omplex"),
        (lambda p: p.energy([0, 1]), "only -1 and 1"),
        (lambda p: anneal(np.eye(2)), "Ising or a QUBO"),
        (lambda p: anneal(p, 0), "n_reads"),
        (lambda p: anneal(p, schedule=[1, -1]), "schedule"),
        (lambda p: anneal(p, temperatures=(1, 0)), "temperatures"),
        (lambda p: anneal(p, 3, initial_states=np.ones((2, 2))), "2 initial_states for 3"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(ValueError, match=words):
        call(Ising(None, np.eye(2)))


def test_sweeps_at_zero_temperature_never_climb():
    h, J = glass(300)
    h[0] = 1.6e4  # 16 bits cannot hold this beside the others
    problem = Ising(h, sparse.csr_array(J * (np.random.default_rng(0).random(J.shape) < 0.02)))
    start = anneal(problem, 2, temperatures=(3, 0.02), random_state=0).best_state
    assert (anneal(problem, 3, schedule=[0] * 5, initial_states=start).states == start).all()
