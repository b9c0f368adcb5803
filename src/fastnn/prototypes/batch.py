"""The batch map: sum the rows per winner, then smooth the sums on the grid."""

from itertools import product

import numpy as np

from .._core._kernels.rows import Rows
from .._core._kernels.team import Team
from .._core.types import Array
from ._kernels import search
from ._kernels.kohonen import smooth
from .codebook import Prototypes
from .grid import Grid

BELL_REACH = 12  # radii; a unit farther than this from every row's winner keeps its weights


def winner_sums(rows: Rows, team: Team, prototypes: Prototypes, missing: bool) -> Array:
    return search.winner_sums(prototypes.codebook, rows, team, missing)


def folds(prototypes: Prototypes, grid: Grid, sample: Array, team: Team) -> float:
    """The topographic error of a sample."""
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


def spread_sums(
    sums: Array, n_features: int, grid: Grid, neighborhood: str, radius: float, team: Team
) -> Array:
    """Give each unit the neighbourhood-weighted total of all units' sums."""
    if radius < 1 / BELL_REACH:
        return sums
    cells = (*grid.places.T, slice(sums.shape[1]))
    lattice = np.zeros((*grid.lattice, -sums.shape[1] // 8 * -8))
    lattice[cells] = sums
    if neighborhood == "bubble":
        return _within(lattice, grid, radius)[cells]

    def bell(times_q_on: int | None = None) -> Array:
        values = lattice
        for axis, length in enumerate(grid.lattice):
            q = grid.gaps(np.arange(length), axis) ** 2 * grid.squared_pitch[axis] / (2 * radius**2)
            taps = np.exp(-np.minimum(q, BELL_REACH**2)) * (q <= BELL_REACH**2 / 2)
            values = smooth(values, axis, taps * q if axis == times_q_on else taps, team)
        return values[cells]

    gaussian = bell()
    if neighborhood == "gaussian":
        return gaussian
    hat = gaussian - grid.lobe * sum(bell(axis) for axis in range(len(grid.shape)))
    # Where the negative lobe cancels most of a unit's weight, its mean would run away. Enough of
    # the bell is mixed in to keep a quarter of the bell's weight.
    counts = gaussian[:, n_features:]
    lacking = np.maximum(0, 0.25 - hat[:, n_features:] / np.where(counts > 0, counts, np.inf))
    return np.asarray(hat + gaussian * (lacking if lacking.shape[1] == 1 else np.tile(lacking, 2)))


def _within(lattice: Array, grid: Grid, radius: float) -> Array:
    """A ball is a run of cells in each line, and a run is a difference of running totals."""
    *leading, length = grid.lattice
    pitch, limit = grid.squared_pitch, radius**2 * (1 + 1e-6)
    reach = min(int(np.sqrt(limit / pitch[-1])), length)
    margins = [(0, 0)] * len(leading) + [(reach + 1, reach), (0, 0)]
    running = np.pad(lattice, margins, "wrap" if grid.toroidal else "constant").cumsum(axis=-2)
    total = np.zeros_like(lattice)
    for offset in product(*(range(0 if grid.toroidal else 1 - n, n) for n in leading)):
        left = limit - (grid.gaps(np.array(offset), slice(-1)) ** 2 * pitch[:-1]).sum()
        if left < 0:
            continue
        ahead = min(int(np.sqrt(left / pitch[-1])), length // 2 if grid.toroidal else reach)
        behind = min(ahead, (length - 1) // 2) if grid.toroidal else ahead
        ends, starts = running[..., reach + 1 + ahead :, :], running[..., reach - behind :, :]
        runs = ends[..., :length, :] - starts[..., :length, :]
        if grid.toroidal:
            total += np.roll(runs, offset, range(len(leading))) if leading else runs
        else:
            to = tuple(slice(max(0, k), k if k < 0 else None) for k in offset)
            total[to] += runs[tuple(slice(max(0, -k), -k if k > 0 else None) for k in offset)]
    return total
