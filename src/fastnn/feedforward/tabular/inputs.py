"""The first layer's inputs: their centres, their scales, and how the scales follow the weights.

A numeric feature's inputs are its trend, its ramps and a flag for NaN. A categorical one's are a
flag per common level, and one for all other levels.
"""

import numpy as np

from ..._core.types import Array
from .encoding import TableEncoding

# The scales are also how fast an input's weights learn, and how little the penalty holds them back.
RAMP_SCALE, FLAG_SCALE = 1.0, 1.5
RARE_ROWS = 5  # a level with this many rows has half the variance in its flag's scale

# Reweighting gives strong features, and strong inputs within a feature, larger scales. Under a
# squared penalty that acts as a group lasso: it silences useless columns, and sharpens thresholds.
FEATURE_POWER, FEATURE_LIMITS = 0.68, (0.11, 3.0)
INPUT_POWER, INPUT_LIMITS = 0.48, (0.2, 3.0)
TINY = 1e-12


class NetworkInputs:
    def __init__(self, encoding: TableEncoding) -> None:
        self.starts, self.n_ramped = encoding.starts, encoding.n_ramped
        self.trend, self.shares = encoding.trend.astype(np.float32), encoding.shares
        self.sizes, self.firsts = np.diff(self.starts), self.starts[:-1]
        self.feature = np.repeat(np.arange(len(self.sizes)), self.sizes)  # of each input
        self.is_last = np.diff(self.feature, append=-1) != 0
        self.is_flag = self.is_last | (self.feature >= self.n_ramped)
        self.is_trend = ~self.is_flag & (np.diff(self.feature, prepend=-1) != 0)
        self.shift = self._means()

    def _per_feature(self, values: Array) -> Array:
        return np.asarray(np.add.reduceat(values, self.firsts))

    def _means(self) -> Array:
        """Over the rows that have a value. The others see these means, and the last flag."""
        shares = np.where(self.is_last, 0, self.shares)
        shares /= np.maximum(self._per_feature(shares), TINY)[self.feature]
        totals = shares.cumsum()
        at_or_above = totals[self.starts[1:] - 1][self.feature] - totals + shares  # a ramp's mean
        trends = self._per_feature(shares * self.trend)[self.feature]
        return np.where(self.is_flag, shares, np.where(self.is_trend, trends, at_or_above))

    def first_scales(self, n_rows: int) -> Array:
        counts = np.maximum(self.shares * n_rows, 1)
        flags = FLAG_SCALE * np.sqrt(counts / (counts + RARE_ROWS))
        return np.where(self.is_flag, flags, np.where(self.is_trend, 1, RAMP_SCALE))

    def reweighting(self, weight_squares: Array, table_squares: Array) -> Array:
        """Factors on the `first_scales`, from the squared lengths of each input's weights, on that
        scale, and of its row of the lookup table."""
        variances = self._per_feature(self.shares * table_squares) + TINY
        features = ((variances / variances.mean()) ** (FEATURE_POWER / 2)).clip(*FEATURE_LIMITS)
        typical = self._per_feature(weight_squares) / self.sizes + TINY
        inputs = ((weight_squares / typical[self.feature]) ** (INPUT_POWER / 2)).clip(*INPUT_LIMITS)
        inputs[self.is_last] = 1
        return np.asarray(features[self.feature] * inputs)
