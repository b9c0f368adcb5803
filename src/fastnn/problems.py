"""Classical problems as energies for `anneal`, each with a decoder for its states."""

from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ._core import params
from ._core.memory import require_memory
from ._core.types import Array, Data
from .energy.couplings import is_symmetric, square_matrix, without_diagonal
from .energy.labels import Labels, graph_adjacency
from .energy.quadratic import QUBO, Ising, Quadratic

__all__ = ["Answer", "MaxCut", "TravellingSalesman"]


class Answer(NamedTuple):
    """A decoded state.

    Attributes
    ----------
    valid : bool
    solution : ndarray, set or None
    value : float
        NaN if the state is not valid.
    reason : str
        Why it is not.
    """

    valid: bool
    solution: Any
    value: float
    reason: str = ""


def _one_state(problem: Quadratic, state: Data) -> Array | Answer:
    try:
        values = problem._checked(state, "The state")
    except ValueError as error:
        return Answer(False, None, np.nan, str(error))
    if values.ndim != 1:
        raise ValueError("decode takes one state, such as a result's best_state.")
    return values


class MaxCut(Ising):
    """Split a graph's nodes in two, so that the edges between the sides weigh most.

    The energy is minus the cut.

    Parameters
    ----------
    adjacency : {array-like, sparse matrix} of shape (n_nodes, n_nodes), or a networkx graph
        The edges' weights: symmetric, or with each edge given once. Loops are ignored.

    Attributes
    ----------
    labels : tuple or None
        A graph's nodes, in the order of a state.

    Examples
    --------
    >>> from fastnn import anneal
    >>> from fastnn.problems import MaxCut
    >>> triangle = MaxCut([[0, 1, 2], [1, 0, 3], [2, 3, 0]])
    >>> triangle.decode(anneal(triangle).best_state).value
    5.0
    """

    labels: Labels | None = None

    def __init__(self, adjacency: Data) -> None:
        if hasattr(adjacency, "is_directed"):
            adjacency, self.labels = graph_adjacency(adjacency)
        edges = without_diagonal(square_matrix(adjacency, "adjacency"))
        if is_symmetric(edges):
            edges = edges / 2
        elif abs(edges * edges.T).max() > 0:
            raise ValueError(
                "adjacency must be symmetric, or give each edge in one direction only."
            )
        super().__init__(None, edges / 2, -edges.sum() / 2)

    def decode(self, state: Data) -> Answer:
        """Return the `Answer` whose value is the cut. Its solution marks one side's nodes, or is
        the set of them if they have `labels`."""
        spins = _one_state(self, state)
        if isinstance(spins, Answer):
            return spins
        side = spins > 0 if self.labels is None else set(compress(self.labels, spins > 0))
        return Answer(True, side, 0 - self.energy(spins))


class TravellingSalesman(QUBO):
    """Hopfield and Tank's network: variable city * n + step is 1 if that city is visited then.

    A valid state's energy is the length of its tour. It suits up to a few dozen cities.

    Parameters
    ----------
    distances : array-like of shape (n_cities, n_cities)
        From the row's city to the column's.
    penalty : float, optional
        The cost of each city or step that is missed or doubled. A larger one makes valid states
        likelier and short tours rarer. By default it is a little over half the longest edge.

    Examples
    --------
    >>> from fastnn import anneal
    >>> from fastnn.problems import TravellingSalesman
    >>> square = TravellingSalesman([[0, 3, 5, 4], [3, 0, 4, 5], [5, 4, 0, 3], [4, 5, 3, 0]])
    >>> square.decode(anneal(square).best_state).value
    14.0
    """

    _saved_arguments = "distances", "penalty"

    def __init__(self, distances: Data, penalty: float | None = None) -> None:
        params.check("TravellingSalesman", locals(), {"penalty": params.NONE | params.POSITIVE})
        self.distances = square_matrix(distances, "distances", accept_sparse=False)
        n = len(self.distances)
        if n < 2:
            raise ValueError("A tour needs at least two cities.")
        require_memory(400.0 * n**3, f"The network for {n:,} cities", "Use a dedicated solver.")
        # Every tour leaves and enters each city once, so the cheapest way to do so is a constant.
        # Taking it out of the edges lets a smaller penalty hold, which lowers the barriers.
        costs = self.distances + np.diag(np.full(n, np.inf))
        constant = 0.0
        for share in 0.5, 0.5, 1:
            leaving, entering = share * costs.min(axis=1), share * costs.min(axis=0)
            entering = entering if share < 1 else (costs - leaving[:, None]).min(axis=0)
            costs = costs - leaving[:, None] - entering
            constant += leaving.sum() + entering.sum()
        self.penalty = float(penalty or _enough(costs))
        np.fill_diagonal(costs, 0)
        same, pairs = sparse.identity(n), np.triu(np.ones((n, n)), 1)
        clashes = sparse.kron(same, pairs, "csr") + sparse.kron(pairs, same, "csr")
        Q = sparse.kron(sparse.coo_array(costs), np.roll(np.eye(n), 1, axis=1), "csr")
        Q += 2 * self.penalty * (clashes - sparse.identity(n * n))
        super().__init__(Q, constant + 2 * n * self.penalty)

    def decode(self, state: Data) -> Answer:
        """Return the `Answer` whose solution lists the cities from city 0, and whose value is the
        tour's length."""
        values = _one_state(self, state)
        if isinstance(values, Answer):
            return values
        visits = values.reshape(len(self.distances), -1)
        for name, counts in ("City", visits.sum(axis=1)), ("Step", visits.sum(axis=0)):
            if (wrong := np.flatnonzero(counts != 1)).size:
                return Answer(
                    False, None, np.nan, f"{name} {wrong[0]} has {counts[wrong[0]]} visits."
                )
        tour = np.roll(visits.argmax(axis=0), -visits[0].argmax())
        return Answer(True, tour, float(self.distances[tour, np.roll(tour, -1)].sum()))


def _enough(costs: Array) -> float:
    """A gap in a tour costs two penalties. It saves the edge that would close it, at most the
    longest, and the detour to one city."""
    ways_out = np.sort(np.where(np.isfinite(costs), costs, 0), axis=1)
    return float(ways_out.max() / 2 + ways_out[:, :3].max()) or 1.0
