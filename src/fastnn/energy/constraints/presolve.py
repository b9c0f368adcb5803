"""What the hard linear rows imply: narrower bounds, rows that always hold, and groups."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..._core.types import Array
from .._kernels.disjoint import disjoint_rows
from .model import ConstrainedModel, rows_of_entries

MOST_PASSES = 8  # of narrowing; each can fix variables that the last one's imply


def linear_and_hard(model: ConstrainedModel) -> Array:
    chosen = model.is_hard
    chosen[model.terms.rows[model.terms.rows >= 0]] = False
    return chosen


def extremes(A: Any, low: Array, high: Array) -> tuple[Array, Array]:
    """The least and the greatest that each row can be."""
    rows, ends = rows_of_entries(A), (A.data * low[A.indices], A.data * high[A.indices])
    least = np.bincount(rows, np.minimum(*ends), A.shape[0])
    return least, np.bincount(rows, np.maximum(*ends), A.shape[0])


def narrowed_bounds(model: ConstrainedModel) -> tuple[Array, Array]:
    """Bounds without the values that would break some row, whatever the other variables are."""
    A, low, high, usable = model.A, model.low, model.high, linear_and_hard(model)
    rows, columns, rising = rows_of_entries(A), A.indices, A.data > 0
    per_step = abs(A.data) * model.stride[columns]
    for _ in range(MOST_PASSES):
        least, greatest = extremes(A, low, high)
        room_above = np.where(usable, model.upper + model.tolerances - least, np.inf)[rows]
        room_below = np.where(usable, greatest - model.lower + model.tolerances, np.inf)[rows]
        steps_up, steps_down = (high - low) / model.stride, (high - low) / model.stride
        np.minimum.at(steps_up, columns, np.where(rising, room_above, room_below) / per_step)
        np.minimum.at(steps_down, columns, np.where(rising, room_below, room_above) / per_step)
        new_low = high - np.floor(steps_down) * model.stride
        new_high = low + np.floor(steps_up) * model.stride
        if (new_low > new_high).any():  # infeasible: let the search find what is nearest
            return model.low, model.high
        if (new_low == low).all() and (new_high == high).all():
            break
        low, high = new_low, new_high
    return low, high


@dataclass(frozen=True)
class Groups:
    """Disjoint sets of two-valued variables, of which from `fewest` to `most` are on (high).

    A variable's crossing is a second such row that holds it. Where the groups and their crossings
    are the rows and columns of a whole square, each with one variable on, they are `permuted`.
    """

    group: Array  # of each variable, or -1
    crossing: Array  # of each variable, or -1
    fewest: Array
    most: Array
    permuted: Array
    always_hold: Array  # for each row of the model, whether the bounds and the moves see to it


def find_groups(model: ConstrainedModel, low: Array, high: Array) -> Groups:
    A, n_rows, usable = model.A, len(model.lower), linear_and_hard(model)
    least, greatest = extremes(A, low, high)
    lower, upper = model.lower - model.tolerances, model.upper + model.tolerances
    always_hold = usable & (least >= lower) & (greatest <= upper)

    # A row counts if each of its free variables has two values, and adds the same when it is on.
    free = (high > low)[A.indices]
    rows, columns = rows_of_entries(A)[free], A.indices[free]
    gains, lengths = A.data[free] * model.stride[columns], np.bincount(rows, minlength=n_rows)
    gain = np.ones(n_rows)
    gain[rows] = gains
    odd = (gains != gain[rows]) | ((high - low) != model.stride)[columns]
    counts = usable & ~always_hold & (lengths > 1) & (np.bincount(rows, odd, n_rows) == 0)
    ends = (np.array([lower, upper]) - A @ low) / gain
    fewest = np.maximum(np.ceil(ends.min(axis=0)), 0)
    most = np.minimum(np.floor(ends.max(axis=0)), lengths)
    counts &= (fewest <= most) & (most > 0) & (fewest < lengths)

    # One-hot rows come first, then other fixed counts, then choices of at most one.
    kinds = np.select([(fewest == 1) & (most == 1), fewest == most, most == 1], [0, 1, 2], 3)
    ranked = np.flatnonzero(counts)[np.argsort(kinds[counts], kind="stable")]
    starts = np.r_[0, np.cumsum(lengths)]
    group, chosen = disjoint_rows(starts, columns, ranked[kinds[ranked] < 3], len(low))
    others = ranked[~np.isin(ranked, chosen)]
    crossing, crossing_rows = disjoint_rows(starts, columns, others, len(low))
    permuted, closed = _permutations(group, crossing, kinds[chosen] == 0, kinds[crossing_rows] == 0)
    if permuted.any() and model.has_linear_objective:
        # Its better states lie along long cycles. Weights on the columns act as prices, and find
        # those, where exchanges of two end 5% above the optimum of an assignment of 30.
        permuted[:] = closed[:] = False
    always_hold[chosen] = always_hold[crossing_rows[closed]] = True
    return Groups(group, crossing, fewest[chosen], most[chosen], permuted, always_hold)


def _permutations(
    group: Array, crossing: Array, one_hot_groups: Array, one_hot_crossings: Array
) -> tuple[Array, Array]:
    """Which groups, and which crossings, are the rows and the columns of permutation matrices."""
    n_groups, both = len(one_hot_groups), (group >= 0) & (crossing >= 0)
    one_hot = np.r_[one_hot_groups, one_hot_crossings]
    if not (one_hot_groups.any() and one_hot_crossings.any()):
        return np.zeros(n_groups, bool), np.zeros(len(one_hot_crossings), bool)
    from scipy.sparse.csgraph import connected_components  # slow to import

    # In the graph of which rows meet, a square of side k is a component of 2k rows, in which each
    # row has k variables, and meets k others.
    edges = np.ones(both.sum()), (group[both], n_groups + crossing[both])
    meetings = sparse.csr_matrix(edges, shape=(len(one_hot), len(one_hot)))
    meetings = meetings + meetings.T
    _, component = connected_components(meetings, directed=False)
    lengths = np.r_[np.bincount(group[group >= 0]), np.bincount(crossing[crossing >= 0])]
    fits = one_hot & (np.diff(meetings.indptr) == lengths)
    fits &= 2 * lengths == np.bincount(component)[component]
    whole = (np.bincount(component, ~fits) == 0)[component]
    return whole[:n_groups], whole[n_groups:]
