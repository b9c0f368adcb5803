"""Class probabilities for the units of a map, each of which has won only a few rows."""

import numpy as np
from scipy import sparse

from .._core.types import Array
from .map_state import MapState

# What is tried: the weight of a neighbour's row, and the rows' worth of the overall shares.
NEIGHBOUR_WEIGHTS = np.array([0, 0.01, 0.03, 0.1, 0.3, 0.6])
PRIOR_ROWS = np.array([0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300])


def pooled_shares(model: MapState, counts: Array) -> Array:
    """From the rows of each class that each unit won, those of its neighbours, and the prior.

    The blend is the one with the least leave-one-out log-loss. A unit that won no row takes the
    shares of the nearest that did.
    """
    edges, sizes = model.grid.edges, counts.sum(axis=1)
    around = sparse.csr_array((np.ones(len(edges[0])), edges), (len(counts),) * 2) @ counts
    prior = counts.sum(axis=0) / sizes.sum()

    units, classes = np.nonzero(counts)
    own = counts[units, classes]
    left_out = np.minimum(own, 1)
    # A class of one row cannot be foretold from the others, so it has no say.
    say = own * (counts.sum(axis=0)[classes] > left_out)
    weight, rows = NEIGHBOUR_WEIGHTS[:, None, None], PRIOR_ROWS[:, None]
    right = own - left_out + weight * around[units, classes] + rows * prior[classes]
    total = sizes[units] - left_out + weight * around.sum(axis=1)[units] + rows
    losses = -(say * np.log(np.maximum(right / total, 1e-300))).sum(axis=-1)
    i, j = np.unravel_index(losses.argmin(), losses.shape)

    around *= NEIGHBOUR_WEIGHTS[i]
    around += counts
    around += PRIOR_ROWS[j] * prior
    around /= around.sum(axis=1, keepdims=True)
    return np.asarray(around[model.prototypes.nearest_trained(sizes > 0)])
