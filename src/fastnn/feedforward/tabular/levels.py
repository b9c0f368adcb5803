"""A categorical column's levels: which get a flag, and what stands in for the flags of the rest."""

from typing import Any, NamedTuple

import numpy as np

from ..._core.types import Array
from .columns import Categories

# Each flag has weights of its own, which every step updates. So their number is bounded.
MAX_FLAGS = 255
MIN_FLAG_ROWS = 2  # one row is too few to learn from
MIN_UNFLAGGED = (
    0.01  # target means are added if repeated levels with no flag have this share of rows
)
N_FOLDS = 5


class Levels(NamedTuple):
    levels: list[Any]  # commonest first
    codes: Array  # each row's place among them; past the end if its level is not listed
    n_flags: int
    needs_means: bool


def rank_levels(column: Categories, rows: Array | None) -> Levels:
    """Count those rows. Ties go by first appearance, so the container does not matter."""
    index: dict[Any, int] = {}  # equal levels, such as two kinds of missing value, become one
    merged = np.array([index.setdefault(level, len(index)) for level in column.levels])
    codes = merged[column.codes]
    counted = codes if rows is None else codes[rows]
    counts, first = np.bincount(counted, minlength=len(index)), np.zeros(len(index), np.intp)
    first[counted[::-1]] = np.arange(len(counted))[::-1]
    order = np.lexsort((first, -counts))[: np.count_nonzero(counts)]
    counts = counts[order]
    n_flags = int(np.clip(np.count_nonzero(counts >= MIN_FLAG_ROWS), 1, MAX_FLAGS))
    unflagged = counts[n_flags:]
    needs_means = bool(unflagged[unflagged > 1].sum() > MIN_UNFLAGGED * len(counted))
    order = order if needs_means else order[:n_flags]
    places, levels = np.full(len(index), len(order), np.int32), [*index]
    places[order] = np.arange(len(order))
    return Levels([levels[i] for i in order.tolist()], places[codes], n_flags, needs_means)


def target_means(
    codes: Array, n_levels: int, target: Array, weights: Array | None, folds: Array
) -> tuple[Array, Array]:
    """Each level's mean target less the overall mean, shrunk by empirical Bayes; zero past the end.

    The second array has each row's value from the other folds alone. A mean that included the row's
    own target would look far more reliable in training than it is.
    """
    weights = np.ones(len(codes)) if weights is None else weights / weights[weights > 0].mean()
    offsets = target - np.average(target, weights=weights)
    cells = codes.astype(np.intp) * N_FOLDS + folds
    sizes, sums = (
        np.bincount(cells, values, (n_levels + 1) * N_FOLDS).reshape(-1, N_FOLDS)
        for values in (weights, weights * offsets)
    )
    size, total = sizes.sum(axis=1, keepdims=True), sums.sum(axis=1, keepdims=True)
    # The mean product of two different rows of a level estimates the variance between the levels.
    variance = np.average(offsets**2, weights=weights)
    n_pairs = (size**2).sum() - (weights**2).sum()
    between = ((total**2).sum() - ((weights * offsets) ** 2).sum()) / max(n_pairs, 1)
    prior_rows = np.clip(variance / max(between, 1e-300) - 1, 0.1, 100)
    held_out = (total - sums) / (size - sizes + prior_rows)
    return (total / (size + prior_rows))[:, 0], held_out.ravel()[cells]
