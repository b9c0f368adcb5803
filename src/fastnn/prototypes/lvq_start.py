"""Where LVQ's prototypes start: spread over each class, and never on another class's point."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._core._kernels.rows import Rows
from .._core.blocks import Blocks
from .._core.threads import ALONE, team_for
from .._core.types import Array
from . import batch, starts
from ._kernels import search, tables
from ._kernels.seeds import row_hashes
from .codebook import Prototypes

TAKEN = 0.25  # a row this much nearer to another class's prototype than to its own is that class's
PRUNINGS = 4  # rounds; each may uncover prototypes that those which went had hidden
JUDGED_PER_UNIT = 50  # rows on which a prototype is judged, at most


def owned_points(data: Blocks) -> tuple[Array, Array]:
    """A row for each distinct point, from the class that has most weight there, and that weight."""
    assert data.labels is not None
    pool = data.counted_rows()
    hashes = row_hashes(data.rows(pool))
    pool = np.arange(len(data)) if pool is None else pool
    weights = np.ones(len(pool)) if data.weights is None else data.weights[pool]
    if np.diff(np.sort(hashes)).all():
        return pool, weights
    points, codes = np.unique(hashes, return_inverse=True)[1], data.labels[pool]
    _, first, pairs = np.unique(points * (codes.max() + 1) + codes, True, True)
    votes = np.bincount(pairs, weights)
    by_votes = np.argsort(-votes, kind="stable")
    owners = by_votes[np.unique(points[first[by_votes]], return_index=True)[1]]
    owners = owners[np.argsort(first[owners])]
    return pool[first[owners]], votes[owners]


def by_class(codes: Array, n_classes: int) -> list[Array]:
    ends = np.cumsum(np.bincount(codes, minlength=n_classes))
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])


def chosen_rows(
    data: Blocks, points: Array, votes: Array, counts: Array, factors: Array | None, rng: Any
) -> tuple[Array, Array]:
    """Up to `counts` of each class's `points` by k-means++, and their classes."""
    assert data.labels is not None
    found = [data.take(points[:0])]
    for members, count in zip(by_class(data.labels[points], len(counts)), counts, strict=True):
        rows = found[0]
        if count and len(members):
            picks, weights = starts.priority_sample(votes[members], 4 * count + 20, rng)
            rows = data.take(points[members[picks]])
            rows = starts.kmeans_plus_plus(rows, weights, min(count, len(rows)), rng, factors)
        found.append(rows)
    return np.vstack(found), np.repeat(np.arange(len(counts)), [len(rows) for rows in found[1:]])


def first_prototypes(
    data: Blocks, counts: Array, factors: Array | None, rng: Any
) -> tuple[Array, Array]:
    """A class that is outvoted on all its points gets its mean, unless that is taken too."""
    assert data.labels is not None
    weights, codes = chosen_rows(data, *owned_points(data), counts, factors, rng)
    sizes = np.bincount(data.labels, data.weights, len(counts))
    lacking = np.setdiff1d(np.flatnonzero(sizes * counts), codes)
    if not len(lacking):
        return weights, codes
    anywhere = Prototypes(np.repeat(weights[:1], len(lacking), axis=0))
    means = class_centroids(data, anywhere, lacking).astype(weights.dtype)
    weights, codes = np.vstack([weights, means]), np.r_[codes, lacking]
    kept = np.sort(np.unique(row_hashes(Rows(weights)), return_index=True)[1])
    return weights[kept], codes[kept]


def further_prototypes(
    data: Blocks, prototypes: Prototypes, bounds: Array, counts: Array, rng: Any
) -> tuple[Array, Array]:
    """For a stream's classes that are short of them, from a later batch."""
    assert data.labels is not None
    points, votes = owned_points(data)
    wanted = counts[data.labels[points]] > 0
    points, votes = points[wanted], votes[wanted]
    table = tables.distances(prototypes.codebook, data.rows(points), ALONE, bounds=bounds)
    own, least = table[np.arange(len(points)), data.labels[points]], table.min(axis=1)
    free = (least >= TAKEN * own) | ((own == np.inf) & (least > 0))
    return chosen_rows(data, points[free], votes[free], counts, prototypes.feature_weights, rng)


def pruned(
    data: Blocks, prototypes: Prototypes, codes: Array, seed: int, n_threads: int | None
) -> tuple[Array, Array]:
    """The weights and classes of the prototypes that do more good than harm. Each class keeps one.

    Where the classes' means alone misclassify less of the rows, it returns those.
    """
    assert data.labels is not None
    picks = starts.sample_rows(data, seed, JUDGED_PER_UNIT * len(codes), starts.SAMPLE_ROWS)
    rows, labels = data.rows(picks), data.labels[picks]
    weights = np.ones(len(picks)) if data.weights is None else data.weights[picks]
    classes, firsts = np.unique(codes, return_index=True)
    if len(classes) == len(codes):
        return prototypes.weights, codes
    means = class_centroids(data, prototypes.moved(prototypes.weights[firsts]), classes, n_threads)
    means_alone = prototypes.moved(means)
    with team_for(n_threads, prototypes.work(len(rows))) as team:
        for left in reversed(range(PRUNINGS + 1)):
            first, second, _ = search.nearest(prototypes.codebook, rows, team, runners_up=True)
            right = weights * (codes[first] == labels)
            worth = np.bincount(first, right - weights * (codes[second] == labels), len(codes))
            kept, by_worth = worth >= 0, np.argsort(-worth, kind="stable")
            kept[by_worth[np.unique(codes[by_worth], return_index=True)[1]]] = True
            if kept.all() or not left:
                break
            prototypes, codes = prototypes.moved(prototypes.weights[kept]), codes[kept]
        by_means = classes[search.nearest(means_alone.codebook, rows, team)[0]]
    if (weights * (by_means == labels)).sum() > right.sum():
        return means_alone.weights, classes
    return prototypes.weights, codes


def class_centroids(
    data: Blocks, prototypes: Prototypes, codes: Array, n_threads: int | None = 1
) -> Array:
    """For each prototype, the mean of the rows of its class that it wins. `codes` are sorted."""
    assert data.labels is not None
    members, means = by_class(data.labels, codes[-1] + 1 + data.labels.max()), []
    classes, firsts = np.unique(codes, return_index=True)
    fenced = replace(data, X=data.rows().X, labels=None)  # sparse rows are clipped here, once
    fenced.fence = data.fence if isinstance(data.X, np.ndarray) else None
    with team_for(n_threads, prototypes.work(len(data) / len(classes))) as team:
        for code, weights in zip(classes, np.split(prototypes.weights, firsts[1:]), strict=True):
            own = replace(prototypes, weights=weights)
            sums = search.winner_sums(own.codebook, fenced.rows(members[code]), team, False)
            means.append(batch.centroids(own, sums))
    return np.vstack(means)
