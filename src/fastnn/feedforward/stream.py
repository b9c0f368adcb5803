"""How the scaling follows a stream that `partial_fit` began.

The scaling tends to the moments of all rows so far. A first batch that proves unlike the rest is
dropped from them, and so is a late batch of outliers. Each row counts once between batches.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._core.scaling import Moments
from .._core.types import Array

SETTLED_ROWS, SETTLED_CALLS = 100, 10  # enough to tell what is an outlier
LEARNT_ROWS = 1000  # from here on, the function is worth keeping through a change of scaling
TRIAL_ROWS = 8  # the fewest rows that can show the first batch to be odd
DRIFT = 0.2  # the scaling stays until a mean is off by this many spreads, or a variance by twice it
UNLIKE = 10  # spreads this many times apart belong to different data
REVIEWS = 16  # checks for drift while the stream grows e-fold
# Outliers are the new normal once their batches' count passes the limit. It fades with each call.
OUTLIER_LIMIT, OUTLIER_FADING = 4, 0.98


class Followed(NamedTuple):
    seen: Moments
    outliers: float
    excess: float  # the mean square of a batch of outliers, once scaled; otherwise 1
    wanted: Moments | None = None  # the scaling to change to


def follow(
    seen: Moments, batch: Moments, used: Moments, calls: int, outliers: float, dtype: Any
) -> Followed:
    """Take in a batch. `used` is the scaling now, and its weight is the number of earlier rows.

    While the first batch is on trial, `seen` holds only the rows after it.
    """
    rows, settled = used.weight, used.weight >= SETTLED_ROWS
    outliers, excess, widened = outliers * OUTLIER_FADING, 1.0, None
    due = int(REVIEWS * math.log1p(rows)) < int(REVIEWS * math.log1p(rows + batch.weight))
    if settled:
        square = batch.variance + (batch.mean - used.mean) ** 2
        far = square > used.variance * (3 * rows / batch.weight)  # the spread would double at once
        due |= (surprising := bool(far.any()))
        late = calls >= SETTLED_CALLS or rows >= SETTLED_ROWS * batch.weight
        if late and surprising and (far := far & (varied := used.variance > 0)).any():
            outliers += 1
            if outliers <= OUTLIER_LIMIT:
                batch = batch.where(far, used)
                excess = max(1.0, float(np.mean(square[varied] / used.variance[varied])))
            else:
                widened = Moments(used.mean, square, rows)

    wanted = seen = batch if calls == 1 else seen.followed_by(batch)
    if widened:
        wanted = seen = seen.where(far, widened)
    if (first := rows + batch.weight - seen.weight) > 0:
        start = used.where(far, widened) if widened else used
        wanted = Moments(start.mean, start.variance, first).followed_by(seen)
        if seen.weight >= max(first, TRIAL_ROWS):
            odd = (seen.spread(dtype) > 0) & (UNLIKE**2 * seen.variance < wanted.variance)
            wanted = seen = wanted.where(odd, seen)
            if odd.any():
                return Followed(seen, outliers, excess, wanted)
    if not settled:
        return Followed(seen, outliers, excess, wanted)
    if not due:
        return Followed(seen, outliers, excess)

    # A quiet column keeps its spread, or a flag would be magnified by the time that it returns.
    variance = np.maximum(wanted.variance, used.variance * (batch.variance == 0))
    off = np.maximum(abs(variance - used.variance), 2 / DRIFT * (wanted.mean - used.mean) ** 2)
    if not (off > 2 * DRIFT * used.variance).any():
        return Followed(seen, outliers, excess)
    return Followed(seen, outliers, excess, Moments(wanted.mean, variance, wanted.weight))


def comparable(old: Array, new: Array) -> Array:
    """Whether what was learnt at one spread, or scale, says anything at the other."""
    return np.asarray((old < UNLIKE * new) & (new < UNLIKE * old))
