"""The minimum spanning tree of a map's units, and where to draw it."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist

from .._core.types import Array
from ..prototypes._kernels import tables
from ..prototypes.map_state import MapState

MAX_FREE_UNITS = 2500  # more would need a large table of all pairs, so links follow the grid
RELAXING_WORK, MOST_ROUNDS = 1e8, 300  # pairs of units visited in all: about a second


def minimum_spanning_links(model: MapState) -> Array:
    """The pairs of units that the tree joins, of shape (n_units - 1, 2)."""
    n_units = model.grid.n_units
    pairs = np.triu_indices(n_units, 1) if n_units <= MAX_FREE_UNITS else model.grid.edges
    units, others = map(np.ascontiguousarray, pairs)
    lengths = tables.unit_distances(model.prototypes.codebook, units, others)
    lengths = np.maximum(lengths, np.finfo(float).tiny)  # SciPy takes zero for no link
    graph = sparse.csr_matrix((lengths, (units, others)), (n_units, n_units))
    return np.column_stack(csgraph.minimum_spanning_tree(graph).nonzero())


def _fanned_out(graph: sparse.csr_matrix) -> Array:
    """Felsenstein's equal angles: each branch gets a sector by its size, so no links cross."""
    order, parents = csgraph.breadth_first_order(graph, 0, directed=False)
    sizes = np.ones(len(order))
    for unit in order[:0:-1]:
        sizes[parents[unit]] += sizes[unit]
    sectors, places = 2 * np.pi * sizes / len(order), np.zeros(len(order), complex)
    free = np.zeros(len(order))  # the angle at which the rest of each unit's sector begins
    for unit in order[1:]:
        parent = parents[unit]
        free[unit] = free[parent]
        free[parent] += sectors[unit]
        places[unit] = places[parent] + np.exp(1j * (free[unit] + sectors[unit] / 2))
    return np.column_stack([places.real, places.imag])


def layout(links: Array, n_units: int) -> Array:
    """Kamada and Kawai's: units lie about as far apart as there are links between them."""
    graph = sparse.csr_matrix((np.ones(len(links)), tuple(links.T)), (n_units, n_units))
    places = _fanned_out(graph)
    if 2 < n_units <= MAX_FREE_UNITS:
        steps = csgraph.shortest_path(graph, directed=False)
        np.fill_diagonal(steps, np.inf)
        stiffness = steps**-2.0
        inverse = np.linalg.inv(np.diag(stiffness.sum(axis=1)) - stiffness + 1 / n_units)
        for _ in range(min(MOST_ROUNDS, int(RELAXING_WORK / n_units**2))):  # stress majorisation
            pulls = 1 / (steps * np.maximum(cdist(places, places), 1e-9))
            places = inverse @ (pulls.sum(axis=1)[:, None] * places - pulls @ places)
    places -= places.mean(axis=0)
    return np.asarray(places @ np.linalg.eigh(places.T @ places)[1][:, ::-1])  # longest way across
