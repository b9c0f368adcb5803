"""How far from each unit its training rows usually lie.

A map keeps a tally with a row per unit: how many rows it won, and the sum of the logarithms of
their distances. Logarithms keep an outlier among the training rows from widening its unit much.
"""

import math

import numpy as np

from .._core.blocks import Blocks
from .._core.dask_inputs import is_dask
from .._core.threads import team_for
from .._core.types import Array
from . import starts
from ._kernels import search, tables
from .map_state import MapState
from .metric import without_fill_values

ROWS_PER_UNIT = 16  # sampled; with the neighbours' rows, they give a spread to within about 10%
SHARED_SEARCH = 4  # samples' worth of rows, beyond which their distances cost more than a search
LEAST_SHARE = 0.01  # of the mean distance: a row that lies on its unit counts as this far away
NEIGHBOUR_WEIGHT = 0.5  # of a neighbour's row, beside one of the unit's own
PRIOR_ROWS = 0.5  # the whole map's spread counts for this many rows at each unit
FORGETTING = 3  # a stream's row weighs its place to this power, since the units have moved since
# A tally costs about as much as learning a batch, so a stream makes one only when it has grown by
# this share, or after this many batches.
GROWTH, MOST_BATCHES = 0.1, 64


def is_due(model: MapState, n_rows: int) -> bool:
    """Whether to tally the rows that the map has just learnt."""
    after = model.progress.steps
    if model.tally is None or (before := after - n_rows) < 1:
        return True
    grown = int(math.log(after) / GROWTH) > int(math.log(before) / GROWTH)
    return grown or after // n_rows % MOST_BATCHES == 0


def measure(
    model: MapState, data: Blocks, n_threads: int | None, label: bool
) -> tuple[Array | None, Array | None]:
    """The tally of a sample of the data, and every row's winner or None.

    With `label`, one search gives both, unless two are cheaper or must clip the rows differently.
    """
    prototypes, in_memory = model.prototypes, not is_dask(data.X)
    picks = starts.sample_rows(data, model.progress.seed, ROWS_PER_UNIT * model.grid.n_units)
    X = data.X
    if not in_memory:
        X = data.take(picks)
    elif len(picks) < len(data):
        X = X[picks]
    sample = Blocks(X, fence=prototypes.fence)
    if sample.fence is None:  # as in training: one fill value would widen every unit
        sample = without_fill_values(sample)
    few = in_memory and len(data) <= SHARED_SEARCH * len(picks)
    shared = label and few and sample.fence is prototypes.fence
    rows = prototypes.rows(data.X) if shared else sample.rows()
    with team_for(n_threads, prototypes.work(len(rows))) as team:
        winners, _, distances = search.nearest(prototypes.codebook, rows, team, True, False, True)
    if shared:
        return _tally(model, data, picks, winners[picks], distances[picks]), winners
    return _tally(model, data, picks, winners, distances), None


def _tally(
    model: MapState, data: Blocks, picks: Array, winners: Array, distances: Array
) -> Array | None:
    """Of the picked rows, added to what a stream has so far."""
    n_units, earlier = model.grid.n_units, model.tally
    matched = (winners >= 0) & (distances < np.inf)
    winners, distances = winners[matched], distances[matched]
    if not distances.any():
        return earlier
    weights = np.ones(len(winners)) if data.weights is None else data.weights[picks[matched]]
    weights = weights / weights.sum()
    logs = np.log(np.maximum(distances, LEAST_SHARE * (weights * distances).sum()))
    found = np.empty((n_units, 2))
    found[:, 0] = np.bincount(winners, weights, n_units)
    found[:, 1] = np.bincount(winners, weights * logs, n_units)
    found *= len(winners)
    if earlier is not None:
        batch = min(1, data.n_counted() / max(model.progress.steps, 1))  # its share of the stream
        since_last = max(batch, min(GROWTH, MOST_BATCHES * batch))
        found += earlier * (1 - since_last) ** FORGETTING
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
