"""Watching LVQ between epochs. Its rules repel, and where most rows are wrong that has no end."""

import numpy as np

from .._core._kernels.rows import all_finite
from .._core.blocks import Blocks
from .._core.types import Array
from . import starts
from .lvq_state import LabelledCodebook

VALIDATION_ROWS = 1024  # at least; narrow rows get a larger sample
STANDARD_ERRORS = 2  # by which the errors must rise before that is taken for more than chance
DIVERGED_DISTANCE = 3  # diagonals of the rows' box, from its centre


class BestCheckpoint:
    """Keeps the model that has misclassified the least weight of a sample of the rows."""

    def __init__(self, data: Blocks, first: LabelledCodebook, n_threads: int | None) -> None:
        assert data.labels is not None
        picks = starts.sample_rows(data, first.progress.seed, VALIDATION_ROWS)
        weights = np.ones(len(picks)) if data.weights is None else data.weights[picks]
        self.X, self.labels = data.X[picks], data.labels[picks]
        self.shares, self.codes, self.n_threads = weights / weights.sum(), first.codes, n_threads
        self.best, self.least_wrong = first, self._wrong(first)

    def _wrong(self, model: LabelledCodebook) -> Array:
        """Each row's share of the weight if it is misclassified, and else zero."""
        winners = model.matcher.winners(self.X, self.n_threads)
        return np.asarray(self.shares * (self.codes[winners] != self.labels))

    def accepts(self, weights: Array, metric: Array | None) -> bool:
        """Whether these are not clearly worse than the best."""
        if not all_finite(weights):
            return False
        model = self.best.moved(weights, metric)
        wrong = self._wrong(model)
        changes = wrong - self.least_wrong
        if (rise := changes.sum()) <= 0:
            self.best, self.least_wrong = model, wrong
        return bool(rise <= STANDARD_ERRORS * np.sqrt(np.square(changes).sum()))


def bounding_box(points: Array, others: Array) -> Array:
    """A row of each feature's least value, and one of its greatest."""
    both = np.concatenate([points, others], dtype=np.float64)
    return np.array([both.min(axis=0), both.max(axis=0)])


def have_diverged(weights: Array, feature_weights: Array | None, box: Array) -> bool:
    """A prototype is repelled only while it is among the nearest, so they all leave together."""
    low, high = box
    if not all_finite(weights):
        return True
    if ((low <= weights[0]) & (weights[0] <= high)).all():
        return False
    factors = 1 if feature_weights is None else np.sqrt(feature_weights)
    with np.errstate(over="ignore", invalid="ignore"):
        radius = np.hypot.reduce((high / 2 - low / 2) * factors)
        offsets = (weights - (low / 2 + high / 2)) * (factors / (radius or np.inf))
        return bool(np.einsum("ij,ij->i", offsets, offsets).min() > (2 * DIVERGED_DISTANCE) ** 2)
