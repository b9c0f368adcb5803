"""The one scaler, for every model that scales its data itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .blocks import Blocks
from .fences import Bulk, fence_around, rounding
from .moments import Moments
from .params import NONE, Rule
from .records import DOUBLES, length, same, saved
from .spreads import spreads
from .types import Array

# The sample from which each column's bulk is found: enough rows to place it, at a bounded cost.
MOST_SAMPLE_ROWS, LEAST_SAMPLE_ROWS, SAMPLE_VALUES = 512, 128, 2**17
CLASS_ROWS, SMALL_CLASS = 5, 0.1  # rows that show where a class lies; its largest share of all rows
GOLDEN_RATIO = (1 + 5**0.5) / 2
MOST_PASSES = 8  # each pass after the first follows a tail up to six times farther

WEIGHT_MEMORY = 400  # the most calls that count towards the mean sample weight

FENCE = Rule(
    lambda v: (
        isinstance(v, np.ndarray)
        and v.dtype == np.float64
        and v.ndim == 2
        and len(v) == 2
        and ((v[0] <= v[1]) & (v[0] < np.inf) & (v[1] > -np.inf)).all()
    ),
    "a row of lower limits and a row of upper limits",
)


@saved(
    "scaler", {**dict.fromkeys(["shift", "scale", "low", "high"], DOUBLES), "fence": NONE | FENCE}
)
@dataclass(frozen=True)
class Scaler:
    """A model sees (x - shift) * scale, with x first clipped to the fence.

    `scale` is zero for a column that is constant, up to rounding. `low` and `high` are the range of
    the real values. `fence` is None unless there were wild ones; `Rows` and `Blocks` take it.
    """

    shift: Array
    scale: Array
    low: Array
    high: Array
    fence: Array | None = None

    @classmethod
    def fit(cls, data: Blocks) -> "Scaler":
        """From rows in memory, on a memory map or on Dask. NaN is left out.

        Far values that explain the targets or the labels are real.
        """
        labels, targets, dtype = data.labels, data.targets, data.X.dtype
        data = type(data)(data.X, weights=data.weights)
        moments = everything = data.moments()
        bulk = _sampled_bulk(data, moments)
        real, fence = bulk, None
        if _beyond(moments, real.limits()).any():
            if labels is not None:
                real = _including_far_classes(real, data, labels)
            elif targets is not None:
                real = _explaining_wild_targets(real, data, targets)
        for _ in range(MOST_PASSES):
            if not _beyond(everything, real.limits()).any():
                break
            inside = data.moments(real.limits())
            before, real = real, real.including(inside.low, inside.high)
            if np.array_equal(before, real):
                fence = fence_around(real.low, real.high, _beyond(everything, real.limits()), dtype)
                moments = data.moments(fence)
                break
        return cls.of(moments, bulk, fence, dtype, data.n_counted())

    @classmethod
    def fit_targets(cls, targets: Array, weights: Array | None = None) -> "Scaler":
        """Plain means and standard deviations. Targets are the truth, so none is clipped."""
        moments = Blocks(targets, weights=weights).moments()
        varies = _varies(moments, np.float64, "y")
        return cls._with(moments, np.where(varies, np.sqrt(moments.variance), 0), None)

    @classmethod
    def of(
        cls, moments: Moments, bulk: Bulk, fence: Array | None, dtype: Any, n_rows: int
    ) -> "Scaler":
        """From the moments of that many rows, within the fence."""
        spread = spreads(moments, bulk, _varies(moments, dtype, "X"), dtype, n_rows)
        return cls._with(moments, spread, fence)

    @classmethod
    def _with(cls, moments: Moments, spread: Array, fence: Array | None) -> "Scaler":
        low, high = (np.where(spread > 0, end, moments.mean) for end in (moments.low, moments.high))
        return cls(moments.mean, inverse(spread), low, high, fence)

    @property
    def spread(self) -> Array:
        """What each column is divided by; zero if it is constant."""
        return inverse(self.scale)

    @property
    def feature_weights(self) -> Array | None:
        """Those that make a Euclidean distance standardised; None if no column varies."""
        return self.scale**2 if self.scale.any() else None

    def is_consistent(self) -> bool:
        width = None if self.fence is None else self.fence.shape[1]
        sizes = map(length, (self.shift, self.scale, self.low, self.high))
        return same(width, *sizes) and bool((self.scale >= 0).all())


def inverse(values: Array) -> Array:
    """Zero stays zero."""
    return np.asarray(1 / np.where(values > 0, values, np.inf))


def scattered(count: int, n: int, turn: int = 0) -> Array:
    """That many different indices below n, in rising order: one from each of `count` equal runs.

    Multiples of the golden ratio pick them, so that they share no period with the data.
    """
    edges = np.arange(count + 1) * n // max(count, 1)
    places = (np.arange(turn, turn + count) * GOLDEN_RATIO) % 1
    return np.asarray(edges[:-1] + (places * (edges[1:] - edges[:-1])).astype(np.intp))


def _beyond(moments: Moments, limits: Array) -> Array:
    return np.array([moments.low < limits[0], moments.high > limits[1]])


def _sampled_bulk(data: Blocks, moments: Moments) -> Bulk:
    pool, n_features = data.counted_rows(), data.X.shape[1]
    n_rows = len(data) if pool is None else len(pool)
    size = min(n_rows, MOST_SAMPLE_ROWS, max(LEAST_SAMPLE_ROWS, SAMPLE_VALUES // n_features))
    picks = scattered(size, n_rows)
    # A wide, sparse table has few columns of which the sample would show anything.
    columns = np.flatnonzero(moments.nonzero * size >= 1)
    sample = data.take(picks if pool is None else pool[picks], columns)
    bulk = np.zeros((len(Bulk._fields), n_features))
    bulk[:, columns] = Bulk.of(sample)
    return Bulk(*bulk)


def _including_far_classes(real: Bulk, data: Blocks, labels: Array) -> Bulk:
    """Widened to each class whose rows lie far out at different values, as codes would not."""
    pool = data.counted_rows()
    pool = np.arange(len(data)) if pool is None else pool
    by_class = pool[np.argsort(labels[pool], kind="stable")]
    classes = np.split(by_class, 1 + np.flatnonzero(np.diff(labels[by_class])))
    # Only a small class can lie in the few rows that the bulk leaves out.
    small = [rows for rows in classes if CLASS_ROWS <= len(rows) <= SMALL_CLASS * len(pool)]
    if not (small := small[:LEAST_SAMPLE_ROWS]):
        return real
    picks = np.concatenate([rows[scattered(CLASS_ROWS, len(rows))] for rows in small])
    ordered = np.sort(data.take(picks).reshape(len(small), CLASS_ROWS, -1), axis=1)
    low, high = ordered[:, 1], ordered[:, -2]  # one row on each side may be a code
    varied = (np.diff(ordered[:, 1:-1], axis=1) > 0).all(axis=1)
    low, high = np.where(varied, [low, high], np.nan)
    return real.including(np.fmin.reduce(low), np.fmax.reduce(high))


def _explaining_wild_targets(real: Bulk, data: Blocks, targets: Array) -> Bulk:
    """Widened to the values of the rows whose targets are wild."""
    fence = Scaler.fit(Blocks(targets, weights=data.weights)).fence
    if fence is None:
        return real
    wild = ((targets < fence[0]) | (targets > fence[1])).any(axis=1)
    if data.weights is not None:
        wild &= data.weights > 0
    rows = data.take(np.flatnonzero(wild)[:LEAST_SAMPLE_ROWS])
    return real.including(np.fmin.reduce(rows), np.fmax.reduce(rows))


def _varies(moments: Moments, dtype: Any, name: str) -> Array:
    """Whether each column differs by more than rounding."""
    with np.errstate(all="ignore"):
        span = moments.high - moments.low
        varies = span > np.maximum(rounding(dtype) * np.abs(moments.mean), np.finfo(dtype).tiny)
    lost = ~np.isfinite(moments.variance) | (varies & (span < 1e-145))
    if lost.any():
        raise ValueError(
            f"Column {lost.argmax()} of {name} varies by more than 1e150 or less than 1e-145, "
            "so its variance is out of float64's range. Rescale it first."
        )
    return np.asarray(varies)


def recent_mean_weight(mean: float, rows_before: int, n_rows: int, total: float) -> float:
    """The mean sample weight of a stream, after a batch of this `total` weight.

    It is over many calls, so that weights count even in a stream of single rows. It favours the
    later ones, so that a heavy batch does not stall those that follow.
    """
    earlier = min(rows_before, WEIGHT_MEMORY * n_rows)
    old = (earlier / (earlier + n_rows)) ** 4
    return mean if total / n_rows == mean else old * mean + (1 - old) * total / n_rows
