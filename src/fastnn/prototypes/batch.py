"""The batch map: sum the rows per winner, then smooth the sums on the grid."""

import numpy as np

from .._core._kernels.rows import Rows
from .._core._kernels.team import Team
from .._core.types import Array
from ._kernels import search
from .codebook import Prototypes
from .grid import Grid


def winner_sums(rows: Rows, team: Team, prototypes: Prototypes, missing: bool) -> Array:
    return search.winner_sums(prototypes.codebook, rows, team, missing)


def topographic_error(prototypes: Prototypes, grid: Grid, sample: Array, team: Team) -> float:
    """Of a sample."""
    first, second, _ = search.nearest(prototypes.codebook, Rows(sample), team, True, True)
    return 1 - float(grid.touch(first, second).mean())


def centroids(prototypes: Prototypes, sums: Array) -> Array:
    """The means that `winner_sums` stand for. A unit with no weight stays where it is."""
    n_features = prototypes.weights.shape[1]
    offsets, counts = sums[:, :n_features], sums[:, n_features:]
    reached = counts > 0
    means = offsets / np.where(reached, counts, 1)
    means += prototypes.codebook.origin
    return means if reached.all() else np.where(reached, means, prototypes.weights)
