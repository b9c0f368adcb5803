"""How far from each unit its training rows usually lie.

A map keeps a tally with a row per unit: how many rows it won, and the sum of the logarithms of
their distances. Logarithms keep an outlier among the training rows from widening its unit much.
"""

import numpy as np

from .._core.blocks import Blocks
from .._core.dask_inputs import is_dask
from .._core.threads import team_for
from .._core.types import Array
from . import starts
from ._kernels import search, tables
from .map_state import MapState

ROWS_PER_UNIT = 16  # sampled; with the neighbours' rows, they give a spread to within about 10%
LEAST_SHARE = 0.01  # of the mean distance: a row that lies on its unit counts as this far away
NEIGHBOUR_WEIGHT = 0.5  # of a neighbour's row, beside one of the unit's own
PRIOR_ROWS = 1  # the whole map's spread counts for this many rows at each unit
FORGETTING = 3  # a stream's row weighs its place to this power, since the units have moved since


def tally(
    model: MapState, data: Blocks, n_threads: int | None, earlier: Array | None = None
) -> Array | None:
    """Of a sample of the data, added to a stream's `earlier` tally."""
    prototypes, n_units = model.prototypes, model.grid.n_units
    picks = starts.sample_rows(data, model.progress.seed, ROWS_PER_UNIT * n_units)
    if is_dask(data.X):
        rows = prototypes.rows(data.take(picks))
    else:
        rows = prototypes.rows(data.X, None if len(picks) == len(data) else picks)
    with team_for(n_threads, prototypes.work(len(rows))) as team:
        winners, _, distances = search.nearest(prototypes.codebook, rows, team, True, False, True)
    matched = (winners >= 0) & (distances < np.inf)
    winners, distances = winners[matched], distances[matched]
    if not distances.any():
        return earlier
    weights = np.ones(len(winners)) if data.weights is None else data.weights[picks[matched]]
    n_rows = data.n_counted()
    weights = weights / weights.sum()
    logs = np.log(np.maximum(distances, LEAST_SHARE * (weights * distances).sum()))
    found = np.empty((n_units, 2))
    found[:, 0] = np.bincount(winners, weights, n_units)
    found[:, 1] = np.bincount(winners, weights * logs, n_units)
    found *= n_rows if earlier is not None else len(winners)
    if earlier is not None:
        found += earlier * max(0, 1 - n_rows / max(model.progress.steps, 1)) ** FORGETTING
    return found


def usual_step(model: MapState) -> float:
    """The median distance between neighbouring units that differ, or 1 if none do."""
    lengths = tables.unit_distances(model.prototypes.codebook, *model.grid.edges)
    return float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0


def spreads(model: MapState) -> Array:
    """Each unit's geometric mean distance. A map with no tally has one spread for all units."""
    n_units, (units, others) = model.grid.n_units, model.grid.edges
    if model.tally is None:
        return np.full(n_units, usual_step(model))
    counts, logs = (
        own + NEIGHBOUR_WEIGHT * np.bincount(units, own[others], n_units) for own in model.tally.T
    )
    overall = logs.sum() / counts.sum()
    return np.asarray(np.exp((logs + PRIOR_ROWS * overall) / (counts + PRIOR_ROWS)))
