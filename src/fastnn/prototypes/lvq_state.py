"""What LVQ has learnt, as it is saved."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.params import FRACTION, NONE, POSITIVE
from .._core.portable import reduce_to_fields
from .._core.records import DOUBLES, array, record, same, saved
from .._core.types import Array
from .codebook import Prototypes
from .lvq_metric import Matcher
from .metric import SCALING, Scaling, suits_features
from .schedules import TrainingProgress


@saved(
    "labelled_codebook",
    {
        "prototypes": record(Prototypes),
        "bounds": array("p", 1),
        "rates": DOUBLES,
        "progress": record(TrainingProgress),
        "scaling": SCALING,
        "box": NONE | array("d", 2),
        "sharpness": POSITIVE,
        "smoothing": FRACTION,
        "metric": NONE | DOUBLES | array("d", 2),
        "log_losses": NONE | array("d", 2),
    },
    added={
        "scaling": None,
        "box": None,
        "sharpness": 1.0,
        "smoothing": 0.0,
        "metric": None,
        "log_losses": None,
    },
    stored_as={"progress": "course"},
)
@dataclass(frozen=True)
class LabelledCodebook:
    """Class c has the prototypes from bounds[c] to bounds[c + 1]."""

    prototypes: Prototypes
    bounds: Array
    rates: Array  # olvq1's, per prototype
    progress: TrainingProgress
    scaling: Scaling
    box: Array | None  # the range of some of the rows so far, which tells when training diverges
    sharpness: float = 1.0  # these two calibrate the probabilities
    smoothing: float = 0.0
    metric: Array | None = None  # grlvq's vector or gmlvq's matrix: see lvq_metric.py
    log_losses: Array | None = None  # from which a stream of those rules goes on calibrating

    __reduce__ = reduce_to_fields

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.prototypes, self.metric)

    def moved(self, weights: Array, metric: Array | None) -> "LabelledCodebook":
        return replace(self, prototypes=self.prototypes.moved(weights), metric=metric)

    def grouped(self, codes: Array, n_classes: int) -> "LabelledCodebook":
        """With its prototypes, whose classes these are, sorted by class."""
        order = np.argsort(codes, kind="stable")
        return replace(
            self,
            prototypes=self.prototypes.moved(self.prototypes.weights[order]),
            bounds=np.searchsorted(codes[order], np.arange(n_classes + 1)),
            rates=self.rates[order],
        )

    @property
    def codes(self) -> Array:
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    @property
    def n_features(self) -> int:
        return self.prototypes.n_features

    def suits_classes(self, n_classes: int) -> bool:
        return len(self.bounds) == n_classes + 1

    def is_consistent(self) -> bool:
        return bool(
            self.bounds[0] == 0
            and same(self.bounds[-1], len(self.rates), len(self.prototypes))
            and np.diff(self.bounds).min() >= 0
            and suits_features(self.scaling, self.n_features)
            and (self.box is None or self.box.shape == (2, self.n_features))
            and (self.metric is None or self._suits(self.metric))
        )

    def _suits(self, metric: Array) -> bool:
        shaped = metric.shape[-1] == self.n_features >= len(metric)
        return bool(shaped and metric.any() and (metric.ndim == 2 or metric.min() >= 0))
