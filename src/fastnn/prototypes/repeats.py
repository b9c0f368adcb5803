"""How many rows are separate evidence, where some are copies of others."""

import numpy as np

from .._core.types import Array

# Copies are no accident where no feature has more than so many values, and a row comes this often.
FEW_VALUES, MANY_COPIES = 16, 8
HEAVY = 0.95  # the quantile that caps weights, since a few heavy rows are just fitted exactly


def fingerprints(*tables: Array) -> Array:
    """A number per row, which is the same for rows that are equal in every table."""
    rng, keys = np.random.default_rng(0), np.zeros(len(tables[0]), np.uint64)
    for table in tables:
        words = np.ascontiguousarray(table + 0).reshape(len(keys), -1).view(np.uint32)  # -0 is 0
        factors = rng.integers(2**64, size=words.shape[1], dtype=np.uint64) | np.uint64(1)
        keys += np.einsum("ij,j", words, factors)
    return keys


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
