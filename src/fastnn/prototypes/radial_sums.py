"""The passes over the rows that train an RBF network. A time limit cuts them to an even sample."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from .._core._kernels.rows import Rows
from .._core._kernels.team import WORK_PER_SLICE, Team
from .._core.blocks import Blocks
from .._core.threads import single_threaded_blas
from .._core.types import Array
from . import batch
from .codebook import Prototypes
from .radial import RadialNetwork
from .ridge import NormalEquations

FEW_OUTPUTS = 64  # so many go in the Gram matrix, whose size is their number squared
TABLE_VALUES = 2**21  # activities held at once
ROWS_PER_UNIT = 4  # the fewest that a pass reads, however late it is
ROW_WORK = 3000  # fetching a row from anywhere in memory takes as long as so many multiply-adds


def _part(rows: Rows, which: slice) -> Rows:
    labels, weights = (
        None if each is None else each[which].copy() for each in (rows.labels, rows.weights)
    )
    targets = rows.targets if labels is not None else rows.targets[which].copy()
    return Rows(rows.X[which], labels, targets, weights, fence=rows.fence)


def _interleaved(rows: Rows, size: float) -> Iterator[Rows]:
    """Parts of about this size, each spread over all the rows, which may be sorted."""
    count = math.ceil(len(rows) / size)
    while count > 1 and math.gcd(count, 30) > 1:  # keep out of step with the usual periods in data
        count += 1
    for first in range(count):
        yield _part(rows, slice(first, None, count))


def _until(
    rows: Rows, team: Team, deadline: float | None, size: float, function: Any, *state: Any
) -> Array:
    """The flat sums, scaled up to stand for every row, and then how many rows were read."""
    if deadline is None:
        return np.append(function(rows, team, *state), len(rows))
    total, read = 0, 0
    for part in _interleaved(rows, size):
        total, read = total + function(part, team, *state), read + len(part)
        if time.time() >= deadline and (part.weights is None or part.weights.any()):
            break
    return np.append(total * (len(rows) / read), read)


def _total(
    data: Blocks,
    team: Team,
    seconds: float | None,
    n_units: int,
    work_per_row: float,
    function: Callable[..., Array],
    *state: Any,
) -> tuple[Array, float]:
    """The flat sums that `data.total` gives in that time, and the share of the rows in them."""
    deadline = None if seconds is None else time.time() + seconds  # a clock that Dask workers share
    size = max(ROWS_PER_UNIT * n_units, 2 * WORK_PER_SLICE / (work_per_row + ROW_WORK))
    total = data.total(_until, deadline, size, function, *state, team=team)
    return total[:-1], total[-1] / len(data)


def compete(
    data: Blocks, prototypes: Prototypes, team: Team, seconds: float | None
) -> tuple[Prototypes, float]:
    """One epoch of batch competitive learning: each centre goes to the mean of the rows it wins.

    Also returns the share of the rows that there was time for.
    """
    n_units, work = len(prototypes), prototypes.work(1)
    sums, share = _total(data, team, seconds, n_units, work, batch.winner_sums, prototypes, False)
    return prototypes.moved(batch.centroids(prototypes, sums.reshape(n_units, -1))), share


def _sums_of(rows: Rows, team: Team, network: RadialNetwork) -> Array:
    """For a = (inputs, 1): a'a's lower triangle above t'a, and beside those the diagonals."""
    n = network.n_inputs + 1
    if rows.targets.shape[1] <= FEW_OUTPUTS:
        gram = network.layer.gram(rows, team)
        return np.column_stack([gram[:, :n], gram.diagonal()])
    gram = network.layer.gram(Rows(rows.X, weights=rows.weights, fence=rows.fence), team)
    step = max(1, TABLE_VALUES // n)
    parts = (_part(rows, slice(start, start + step)) for start in range(0, len(rows), step))
    return np.vstack([np.c_[gram, gram.diagonal()], sum(_cross(p, team, network) for p in parts)])


def _cross(rows: Rows, team: Team, network: RadialNetwork) -> Array:
    """t'a beside the diagonal of t't. For classes, it takes no longer for many than for few."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    inputs = np.c_[network.layer(rows, team), np.ones(len(rows))]
    if rows.labels is None:
        weighted = rows.targets.T * weights
        with single_threaded_blas():
            return np.column_stack([weighted @ inputs, (weighted * rows.targets.T).sum(axis=1)])
    shape = rows.targets.shape[1], len(rows)
    of_class = sparse.csr_array((weights, (rows.labels, np.arange(len(rows)))), shape) @ inputs
    # A class's target is 1 for its own rows and -1 for the rest.
    cross = 2 * of_class - of_class.sum(axis=0)
    return np.column_stack([cross, np.full(len(cross), weights.sum())])


def least_squares_sums(
    data: Blocks, network: RadialNetwork, team: Team, seconds: float | None
) -> tuple[NormalEquations, float]:
    """Also returns the share of the rows that there was time for."""
    n = network.n_inputs + 1
    flat, share = _total(data, team, seconds, n, network.work(1) + n * n / 2, _sums_of, network)
    sums = flat.reshape(-1, n + 1)
    inputs = np.where(np.tri(n, dtype=bool), sums[:n, :n], sums[:n, :n].T)
    return NormalEquations(inputs, sums[n:, :n].T, sums[n:, n]), share
