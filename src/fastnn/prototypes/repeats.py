"""How many rows are separate evidence, where some are copies of others."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._core.types import Array

# Copies are no accident where no feature has more than so many values, and a row comes this often.
FEW_VALUES, MANY_COPIES = 16, 8
HEAVY = 0.95  # the quantile that caps weights, since a few heavy rows are just fitted exactly
NEAR = 0.02  # rows that differ by less than this share of the mean gap between rows are near copies
LAGS = 1, 2, 3, 8, 16  # places apart along a line, at which rows are compared
CLEAR = 10  # near copies stand so many times closer to each other than to other rows
CHANCE = 0.1  # up to this share of the rows may be so near to another by accident


def fingerprints(*tables: Array) -> Array:
    """A number per row, which is the same for rows that are equal in every table."""
    rng, keys = np.random.default_rng(0), np.zeros(len(tables[0]), np.uint64)
    for table in tables:
        words = np.ascontiguousarray(table + 0).reshape(len(keys), -1).view(np.uint32)  # -0 is 0
        factors = rng.integers(2**64, size=words.shape[1], dtype=np.uint64) | np.uint64(1)
        keys += np.einsum("ij,j", words, factors)
    return keys


def originals(sample: Array, answers: Array) -> Array:
    """For each row, the first one that it copies but for a trace of noise; usually itself.

    Rows are sorted along a random line, which brings near copies together. A gap is the largest
    difference in any feature or answer, as a share of that column's usual range.
    """
    n_rows = len(sample)
    if n_rows <= LAGS[-1]:
        return np.arange(n_rows)
    table = np.column_stack([sample, answers])
    table /= 2  # so that no difference overflows
    some = np.sort(table[:: 1 + n_rows // 128], axis=0)
    tail = len(some) // 20
    ranges = some[-1 - tail] - some[tail]
    # A rare category's usual range is nothing, or only the noise.
    ranges = np.maximum(ranges, NEAR * (table.max(axis=0) - table.min(axis=0)))
    table -= some[len(some) // 2]
    table /= np.where(ranges > 0, ranges, 1)
    line = np.asarray(np.random.default_rng(0).normal(size=table.shape[1]), table.dtype)
    order = np.argsort(np.einsum("ij,j", table, line))
    table = table[order]

    def gaps(lag: int) -> Array:
        return np.asarray(np.abs(table[lag:] - table[:-lag]).max(axis=1))

    nearest = gaps(1)
    limit = NEAR * np.minimum(nearest, 1).mean()
    traces = nearest[(nearest > 0) & (nearest < limit)]
    if len(traces) <= CHANCE * n_rows:
        return np.arange(n_rows)
    limit, bands = min(limit, CLEAR * np.median(traces)), [gaps(lag) for lag in LAGS]
    unclear = sum(np.count_nonzero((limit <= band) & (band < CLEAR * limit)) for band in bands)
    if unclear > CHANCE * len(traces):  # as along a densely sampled curve
        return np.arange(n_rows)
    links = sparse.diags_array([1.0 * (band < limit) for band in bands], offsets=LAGS)
    groups = connected_components(links.tocsr() > 0, directed=False)[1][np.argsort(order)]
    return np.asarray(np.unique(groups, return_index=True)[1][groups])


def count_rows(sample: Array, answers: Array, weights: Array, n_rows: int) -> tuple[int, float]:
    """From a sample of `n_rows` rows with its targets or labels: how many are distinct, and how
    many rows of equal weight those are worth.

    A copy says nothing new about the noise, so it counts as a weight does. But rows of a few
    categories must repeat, and all of those count.
    """
    _, group, copies = np.unique(
        fingerprints(sample, answers), return_inverse=True, return_counts=True
    )
    distinct = _distinct(copies, len(sample) / n_rows)
    if n_rows >= MANY_COPIES * distinct and _most_values(sample) <= FEW_VALUES:
        return n_rows, n_rows * _evenness(weights)
    return distinct, distinct * _evenness(np.bincount(group, weights))


def _distinct(copies: Array, share: float) -> int:
    """Chao and Lin's estimate, from how often each row is seen in this share of them."""
    size, once, twice = copies.sum(), np.sum(copies == 1), np.sum(copies == 2)
    if share == 1 or not once:
        return len(copies)
    missed = once**2 / (2 * twice * size / (size - 1) + once * share / (1 - share))
    return len(copies) + round(float(missed))


def _most_values(sample: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(sample, axis=0), axis=0), axis=0).max())


def _evenness(weights: Array) -> float:
    """Kish's effective sample size, as a share of the real one."""
    rank = int(HEAVY * len(weights))
    weights = np.minimum(weights / np.partition(weights, rank)[rank], 1)
    return float(weights.mean() ** 2 / (weights**2).mean())


def merged(rows: Array, targets: Array, weights: Array) -> tuple[Array, Array]:
    """The distinct rows, in their first order, and the weighted mean of their targets."""
    _, first, group = np.unique(fingerprints(rows), return_index=True, return_inverse=True)
    sums, order = np.zeros((len(first), targets.shape[1])), np.argsort(first)
    np.add.at(sums, group, targets * weights[:, None])
    return rows[first[order]], (sums / np.bincount(group, weights)[:, None])[order]
