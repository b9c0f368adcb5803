"""How the scaling follows a stream that `partial_fit` began.

The stream keeps a small sample of each column's values, which favours the later rows, and scales by
it as `fit` would. A column's scaling moves only when the sample shows it to be clearly off.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ._kernels.columns import column_ends
from ._kernels.rows import Rows
from .blocks import Blocks
from .fences import MARGIN, Bulk, fence_around
from .moments import Moments
from .params import COUNT, Rule
from .records import record, saved
from .scaling import Scaler, scattered
from .types import Array

SAMPLE_SIZE = 256  # values per column: they give a spread to within about 5%
SAMPLE_VALUES = 2**19  # in all, which a very wide table has to share out
REVIEWS = 8  # of the scaling while the stream grows e-fold, in which the sample changes wholly
TOLERANCE = 0.5  # a mean that is off by this many spreads, or a spread by this share, must move

_VALUES = Rule(  # not always finite, since a column may have had no value
    lambda v: isinstance(v, np.ndarray) and v.dtype in (np.float32, np.float64) and v.ndim == 2,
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
        return cls(
            scaler or Scaler.fit(batch), sample, column_ends(batch.rows()), batch.n_counted()
        )

    @classmethod
    def like(cls, scaler: Scaler, n_rows: int, dtype: Any) -> "ColumnStream":
        """A stream of which only the scaling is known. Its sample is spread evenly to match."""
        size = min(n_rows, _sample_size(len(scaler.shift)))
        steps = np.sqrt(3) * np.linspace(-1, 1, size)[:, None]  # of variance 1
        sample = (scaler.shift + steps * scaler.spread).astype(dtype)
        ends = np.vstack([sample, scaler.low, scaler.high])
        return cls(scaler, sample, np.array([ends.min(axis=0), ends.max(axis=0)]), n_rows)

    def followed_by(self, batch: Blocks) -> "ColumnStream":
        """If there is nothing new in the batch, the result has the very same `scaler` object."""
        scaler, n_rows = self.scaler, self.n_rows + batch.n_counted()
        batch = batch if batch.fence is None else replace(batch, fence=None)
        sample, ends = _resampled(self.sample, batch, self.n_rows), column_ends(batch.rows())
        extremes, review = self.extremes, _events(REVIEWS, self.n_rows, n_rows) > 0
        if ((ends[0] < extremes[0]) | (ends[1] > extremes[1])).any():
            extremes = np.array(
                [np.minimum(ends[0], extremes[0]), np.maximum(ends[1], extremes[1])]
            )
            low = np.where(ends[0] < self.extremes[0], ends[0], scaler.low)
            high = np.where(ends[1] > self.extremes[1], ends[1], scaler.high)
            # A record that is close to the range is surely real. Any other needs a judgement.
            review |= (high - low > (1 + MARGIN) * (scaler.high - scaler.low)).any()
            scaler = scaler if review else replace(scaler, low=low, high=high)
        if review:
            known = np.vstack([ends, scaler.low, scaler.high])
            scaler = _moved_if_off(scaler, _scaler_of(sample, extremes, known))
        return ColumnStream(scaler, sample, extremes, n_rows)

    def is_consistent(self) -> bool:
        n_features = len(self.scaler.shift)
        return self.sample.shape[1] == n_features and self.extremes.shape == (2, n_features)


def _sample_size(n_features: int) -> int:
    return min(SAMPLE_SIZE, SAMPLE_VALUES // n_features)


def _events(rate: int, n_before: int, n_rows: int) -> int:
    """How many fall due in a batch, if `rate` of them come while the stream grows e-fold."""
    return int(rate * math.log(n_rows)) - int(rate * math.log(max(n_before, 1)))


def _resampled(sample: Array, batch: Blocks, n_before: int) -> Array:
    """Reservoir sampling, in which a row's chance is in proportion to its place in the stream."""
    n_new, size = batch.n_counted(), _sample_size(sample.shape[1])
    # The newcomers' share is 1 - (n_before / n_rows)², without rounding a small batch's to nothing.
    share = -math.expm1(-_events(2 * size, n_before, n_before + n_new) / max(size, 1))
    if not (count := min(n_new, max(size - len(sample), round(size * share)))):
        return sample
    picks, pool = scattered(count, n_new, n_before), batch.counted_rows()
    limit = np.finfo(sample.dtype).max
    newcomers = batch.take(picks if pool is None else pool[picks]).clip(-limit, limit)
    result = np.empty((min(size, len(sample) + count), sample.shape[1]), sample.dtype, "F")
    n_added = len(result) - len(sample)
    result[: len(sample)], result[len(sample) :] = sample, newcomers[:n_added]
    result[scattered(count - n_added, len(sample), n_before)] = newcomers[n_added:]
    result.sort(axis=0)
    return result


def _scaler_of(sample: Array, extremes: Array, known: Array) -> Scaler:
    """`known` has rows of further values that the stream has held, which the sample may lack."""
    rows, dtype = Rows(np.ascontiguousarray(sample)), sample.dtype
    moments, bulk = Moments.of(rows), Bulk.of(sample)
    low, high = ends = np.where(extremes[0] <= extremes[1], extremes, 0)  # 0 if it has had no value
    limits = bulk.limits()
    if len(doubtful := np.flatnonzero((low < limits[0]) | (high > limits[1]))):
        values = np.vstack(
            [each[:, doubtful] for each in (extremes, known, np.array([moments.low, moments.high]))]
        )
        real = Bulk(*(each[doubtful] for each in bulk))
        for _ in values:  # each value that proves real may bring another within reach
            limits = real.limits()
            inside = np.where((limits[0] <= values) & (values <= limits[1]), values, np.nan)
            before, real = real, real.including(np.fmin.reduce(inside), np.fmax.reduce(inside))
            if np.array_equal(before, real):
                break
        ends[:, doubtful] = real.low, real.high
    closed = np.array([extremes[0] < low, extremes[1] > high])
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
