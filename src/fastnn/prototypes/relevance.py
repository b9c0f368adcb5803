"""How much each feature says about the class, for a map that is otherwise placed without labels."""

import numpy as np
from scipy import sparse

from .._core.blocks import Blocks
from .._core.types import Array
from . import starts

MOST_STRETCH = 3.0  # so that features which matter only together still count
PRIOR_ROWS = 5  # that count as if the classes did not differ, since a few rows differ by chance


def feature_stretches(data: Blocks, scale: Array) -> Array:
    """Each feature's variance over its variance within the classes, from 1 to `MOST_STRETCH`.

    It is judged on a sample of the rows. `scale` keeps their squares in range.
    """
    assert data.labels is not None
    picks = starts.sample_rows(data, 0)
    values = starts.filled(data.take(picks), data) * scale
    weights = np.ones(len(picks)) if data.weights is None else data.weights[picks]
    weights = weights / weights.sum()
    classes, codes = np.unique(data.labels[picks], return_inverse=True)
    members = sparse.csr_array((weights, (codes, np.arange(len(picks)))))

    values -= values[0].copy()  # a constant feature is then exactly zero
    sums, shares = members @ values, members.sum(axis=1)[:, None]
    values -= sums.sum(axis=0)
    total = np.einsum("i,ij,ij->j", weights, values, values)
    means = sums / np.where(shares > 0, shares, 1) - sums.sum(axis=0)
    between = (shares * means**2).sum(axis=0)

    unexplained = 1 - between / np.where(total > 0, total, 1)
    within = (unexplained * (len(picks) - 1) + PRIOR_ROWS) / (
        len(picks) - len(classes) + PRIOR_ROWS
    )
    return np.asarray(1 / np.clip(within, 1 / MOST_STRETCH, 1))
