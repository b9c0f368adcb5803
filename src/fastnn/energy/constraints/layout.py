"""A model as the arrays that the kernel reads. `Model` in compound.pxd has the same names."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..._core.types import Array, Matrix
from .model import ConstrainedModel, rows_of_entries
from .presolve import extremes, find_groups, linear_and_hard, narrowed_bounds

# The half-width of a penalty's rounded corner, in spreads of its row's coefficients.
# From 1 to 5 do about as well on knapsacks and assignments, and 0 leaves gaps 3 to 6 times as wide.
WIDTH = 2.5
DENSE_SHARE = 0.25  # of the pairs: with more coupled, a full matrix is faster than searching lists
# A move's cost in multiply-adds of the vector kernels: in itself, and for each row that it changes.
WORK_PER_MOVE, WORK_PER_ENTRY = 500, 100


class Lists(NamedTuple):
    """A CSR matrix, in the kernel's types."""

    starts: Array
    items: Array
    values: Array


def _lists(starts: Array, items: Array, values: Array | None = None) -> Lists:
    values = np.ones(len(items)) if values is None else values
    return Lists(starts.astype(np.int64), items.astype(np.int32), values.astype(np.float64))


def _csr_lists(matrix: Any) -> Lists:
    matrix = matrix.tocsr()
    matrix.sort_indices()
    return _lists(matrix.indptr, matrix.indices, matrix.data)


def _couplings(quadratic: Matrix) -> Array | Lists:
    n = quadratic.shape[0]
    pairs: Any = quadratic + quadratic.T
    if isinstance(pairs, np.ndarray):
        np.fill_diagonal(pairs, 0)
        if np.count_nonzero(pairs) > DENSE_SHARE * n * n:
            return np.ascontiguousarray(pairs)
        return _csr_lists(sparse.csr_array(pairs))
    pairs = sparse.csr_array(pairs - sparse.diags(pairs.diagonal()))
    pairs.eliminate_zeros()
    return pairs.toarray(order="C") if pairs.nnz > DENSE_SHARE * n * n else _csr_lists(pairs)


def _spreads(A: Any, sizes: Array) -> Array:
    """The range of the middle half of each row's sizes. One large M among ones leaves it 0."""
    ordered = np.r_[sizes[np.lexsort((sizes, rows_of_entries(A)))], 0]
    lengths, first = np.diff(A.indptr), A.indptr[:-1]
    last = np.maximum(first + lengths - 1, first)
    return np.asarray(ordered[last - lengths // 4] - ordered[first + lengths // 4])


class Layout:
    """Only the rows that must be weighed are here, hard ones first. Groups see to the others."""

    def __init__(self, model: ConstrainedModel) -> None:
        self.low, self.high = narrowed_bounds(model)
        self.stride, self.linear = model.stride, np.ascontiguousarray(model.linear)
        self.squares = np.array(model.quadratic.diagonal())
        self.couplings = _couplings(model.quadratic)

        groups = find_groups(model, self.low, self.high)
        self.group, self.crossing = groups.group.astype(np.int32), groups.crossing.astype(np.int32)
        self.fewest, self.most = groups.fewest.astype(np.int32), groups.most.astype(np.int32)
        self.permuted = groups.permuted.astype(np.int32)
        order = np.lexsort((self.crossing, self.group))
        members = order[self.group[order] >= 0]
        starts = np.searchsorted(self.group[members], np.arange(len(self.most) + 1))
        self.groups = _lists(starts, members)

        hard = np.flatnonzero(model.is_hard & ~groups.always_hold)
        weighed = np.r_[hard, np.flatnonzero(~model.is_hard)]
        A, self.n_hard = model.A[weighed], len(hard)
        self.rows, self.columns = _csr_lists(A), _csr_lists(A.T)
        # Half the tolerance, so that what the kernel's sums find feasible passes the fresh check.
        margin = (model.tolerances / 2 * model.is_hard)[weighed]
        self.lower, self.upper = model.lower[weighed] - margin, model.upper[weighed] + margin
        self._round_corners(A, linear_and_hard(model)[weighed])
        self.unit, self.soft_weight = model.units[weighed], model.soft_weight[weighed]
        self.soft_power = model.soft_power[weighed].astype(np.int32)

        terms, places = model.terms, np.full(len(model.lower) + 1, -1, np.int32)
        places[weighed] = np.arange(len(weighed))
        self.terms, self.terms_of = _lists(*terms.factors), _csr_lists(terms.powers.T)
        self.coefficient, self.term_row = terms.coefficients.copy(), places[terms.rows]

        n_entries = A.nnz + np.square(np.diff(self.terms.starts)).sum()
        couplings = self.couplings
        n_couplings = (couplings.values if isinstance(couplings, Lists) else couplings).size
        self.work = float(WORK_PER_MOVE * len(self.low) + WORK_PER_ENTRY * n_entries + n_couplings)

    def _round_corners(self, A: Any, chosen: Array) -> None:
        """Where coefficients differ, as in a knapsack, no swap leaves a row's total as it was, and
        a penalty with a sharp corner would freeze the search early. A row that counts keeps one."""
        spread = _spreads(A, abs(A.data) * self.stride[A.indices])
        least, greatest = extremes(A, self.low, self.high)
        room = np.minimum(self.upper, greatest) - np.maximum(self.lower, least)
        self.width = chosen * np.clip(room / 2, 0, WIDTH * spread)
        self.lower[chosen & (self.lower <= least)] = -np.inf  # no corner where nothing can cross
        self.upper[chosen & (self.upper >= greatest)] = np.inf
