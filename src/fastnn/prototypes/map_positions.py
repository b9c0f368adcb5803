"""Positions between a map's units.

Seen from a unit w, a row x lies a share t = (x - w).e / e.e of the way along the edge e to each
neighbour. The unit's estimate moves from its own place towards each neighbour with t > 0, in
proportion to t. On a flat and even map, that is exactly where the row lies. On a bent one, units
disagree, so the winner's estimate is blended with those of the neighbours that nearly won.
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


class Surface:
    """The map as a surface through its units, with the edges from each to its neighbours."""

    def __init__(self, model: MapState) -> None:
        self.steps, self.neighbours = neighbour_table(model.grid)
        self.units = in_metric(model.prototypes, model.prototypes.weights)
        self.edges = edges = self.units[self.neighbours] - self.units[:, None]
        self.absent = self.neighbours == np.arange(len(self.units))[:, None]
        edges[self.absent] = -edges[:, ::-1][self.absent]  # at the border, it goes straight on
        self.size = np.abs(edges).max(initial=0) or 1  # so that squares neither overflow nor vanish
        edges /= self.size
        self.squares = np.square(edges).sum(axis=-1)
        self.shortest = self.squares.min(axis=1, where=self.squares > 0, initial=np.inf)
        self.moves = self.steps / np.maximum(np.square(self.steps).sum(axis=0) / 2, 1)

    def estimates(self, points: Array, units: Array) -> tuple[Array, Array]:
        """Each point's offset on the grid from its unit, and how much farther from it, in squared
        distance, each of that unit's neighbours is."""
        offsets = (points - self.units[units]) / self.size
        edges, squares = self.edges[units], self.squares[units]
        if (missing := np.isnan(offsets)).any():
            offsets[missing] = 0
            squares = np.einsum("rek,rek,rk->re", edges, edges, ~missing)
        products = np.einsum("rek,rk->re", edges, offsets)
        shares = (products / np.where(squares > 0, squares, 1)).clip(0, 1)
        return np.einsum("re,ea->ra", shares, self.moves), squares - 2 * products

    def offsets(self, points: Array, winners: Array) -> Array:
        """On the grid, from the winners. A neighbour's say falls from 1, at a tie, to 0 well before
        the point reaches the winner, so nothing jumps when that neighbour becomes the winner."""
        own, farther = self.estimates(points, winners)
        neighbours = self.neighbours[winners]
        say = (1 - farther / self.shortest[neighbours]).clip(0, 1) * ~self.absent[winners]
        rows, steps = np.nonzero(say)
        others = np.zeros((*say.shape, own.shape[1]))
        others[rows, steps] = self.estimates(points[rows], neighbours[rows, steps])[0]
        total = own + np.einsum("re,rea->ra", say, others + self.steps)
        return np.asarray(total / (1 + say.sum(axis=1, keepdims=True)))


def positions_between(model: MapState, X: Matrix, winners: Array) -> Array:
    prototypes, grid, surface = model.prototypes, model.grid, Surface(model)
    corners, data = grid.positions, Blocks(X, fence=prototypes.fence)
    positions, stride = corners[winners], 1 + BLOCK_VALUES // max(1, surface.edges[0].size)
    for start in range(0, len(winners), stride):
        block = np.arange(start, min(start + stride, len(winners)))
        positions[block] += surface.offsets(in_metric(prototypes, data.take(block)), winners[block])

    if grid.toroidal:
        period = np.array(grid.lattice) * np.sqrt(grid.squared_pitch)
        positions = positions % period % period  # a tiny negative first rounds to the period itself
    else:
        positions = positions.clip(0, corners.max(axis=0))
    positions[winners < 0] = np.nan
    return np.asarray(positions)
