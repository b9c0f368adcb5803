"""How tours are annealed. _kernels/tours.pyx describes the moves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._core.threads import ALONE
from .._core.types import Array
from ._kernels.tours import TourChains
from .moves import Moves
from .permutations import PermutationMoves, PermutationSpace, fall_through
from .problem import Problem
from .schedules import Schedule

# A city's turn takes the time of this many multiply-adds, and a hot one more for each other city.
CITY_WORK, REVERSAL_WORK = 5000, 20
# A tour orders itself as cities choose among this many nearest. It begins to at about the mean gap
# from the first to the last of them, and has frozen at a share of the lower quartile of the steps
# between them. Tuned on TSPLIB's, uniform, clustered and asymmetric distances.
CHOICES, COLD_PER_STEP = 5, 0.5
FIRST_PER_EDGE = 0.3  # clusters are ordered at this share of the longest edge that joins them
LAST_PER_STEP = 0.2  # of the least steps, where the densest parts have frozen too


@dataclass(frozen=True)
class Roads:
    """The arrays of `Roads` in _kernels/tours.pyx."""

    distances: Array
    symmetric: bool
    neighbours: Array
    nearest: Array

    @classmethod
    def between(cls, distances: Array) -> Self:
        symmetric = np.array_equal(distances, distances.T)
        costs = distances.copy()
        np.fill_diagonal(costs, np.inf)
        if not symmetric:  # a toll that every tour pays to enter a city makes it no less near
            costs -= costs.min(axis=1, keepdims=True)
            costs -= costs.min(axis=0)
        neighbours = costs.argsort(axis=1, kind="stable")[:, :-1]
        nearest = np.take_along_axis(costs, neighbours, axis=1)
        np.fill_diagonal(costs, 0)
        return cls(costs, symmetric, neighbours.astype(np.int32), nearest)

    @property
    def work(self) -> float:
        n = len(self.distances)
        return n * (CITY_WORK + REVERSAL_WORK * n)


class TourSpace(PermutationSpace):
    """A row lists the cities in the order of their visits."""

    by_column = True

    def __init__(self, problem: Problem, distances: Array) -> None:
        super().__init__(problem)
        self.distances, self.roads = distances, Roads.between(distances)

    def schedule(self, n_sweeps: float) -> Schedule:
        nearest = self.roads.nearest
        chains = TourChains(self.roads, self.random_rows(1, 0, 0), ALONE)
        chains.descend()
        (tour,) = chains.states()
        longest = (self.roads.distances[tour, np.roll(tour, -1)] - nearest[tour, 0]).max()
        steps = np.diff(nearest, append=nearest[:, -1:])
        steps[:, :-1] *= steps[:, :-1] > 1e-12 * abs(nearest[:, 1:])  # ties, but for rounding
        # A city that has several copies chooses between them and the nearest other place.
        firsts = steps[np.arange(self.n), (steps > 0).argmax(axis=1)]
        steps = steps[:, : CHOICES - 1]
        tied = ~steps.any(axis=1)
        steps[tied, 0] = firsts[tied]
        hot = steps.sum(axis=1).mean() or longest or 1.0
        steps = steps[steps > 0] if steps.any() else np.array([hot])
        least, low = np.quantile(steps, [0.05, 0.25])
        first, last = FIRST_PER_EDGE * longest, LAST_PER_STEP * least
        return fall_through(first, hot, COLD_PER_STEP * low, last)

    def moves(self, rule: str, coldest: float, n_reads: int) -> Moves:
        return PermutationMoves(TourChains, self.roads, self.roads, rule)

    def energies(self, rows: Array) -> Array:
        return tour_lengths(self.distances, rows)


def tour_lengths(distances: Array, tours: Array) -> Array:
    """Summed in order of size, so that a tour has one length wherever it starts."""
    edges = np.ascontiguousarray(distances[tours, np.roll(tours, -1, axis=1)])
    return np.asarray(np.sort(edges, axis=1).sum(axis=1))
