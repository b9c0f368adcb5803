"""What to divide each column by.

That is its standard deviation, unless the column's smallness says that it matters little: a rare
flag, a rare word, a late principal component. Standardising those would magnify noise. Each rule
looks at the values alone, so sparse and dense rows get the same scaling.
"""

from typing import Any

import numpy as np

from .fences import Bulk
from .moments import Moments
from .types import Array

MOST_DEVIATIONS = (
    6  # in a bulk's width. Bell-shaped columns have under 5, and seldom-set ones more.
)

SPARSE_SHARE = 0.2  # a sparse column has at most this share of values other than zero
SAME_UNIT = 30  # sparse columns whose ranges are within this factor of the median share its unit
COMMON_WORDS = 3  # and so does a dense column with values up to this many times the largest of them

CENTRED = 4  # standard errors within which a component's mean lies of zero
FEWEST_COMPONENTS = 6  # fewer columns may well have falling variances by chance
FALLING = 0.8  # the rank correlation that shows them, in a part of the rows too
# A larger typical ratio of one deviation to the next is a sign of mixed units. The second holds for
# columns that are only roughly centred, as in a part of the rows, since that proves less.
STEEP, STEEP_IN_PART = 1.6, 1.08
LEADING_COMPONENTS = 4  # the last of these sets the unit, since the first may dwarf all others


def spreads(moments: Moments, bulk: Bulk, varies: Array, dtype: Any, n_rows: int) -> Array:
    """Zero for a column that holds nothing but rounding. The moments are of that many rows."""
    deviation, span = np.sqrt(moments.variance), np.maximum(moments.high - moments.low, 0)
    precision = float(np.finfo(dtype).eps) ** 0.75  # what is left of the digits after a PCA
    centred = np.abs(moments.mean) <= precision * deviation
    varies = varies & ~_is_residue(moments, deviation, centred, precision)
    if _are_components(moments.mean[varies], deviation[varies], centred[varies], n_rows):
        unit = np.sort(deviation)[-LEADING_COMPONENTS]
        return np.where(varies, np.maximum(unit, deviation / 2), 0)

    width = np.where(bulk.width > 0, bulk.width, span)
    spread = np.maximum(deviation, width / MOST_DEVIATIONS)
    # An even flag is standardised, and a rare one keeps its step of 1.
    spread = np.where(_has_two_values(moments), span - deviation, spread)
    if (words := _word_columns(moments, varies, span)) is not None:
        # Counts and flags have a natural unit. Other rows get a typical length of 1, as in TF-IDF.
        unit = 1 if np.median(span[words]) == 1 else np.sqrt(moments.variance[words].sum())
        spread = np.where(words, np.maximum(unit, deviation), spread)
    return np.where(varies, spread, 0)


def _has_two_values(moments: Moments) -> Array:
    """Only then does the variance reach the bound of Bhatia and Davis."""
    with np.errstate(all="ignore"):
        bound = (moments.high - moments.mean) * (moments.mean - moments.low)
        return np.asarray(moments.variance >= (1 - 1e-6) * bound)


def _is_residue(moments: Moments, deviation: Array, centred: Array, precision: float) -> Array:
    """Past the rank of its data, PCA gives columns of rounding errors.

    They are tiny beside its real columns, and unlike those they are not exactly centred.
    """
    size = np.maximum(moments.high, -moments.low)
    return np.asarray(~centred & (size < precision * deviation.max(where=centred, initial=0)))


def _are_components(mean: Array, deviation: Array, centred: Array, n_rows: int) -> bool:
    """Whether the columns are centred, and their variances fall gently from left to right."""
    n = len(mean)
    if n < FEWEST_COMPONENTS or (np.abs(mean) * n_rows**0.5 > CENTRED * deviation).mean() > 0.05:
        return False
    if deviation[-1] > deviation[0] / 2:  # standardised, more or less: nothing would be magnified
        return False
    ordered = np.sort(deviation)
    if np.median(ordered[1:] / ordered[:-1]) > (STEEP if centred.mean() > 0.5 else STEEP_IN_PART):
        return False
    misplaced = np.argsort(-deviation, kind="stable") - np.arange(n, dtype=np.float64)
    return bool(1 - 6 * (misplaced**2).sum() / (n**3 - n) > FALLING)  # Spearman's formula


def _word_columns(moments: Moments, varies: Array, span: Array) -> Array | None:
    """In a table that is mostly sparse columns, those that share one unit."""
    sparse = varies & (moments.nonzero <= SPARSE_SHARE)
    if 2 * np.count_nonzero(sparse) <= np.count_nonzero(varies):
        return None
    typical, size = np.median(span[sparse]), np.maximum(moments.high, -moments.low)
    wide_enough = varies & (SAME_UNIT * span > typical)
    largest = size.max(where=sparse & wide_enough & (span < SAME_UNIT * typical), initial=0)
    words = wide_enough & (size <= COMMON_WORDS * largest)
    if typical == 1:
        words &= span >= 1  # a smaller one is no count
    elif not np.isclose((moments.variance + moments.mean**2)[words].sum(), 1, rtol=1e-5):
        words &= moments.low == 0  # in every row, and no part of rows of length 1: a measurement
    return np.asarray(words) if words.any() else None
