"""Positions between a map's units.

A row x that is won by the unit w lies a share t = (x - w).e / e.e of the way along the edge e to a
neighbour. It moves from w's place towards each neighbour with t > 0, in proportion to t. On a flat
and even map, that gives back exactly where the row lies.
"""

import numpy as np

from .._core.blocks import Blocks
from .._core.types import Array, Matrix
from .codebook import Prototypes
from .grid import Grid
from .map_state import MapState

BLOCK_VALUES = 2**17  # in the edges of one block of rows, which then stay in the cache


def in_metric(prototypes: Prototypes, points: Array) -> Array:
    """A float64 copy, in a space where Euclidean distances stand for those of the metric."""
    points = points.astype(np.float64)
    if prototypes.feature_weights is not None:
        points *= prototypes.feature_weights ** (1 if prototypes.metric == "manhattan" else 0.5)
    if prototypes.metric == "cosine":
        points /= np.maximum(np.linalg.norm(np.nan_to_num(points), axis=1, keepdims=True), 1e-300)
    return points


def lattice_offsets(grid: Grid, units: Array, others: Array) -> Array:
    """From each of `units` to its partner in `others`, the short way round a torus."""
    offsets, lattice = grid.places[others] - grid.places[units], np.array(grid.lattice)
    wraps = grid.toroidal & (2 * np.abs(offsets) > lattice)
    return np.asarray(offsets - wraps * np.sign(offsets) * lattice)


def neighbour_table(grid: Grid) -> tuple[Array, Array]:
    """The steps that lead to neighbours, and each unit's neighbour at each step, or itself.

    Reversing the order of the steps gives their opposites.
    """
    units, others = grid.edges
    offsets = lattice_offsets(grid, units, others)
    steps, which = np.unique(np.vstack([offsets, -offsets]), axis=0, return_inverse=True)
    table = np.repeat(np.arange(grid.n_units)[:, None], len(steps), axis=1)
    table[units, which.ravel()[: len(units)]] = others
    return steps * np.sqrt(grid.squared_pitch), table


def positions_between(model: MapState, X: Matrix, winners: Array) -> Array:
    prototypes, grid = model.prototypes, model.grid
    (steps, neighbours), units = neighbour_table(grid), in_metric(prototypes, prototypes.weights)
    edges = units[neighbours] - units[:, None]
    # Beyond the border, the map is taken to go straight on.
    absent = neighbours == np.arange(grid.n_units)[:, None]
    edges[absent] = -edges[:, ::-1][absent]
    size = np.abs(edges).max(initial=0) or 1  # so that squares neither overflow nor vanish
    edges /= size
    lengths = np.square(edges).sum(axis=-1)
    moves = steps / np.maximum(np.square(steps).sum(axis=0) / 2, 1)

    corners, data = grid.positions, Blocks(X, fence=prototypes.fence)
    positions, stride = corners[winners], 1 + BLOCK_VALUES // max(1, edges[0].size)
    for start in range(0, len(winners), stride):
        block = np.arange(start, min(start + stride, len(winners)))
        own = winners[block]
        offsets = (in_metric(prototypes, data.take(block)) - units[own]) / size
        around, squares = edges[own], lengths[own]
        if (missing := np.isnan(offsets)).any():
            offsets[missing] = 0
            squares = np.einsum("rek,rek,rk->re", around, around, ~missing)
        shares = np.einsum("rek,rk->re", around, offsets) / np.where(squares > 0, squares, 1)
        positions[block] += np.einsum("re,ea->ra", shares.clip(0, 0.5), moves)

    if grid.toroidal:
        period = np.array(grid.lattice) * np.sqrt(grid.squared_pitch)
        positions = positions % period % period  # a tiny negative first rounds to the period itself
    else:
        positions = positions.clip(0, corners.max(axis=0))
    positions[winners < 0] = np.nan
    return np.asarray(positions)
