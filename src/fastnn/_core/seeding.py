"""From `random_state` to NumPy's generator and to the kernels' seeds."""

import numpy as np

from .types import Seed


def generator(random_state: Seed) -> np.random.RandomState:
    if isinstance(random_state, np.random.Generator):
        return np.random.RandomState(random_state.bit_generator)
    if isinstance(random_state, np.random.RandomState):
        return random_state
    if random_state is None:  # as in scikit-learn, so that np.random.seed has its effect
        return np.random.mtrand._rand
    return np.random.RandomState(random_state)


def draw_seed(random_state: Seed) -> int:
    """A kernel's whole random state: it derives a stream for each epoch or read from this."""
    if isinstance(random_state, (int, np.integer)):  # seeding a generator outlasts a small job
        return (int(random_state) + 1) * 0x9E3779B97F4A7C15 % 2**63
    return int(generator(random_state).randint(2**63 - 1, dtype=np.int64))
