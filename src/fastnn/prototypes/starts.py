"""Where prototypes start."""

import math
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd

from .._core._kernels.rows import Rows
from .._core._kernels.team import Team
from .._core.blocks import Blocks
from .._core.threads import single_threaded_blas
from .._core.types import Array
from ._kernels.codebook import Codebook
from ._kernels.seeds import Points
from .grid import Grid

SAMPLE_ROWS = 4096
SAMPLE_VALUES = 2**19
MOST_AUTOMATIC_UNITS = 2500  # a 50 by 50 map; a larger one is slow, and hard to read
SEEDING_WORK = 2e9  # multiply-adds, about 0.1 s, beyond which k-means++ tries fewer rows per unit


def sample_size(n_features: int) -> int:
    return max(128, min(SAMPLE_ROWS, SAMPLE_VALUES // n_features))


def sample_rows(data: Blocks, seed: Any, at_least: int = 0, usual: int | None = None) -> Array:
    """The numbers of rows that stand for the data: all of it, if it is small."""
    size = max(at_least, usual or sample_size(data.X.shape[1]))
    pool = data.counted_rows()
    n_rows = len(data) if pool is None else len(pool)
    if n_rows > size:
        picks = np.sort(np.random.default_rng(seed).choice(n_rows, size, replace=False))
    else:
        picks = np.arange(n_rows)
    return picks if pool is None else pool[picks]


def spaced_rows(data: Blocks, most: int) -> Array:
    """A few rows from all over the data, for a rough figure that needs no seed."""
    pool = data.counted_rows()
    n_rows = len(data) if pool is None else len(pool)
    picks = np.arange(0, n_rows, -(-n_rows // most))
    return data.take(picks if pool is None else pool[picks])


def draw_sample(
    data: Blocks, seed: Any, at_least: int = 0, usual: int | None = None
) -> tuple[Array, Array]:
    """The `sample_rows` themselves, and their weights."""
    picks = sample_rows(data, seed, at_least, usual)
    return data.take(picks), np.ones(len(picks)) if data.weights is None else data.weights[picks]


def sampled(data: Blocks, seed: Any) -> Array:
    """The rows of `draw_sample`, only to be read: a stream's small batch is not copied."""
    X = data.X
    plain = type(X) is np.ndarray and data.weights is None and data.fence is None
    if plain and len(X) <= sample_size(X.shape[1]):
        return np.ascontiguousarray(X)
    return data.take(sample_rows(data, seed))


def priority_sample(priorities: Array, size: int, rng: Any) -> tuple[Array, Array]:
    """Up to `size` indices, which favour high priorities, and the priority that each stands for."""
    if len(priorities) <= size:
        return np.arange(len(priorities)), priorities
    keys = priorities / (1 - rng.random(len(priorities)))
    top = np.argpartition(keys, -size - 1)[-size - 1 :]
    picks = np.sort(top[1:])
    return picks, np.maximum(priorities[picks], keys[top[0]])


def _present(rows: Rows, team: Team, column: int) -> Array:
    """How many values a column has, and their sum."""
    values = rows.X[:, column]
    return np.array([np.count_nonzero(~np.isnan(values)), np.nansum(values, dtype=np.float64)])


def filled(sample: Array, data: Blocks) -> Array:
    """The sample, with each column's mean in place of its missing values."""
    absent = np.isnan(sample)
    if not absent.any():
        return sample
    counts, sums = (~absent).sum(axis=0), np.asarray(np.nansum(sample, 0, np.float64))
    for column in np.flatnonzero(counts == 0):  # too rare for the sample to have met
        counts[column], sums[column] = data.total(_present, column)
        if not counts[column]:
            raise ValueError(f"Column {column} of X is all NaN, so nothing can be learnt about it.")
    return np.where(absent, (sums / counts).astype(sample.dtype), sample)


def distinct_rows(
    sample: Array, weights: Array, count: int, rng: Any, repeat: bool = True
) -> Array:
    """Draw rows by their weights. Only if too few differ are some repeated, or fewer drawn."""
    as_bytes = np.ascontiguousarray(sample + 0).view(f"V{sample[0].nbytes}").ravel()
    _, first, copies = np.unique(as_bytes, return_index=True, return_inverse=True)
    in_order = np.argsort(first)
    keys = rng.exponential(size=len(first)) / np.bincount(copies, weights)[in_order]
    picks = first[in_order[np.argsort(keys)[:count]]]
    return sample[np.resize(picks, count) if repeat else picks]


def weighted_points(sample: Array, weights: Array, factors: Array | None, rng: Any) -> Points:
    codebook = Codebook(sample, "euclidean", factors, sample)
    return Points(codebook, weights / weights.max(), int(rng.bytes(8).hex(), 16))


def kmeans_plus_plus(
    sample: Array,
    weights: Array,
    count: int,
    rng: Any,
    feature_weights: Array | None = None,
    trials: int | None = None,
) -> Array:
    """`count` finite rows that cover the sample, or fewer if no more differ.

    Each is the best of `trials` rows, drawn by weight times squared distance to those before. The
    time is in proportion to `trials`, which is by default the usual 2 + log(count).
    """
    if trials is None:
        trials = int(min(2 + math.log(count), SEEDING_WORK / (count * sample.size)))
    points = weighted_points(sample, weights, feature_weights, rng)
    return np.asarray(sample[points.choose(count, trials)])


def principal_axes(
    sample: Array, weights: Array, count: int, feature_weights: Array | None
) -> tuple[Array, Array, Array]:
    """The mean, the leading directions each one standard deviation long, and their relative
    spreads in the weighted metric."""
    shares = weights / weights.sum()
    offsets = np.subtract(sample, sample[0], dtype=np.float64)
    mean = np.einsum("i,ij", shares, offsets)
    offsets -= mean
    offsets *= np.sqrt(shares)[:, None]
    seen = offsets if feature_weights is None else offsets * np.sqrt(feature_weights)
    seen = seen / (max(seen.max(), -seen.min()) or 1)
    with single_threaded_blas():
        if seen.shape[1] <= 100:
            variances, vectors = np.linalg.eigh(seen.T @ seen)
            spreads = np.sqrt(np.maximum(variances[::-1][:count], 0))
            spreads[spreads < 1e-7 * spreads[0]] = 0
            scores = seen @ vectors[:, ::-1][:, :count] / np.where(spreads, spreads, np.inf)
        else:
            scores, spreads, _ = randomized_svd(
                seen, count, n_oversamples=6, n_iter=2, random_state=0
            )
        axes = scores.T @ offsets
    sizes = np.abs(axes if feature_weights is None else axes * np.sqrt(feature_weights))
    axes *= np.sign(axes[np.arange(len(axes)), sizes.argmax(axis=1)])[:, None]
    lacking = count - len(axes)
    return mean + sample[0], np.pad(axes, [(0, lacking), (0, 0)]), np.pad(spreads, (0, lacking))


def automatic_shape(n_rows: int, least: int, spreads: Array, even_rows: bool) -> tuple[int, int]:
    """Vesanto's 5 sqrt(n) units, at most 2,500, with sides in the ratio of the two main spreads."""
    n_units = min(max(min(5 * math.sqrt(n_rows), MOST_AUTOMATIC_UNITS), least), n_rows)
    ratio = min(spreads[0] / spreads[1], 3) if spreads[1] > 0 else 3
    rows = max(1, round(math.sqrt(n_units / ratio)))
    rows += rows % 2 if even_rows and rows > 1 else 0
    return rows, max(1, round(n_units / rows))


def principal_sheet(grid: Grid, mean: Array, axes: Array) -> Array:
    """The grid laid on the principal axes, its longest side on the first, as wide as the data."""
    places = grid.positions - grid.positions.mean(axis=0)
    spreads = places.std(axis=0)
    places /= np.where(spreads > 0, spreads, 1)
    longest_first = np.argsort(-np.array(grid.shape), kind="stable")
    return np.asarray(mean + np.einsum("ua,af->uf", places[:, longest_first], axes[: len(spreads)]))
