"""The quadratic assignment problem."""

from functools import cached_property

import numpy as np
from scipy import sparse

from .._core import params
from .._core.types import Array, Data
from ..energy._kernels.assignments import total_costs
from ..energy.assignments import AssignmentSpace
from ..energy.couplings import square_matrix
from .answer import Answer
from .permutation import PermutationProblem

LARGEST_COST = 1e290  # leaves room for the penalties' sums


class QuadraticAssignment(PermutationProblem):
    """Give each of n facilities one of n locations, so that flows times distances sum to least.

    With facility i at location p[i], the cost sums ``flow[i, j] * distance[p[i], p[j]]``. That is
    the energy of the state in which each variable i * n + p[i] is 1. `anneal` swaps facilities, so
    its states are always valid.

    Parameters
    ----------
    flow : {array-like, sparse matrix} of shape (n, n)
    distance : {array-like, sparse matrix} of shape (n, n)
        Neither need be symmetric or positive, and the diagonals count.
    penalty : float, optional
        The cost in `to_qubo` of each facility or location that is missed or doubled. By default it
        is enough to make the lowest state valid.

    Examples
    --------
    >>> from fastnn import anneal
    >>> from fastnn.problems import QuadraticAssignment
    >>> flow = [[0, 5, 0], [0, 0, 1], [0, 0, 0]]
    >>> problem = QuadraticAssignment(flow, [[0, 1, 4], [1, 0, 2], [4, 2, 0]])
    >>> answer = problem.decode(anneal(problem).best_state)
    >>> answer.solution.tolist(), answer.value
    ([0, 1, 2], 7.0)
    """

    _saved_arguments = "flow", "distance", "penalty"
    _line_names, _ones_name = ("Facility", "Location"), "assignments"

    def __init__(self, flow: Data, distance: Data, penalty: float | None = None) -> None:
        params.check("QuadraticAssignment", locals(), {"penalty": params.NONE | params.POSITIVE})
        self.flow, self.distance = _dense(flow, "flow"), _dense(distance, "distance")
        if self.flow.shape != self.distance.shape:
            raise ValueError(
                f"flow has shape {self.flow.shape}, but distance has {self.distance.shape}. "
                "For spare locations, add facilities that have no flows."
            )
        self._n = len(self.flow)
        if float(abs(self.flow).sum()) * float(abs(self.distance).max()) > LARGEST_COST:
            raise ValueError("flow and distance are so large that costs would overflow.")
        # Placing a facility that is left out removes two penalties, and adds at most its flows.
        left, right = _raised(self.flow), _raised(self.distance)
        enough = 0.51 * (left.sum(axis=0) + left.sum(axis=1)).max() * right.max()
        self.penalty = float(penalty or enough or 1)

    def decode(self, state: Data) -> Answer:
        """Return the `Answer` whose solution has each facility's location, and whose value is the
        cost."""
        return self._decode(state)

    @cached_property
    def _factors(self) -> tuple[Array, Array, float]:
        left, right = _raised(self.flow), _raised(self.distance)
        return left, right, float((self.flow * self.distance - left * right).sum())

    def _solutions(self, grids: Array) -> Array:
        return np.asarray(grids.argmax(axis=2))

    def _values(self, solutions: Array) -> Array:
        return total_costs(self.flow, self.distance, np.ascontiguousarray(solutions, np.int32))

    def _search_space(self) -> AssignmentSpace:
        return AssignmentSpace(self, self.flow, self.distance)


def _dense(values: Data, name: str) -> Array:
    values = square_matrix(values, name).toarray() if sparse.issparse(values) else values
    return np.asarray(square_matrix(values, name, accept_sparse=False))


def _raised(matrix: Array) -> Array:
    """With no negative entry, so that no extra 1 in a state can pay. It changes the cost of every
    permutation alike."""
    return np.asarray(matrix - min(matrix.min(), 0))
