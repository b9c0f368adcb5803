"""The driver of the sweeps."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastnn import Ising
from fastnn._core.threads import ALONE
from fastnn.energy._kernels.chains import random_states
from fastnn.energy.moves import SingleFlips
from fastnn.energy.sweeping import Sweeper

RING = Ising(0.5, sparse.eye_array(50, k=1))
TEMPERATURES = np.outer(np.linspace(2, 1, 20), [0, 0.3, 1, 3, 9])


def test_each_chain_follows_its_own_temperatures(isa):
    moves, spins = SingleFlips.for_minima(RING, "gibbs", 0, 5), random_states(5, 50, 0)
    together = Sweeper(moves, spins, ALONE, 3, per_chain=True)
    together.sweep(TEMPERATURES)
    for chain, state in enumerate(together.states()):
        lone = SingleFlips.for_minima(RING, "gibbs", 0, 1)
        alone = Sweeper(lone, spins[chain : chain + 1], ALONE, 3, first_chain=chain)
        alone.sweep(TEMPERATURES[:, chain])
        assert_array_equal(state, alone.states()[0])


def test_grouped_chains_refuse_a_temperature_each():
    sweeper = Sweeper(SingleFlips(RING, "gibbs", np.float32), random_states(5, 50, 0), ALONE, 3)
    with pytest.raises(ValueError, match="share a temperature"):
        sweeper.sweep(TEMPERATURES)


def test_a_fall_to_a_sample_is_rounded_only_where_that_is_faithful():
    J = RING.J.copy()
    J.data = np.random.default_rng(0).normal(size=J.nnz)

    def coarse_above(h):
        return SingleFlips.for_samples(Ising(h, J), "gibbs", 1, 32, sampled_at=1).coarse_above

    assert 1 < coarse_above(None) == coarse_above(0.3) < 2
    assert coarse_above(1e-5) == np.inf


def test_a_cold_fall_leaves_float32_before_its_rounding_is_felt():
    J = np.triu(np.random.default_rng(0).normal(size=(40, 40)), 1)
    problem, temperatures = Ising(0, J), np.geomspace(10, 0.01, 200)
    moves = SingleFlips.for_samples(problem, "metropolis", 0.01, 32, sampled_at=0.01)
    assert (moves.dtype, moves.packed) == (np.float64, False)
    assert 0.1 < moves.coarse_above < 1
    sweeper = Sweeper(moves, random_states(32, 40, 0), ALONE, 3)
    sweeper.sweep(temperatures)
    spins = sweeper.states()
    assert (spins * (spins @ (J + J.T)) < 0.1).all()  # each ends in a minimum
