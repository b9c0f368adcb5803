"""How the scaling follows a stream that `partial_fit` began.

The stream keeps a small sample of each column's values, which favours the later rows, and scales by
it as `fit` would. A column's scaling moves only when the sample shows it to be clearly off.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._kernels.rows import Rows
from .blocks import Blocks
from .fences import Bulk, fence_around
from .moments import Moments
from .params import COUNT, Rule
from .records import record, saved
from .scaling import Scaler
from .types import Array

SAMPLE_SIZE = 256  # values per column: they give a spread to within about 5%
SAMPLE_VALUES = 2**19  # in all, which a very wide table has to share out
TOLERANCE = 0.5  # a mean that is off by this many spreads, or a spread by this share, must move

_VALUES = Rule(  # NaN stands for a missing one
    lambda v: (
        isinstance(v, np.ndarray)
        and v.dtype in (np.float32, np.float64)
        and v.ndim == 2
        and not np.isinf(v).any()
    ),
    "a matrix of floats",
)


@saved(
    "column_stream",
    {"scaler": record(Scaler), "sample": _VALUES, "extremes": _VALUES, "n_rows": COUNT},
)
@dataclass(frozen=True)
class ColumnStream:
    """`scaler` is the scaling now. Each column of `sample` is sorted, so it holds no one's row."""

    scaler: Scaler
    sample: Array
    extremes: Array  # the least and the greatest values so far, wild ones too
    n_rows: int

    @classmethod
    def start(cls, batch: Blocks, scaler: Scaler | None = None) -> "ColumnStream":
        """The first batch is scaled just as `fit` would scale it."""
        batch = replace(batch, fence=None)
        sample = _resampled(np.empty((0, batch.X.shape[1]), batch.X.dtype), batch, 0)
        return cls(scaler or Scaler.fit(batch), sample, _ends(batch.moments()), batch.n_weighty())

    @classmethod
    def like(cls, scaler: Scaler, n_rows: int, dtype: Any) -> "ColumnStream":
        """A stream of which only the scaling is known. Its sample is spread evenly to match."""
        size = min(n_rows, _sample_size(len(scaler.shift)))
        steps = np.sqrt(3) * np.linspace(-1, 1, size)[:, None]  # of variance 1
        sample = (scaler.shift + steps * scaler.spread).astype(dtype)
        return cls(scaler, sample, np.array([scaler.low, scaler.high]), n_rows)

    def followed_by(self, batch: Blocks) -> "ColumnStream":
        """If there is nothing new in the batch, the result has the very same `scaler` object."""
        old, n_rows = self.scaler, self.n_rows + batch.n_weighty()
        batch = batch if batch.fence is None else replace(batch, fence=None)
        sample, latest = _resampled(self.sample, batch, self.n_rows), batch.moments()
        if sample is self.sample and not ((latest.low < old.low) | (latest.high > old.high)).any():
            return ColumnStream(old, sample, self.extremes, n_rows)
        known = np.vstack([self.extremes, _ends(latest), old.low, old.high])
        extremes = _range_of(known)
        new = _scaler_of(sample, known)
        return ColumnStream(_moved_if_off(old, new), sample, extremes, n_rows)

    def is_consistent(self) -> bool:
        n_features = len(self.scaler.shift)
        return self.sample.shape[1] == n_features and self.extremes.shape == (2, n_features)


def _sample_size(n_features: int) -> int:
    return min(SAMPLE_SIZE, SAMPLE_VALUES // n_features)


def _ends(moments: Moments) -> Array:
    return np.where(moments.weight > 0, [moments.low, moments.high], np.nan)


def _range_of(values: Array) -> Array:
    return np.array([np.fmin.reduce(values), np.fmax.reduce(values)])


def _resampled(sample: Array, batch: Blocks, n_before: int) -> Array:
    """Reservoir sampling, in which a row's chance is in proportion to its place in the stream."""
    pool, size = batch.weighty(), _sample_size(sample.shape[1])
    pool = np.arange(len(batch)) if pool is None else pool
    n_rows = n_before + len(pool)
    # The newcomers' share of the places is 1 - (n_before / n_rows)². The logarithm is close to it
    # for small batches, and adds up over them without rounding each to nothing.
    due = int(2 * size * np.log(n_rows)) - int(2 * size * np.log(max(n_before, 1)))
    count = max(size - len(sample), round(size * -np.expm1(-due / max(size, 1))))
    if not (count := min(count, len(pool))):
        return sample
    rng = np.random.default_rng(n_rows)
    newcomers = batch.take(pool[rng.choice(len(pool), count, replace=False)])
    staying = sample[rng.permutation(len(sample))[: size - count]]
    newcomers = newcomers.clip(np.finfo(sample.dtype).min, np.finfo(sample.dtype).max)
    return np.sort(np.concatenate([staying, newcomers], dtype=sample.dtype), axis=0)


def _scaler_of(sample: Array, known: Array) -> Scaler:
    """`known` has rows of further values that the stream has held, which the sample may lack."""
    rows, dtype = Rows(sample), sample.dtype
    moments, bulk = Moments.of(rows), Bulk.of(np.array(sample.T, np.float64, order="C"), dtype)
    known, real = np.vstack([known, _ends(moments)]), bulk
    for _ in known:  # each value that proves real may bring another within reach
        limits = real.limits()
        ends = _range_of(np.where((limits[0] <= known) & (known <= limits[1]), known, np.nan))
        before, real = real, real.including(*ends)
        if np.array_equal(before, real):
            break
    low, high = np.where(real.high > real.low, real[:2], np.nan_to_num(ends))
    closed = np.array([(known < low).any(axis=0), (known > high).any(axis=0)])
    if (fence := fence_around(low, high, closed, dtype)) is not None:
        moments = Moments.of(rows, fence)
    moments = moments._replace(mean=moments.mean.clip(low, high), low=low, high=high)
    return Scaler.of(moments, bulk, fence, dtype, len(sample))


def _moved_if_off(old: Scaler, new: Scaler) -> Scaler:
    least, most = np.minimum(old.scale, new.scale), np.maximum(old.scale, new.scale)
    off = (np.abs(new.shift - old.shift) * most > TOLERANCE) | (most > (1 + TOLERANCE) * least)
    off |= most == 0
    return replace(
        new, shift=np.where(off, new.shift, old.shift), scale=np.where(off, new.scale, old.scale)
    )
