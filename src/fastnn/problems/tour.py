"""The shortest tour."""

from functools import cached_property

import numpy as np

from .._core import params
from .._core.types import Array, Data
from ..energy.couplings import square_matrix
from ..energy.tours import TourSpace, tour_lengths
from .answer import Answer
from .permutation import PermutationProblem


class TravellingSalesman(PermutationProblem):
    """The shortest round trip: variable city * n + step is 1 if that city is visited then.

    A valid state's energy is the length of its tour. `anneal` reverses and shifts segments of
    tours, so its states are always valid. `to_qubo` gives Hopfield and Tank's network.

    Parameters
    ----------
    distances : array-like of shape (n_cities, n_cities)
        From the row's city to the column's. They need not be symmetric.
    penalty : float, optional
        The cost in the network of each city or step that is missed or doubled. A larger one makes
        its valid states likelier and short tours rarer. By default it is a little over half the
        longest edge.

    Examples
    --------
    >>> from fastnn import anneal
    >>> from fastnn.problems import TravellingSalesman
    >>> square = TravellingSalesman([[0, 3, 5, 4], [3, 0, 4, 5], [5, 4, 0, 3], [4, 5, 3, 0]])
    >>> square.decode(anneal(square).best_state).value
    14.0
    """

    _saved_arguments = "distances", "penalty"
    _line_names, _ones_name = ("City", "Step"), "visits"

    def __init__(self, distances: Data, penalty: float | None = None) -> None:
        params.check("TravellingSalesman", locals(), {"penalty": params.NONE | params.POSITIVE})
        self.distances = square_matrix(distances, "distances", accept_sparse=False)
        self._n = len(self.distances)
        if self._n < 2:
            raise ValueError("A tour needs at least two cities.")
        self.penalty = float(penalty or _enough(_reduced(self.distances)[0]))

    def decode(self, state: Data) -> Answer:
        """Return the `Answer` whose solution lists the cities from city 0, and whose value is the
        tour's length."""
        return self._decode(state)

    @cached_property
    def _factors(self) -> tuple[Array, Array, float]:
        costs, constant = _reduced(self.distances)
        return costs, np.roll(np.eye(self._n), 1, axis=1), constant

    def _solutions(self, grids: Array) -> Array:
        steps = (grids[:, 0].argmax(axis=1)[:, None] + np.arange(self._n)) % self._n
        return np.take_along_axis(grids.argmax(axis=1), steps, axis=1)

    def _values(self, solutions: Array) -> Array:
        return tour_lengths(self.distances, solutions)

    def _grid(self, chosen: Array) -> Array:
        return chosen.T

    def _search_space(self) -> TourSpace:
        return TourSpace(self, self.distances)


def _reduced(distances: Array) -> tuple[Array, float]:
    """Every tour leaves and enters each city once, so the cheapest way to do so is a constant.
    Taking it out of the edges lets a smaller penalty hold, which lowers the barriers."""
    costs, constant = distances.copy(), 0.0
    np.fill_diagonal(costs, np.inf)
    for share in 0.5, 0.5, 1:
        leaving, entering = share * costs.min(axis=1), share * costs.min(axis=0)
        costs -= leaving[:, None]
        entering = entering if share < 1 else costs.min(axis=0)
        costs -= entering
        constant += leaving.sum() + entering.sum()
    np.fill_diagonal(costs, 0)
    return costs, float(constant)


def _enough(costs: Array) -> float:
    """A gap in a tour costs two penalties. It saves the edge that would close it, at most the
    longest, and the detour to one city."""
    third = min(2, len(costs) - 1)
    return float(costs.max() / 2 + np.partition(costs, third, axis=1)[:, third].max()) or 1.0
