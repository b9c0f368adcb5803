import doctest
import time
import unittest

import dimod
import dimod.testing
import numpy as np
import pytest

import fastnn.dimod
from fastnn.dimod import SimulatedAnnealingSampler

sample = SimulatedAnnealingSampler().sample
PAIR = dimod.BQM({"a": 0.5, (0, 1): -0.2}, {("a", (0, 1)): 1}, 3, "SPIN")


@dimod.testing.load_sampler_bqm_tests(SimulatedAnnealingSampler)
class TestDimodsOwnChecks(unittest.TestCase):
    def test_api(self):
        dimod.testing.assert_sampler_api(SimulatedAnnealingSampler())


def test_docstring():
    assert not doctest.testmod(fastnn.dimod.quadratic).failed


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_finds_the_optimum_repeatably(vartype):
    bqm = dimod.generators.gnp_random_bqm(12, 0.5, vartype, random_state=0)
    found = sample(bqm, num_reads=20, seed=1)
    assert found.first.energy == pytest.approx(dimod.ExactSolver().sample(bqm).first.energy)
    assert (found.record.sample == sample(bqm, num_reads=20, seed=1).record.sample).all()
    assert 0 < found.info["beta_range"][0] < found.info["beta_range"][1]


@pytest.mark.parametrize(("rule", "beta"), [("Gibbs", 0), ("Gibbs", 0.7), ("Metropolis", 0.7)])
def test_a_given_beta_samples_without_a_descent(rule, beta):
    options = {"beta_schedule_type": "custom", "beta_schedule": [beta], "num_sweeps_per_beta": 50}
    found = sample(PAIR, num_reads=4000, seed=0, proposal_acceptance_criteria=rule, **options)
    levels = dimod.ExactSolver().sample(PAIR).record.energy
    shares, weights = np.isclose(found.record.energy[:, None], levels), np.exp(-beta * levels)
    assert shares.mean(axis=0) == pytest.approx(weights / weights.sum(), abs=0.03)
    assert found.info["beta_range"] == [beta, beta]


@pytest.mark.parametrize("options", [{"num_sweeps": 0}, {"beta_range": (100, 100)}])
def test_initial_states_keep_their_labels_and_order(options):
    starts = [[0, 1], [1, 0]], [(0, 1), "a"]
    found = sample(
        PAIR, num_reads=3, initial_states=starts, initial_states_generator="tile", **options
    )
    assert [row["a"] for row in found.samples(sorted_by=None)] == [1, -1, 1]


def test_interruption_and_empty_models():
    assert len(sample(PAIR, num_reads=5, interrupt_function=iter([0, 1]).__next__)) == 2
    assert sample(dimod.BQM({}, {}, 2, "BINARY"), num_reads=3).record.energy.tolist() == [2] * 3


def test_a_large_model_stays_sparse():
    chain = dimod.BQM({}, {(i, i + 1): 1 for i in range(100_000)}, 0, "SPIN")
    assert sample(chain, num_sweeps=5).first.energy < -50_000


@pytest.mark.parametrize(
    "options",
    [
        {"max_time": -1},
        {"beta_range": (1, np.nan)},
        {"beta_range": (0, 1)},
        {"beta_range": (1,)},
        {"beta_schedule": [1]},
        {"beta_schedule": [-1], "beta_schedule_type": "custom"},
        {"num_sweeps": 2, "beta_schedule": [1], "beta_schedule_type": "custom"},
        {"num_sweeps_per_beta": 7},
        {"num_reads": 0},
    ],
)
def test_refusals(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sample(PAIR, **options)


def test_an_unknown_parameter_warns():
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning):
        sample(PAIR, annealing_time=20)


@pytest.mark.parametrize("randomize_order", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {"beta_range": (0.1, np.inf)},
        {"beta_range": (0, np.inf), "beta_schedule_type": "linear"},
        {"beta_range": (np.inf, np.inf)},
        {"beta_schedule": [0, 1] + [np.inf] * 30, "beta_schedule_type": "custom"},
    ],
)
def test_an_infinite_beta_ends_in_minima(options, randomize_order):
    bqm = dimod.generators.ran_r(3, 10, seed=0)
    found = sample(bqm, num_reads=8, seed=0, randomize_order=randomize_order, **options)
    assert found.info["beta_range"][1] == np.inf
    for state, energy in zip(found.record.sample, found.record.energy, strict=True):
        assert bqm.energies((state * (1 - 2 * np.eye(10)), found.variables)).min() >= energy


@pytest.mark.parametrize(
    "options", [{}, {"num_sweeps": 10**6}, {"num_sweeps": 10**6, "interrupt_function": bool}]
)
def test_max_time_ends_the_run_cold(options):
    chain = dimod.BQM({}, {(i, i + 1): 1 for i in range(20_000)}, 0, "SPIN")
    started = time.monotonic()
    found = sample(chain, num_reads=4, max_time=0.1, seed=0, **options)
    assert time.monotonic() - started < 5  # a million sweeps take a minute
    assert len(found) == 4
    assert found.first.energy < -12_000


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_target_energy_ends_the_run(vartype):
    bqm = dimod.generators.gnp_random_bqm(8, 0.5, vartype, random_state=0)
    bqm.offset, started = 100, time.monotonic()
    best = dimod.ExactSolver().sample(bqm).first.energy
    found = sample(bqm, num_reads=4, max_time=60, target_energy=best, seed=0)
    assert found.first.energy == pytest.approx(best)
    assert time.monotonic() - started < 30
    assert len(sample(bqm, num_reads=50, target_energy=best, interrupt_function=bool, seed=0)) < 50
