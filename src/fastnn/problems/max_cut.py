"""The largest cut of a graph."""

from itertools import compress

from .._core.types import Data
from ..energy.couplings import is_symmetric, square_matrix, without_diagonal
from ..energy.labels import Labels, graph_adjacency
from ..energy.quadratic import Ising
from .answer import Answer, one_state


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
        spins = one_state(self, state)
        if isinstance(spins, Answer):
            return spins
        side = spins > 0 if self.labels is None else set(compress(self.labels, spins > 0))
        return Answer(True, side, 0 - self.energy(spins))
