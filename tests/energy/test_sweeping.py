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
