"""What Fuzzy ART and ARTMAP have learnt, and the scaling in which they learnt it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._core.params import FRACTION, NONE, POSITIVE
from .._core.portable import reduce_to_fields
from .._core.records import MATRIX, VECTOR, array, length, record, same, saved
from .._core.scaling import FENCE
from .._core.stream import ColumnStream
from .._core.types import Array
from ._kernels.templates import FuzzyCategories

# In machine epsilons. Rescaling rounds the boxes of a stream, whose rows must still match them.
FIRST_SLACK, RESCALING_ERROR = 16, 2


@saved(
    "boxes",
    {
        "templates": MATRIX,
        **dict.fromkeys(["low", "high"], VECTOR),
        **dict.fromkeys(["vigilance", "rate"], FRACTION),
        "choice": POSITIVE,
        "classes": NONE | array("i", 1),
        "tally": NONE | array("Q", 2),
        "fence": NONE | FENCE,
        "projection": NONE | array("d", 2),
        "stream": NONE | record(ColumnStream),
    },
    added=dict.fromkeys(["tally", "fence", "projection", "stream"]),
)
@dataclass(frozen=True)
class Boxes:
    """A row is clipped to `fence`, multiplied by `projection`, and scaled by `low` and `high`."""

    templates: Array
    low: Array
    high: Array
    vigilance: float
    choice: float
    rate: float
    classes: Array | None = None
    tally: Array | None = None  # how often equal rows have had each class: see `votes`
    fence: Array | None = None
    projection: Array | None = None
    stream: ColumnStream | None = None

    __reduce__ = reduce_to_fields

    @property
    def scale(self) -> Array:
        """Zero for a feature that has never varied, which the kernel then leaves out."""
        span = np.subtract(self.high, self.low, dtype=np.float64)
        return np.asarray(1 / np.where(span > np.finfo(self.low.dtype).tiny, span, np.inf))

    def corners(self) -> Array:
        lower, upper = np.hsplit(self.templates, 2)
        span = np.subtract(self.high, self.low, dtype=np.float64)
        return np.asarray(self.low + np.stack([lower, 1 - upper], axis=1) * span)

    def templates_of(self, corners: Array) -> Array:
        """Boxes that were learnt in another scaling, of which these are the `corners`."""
        scale = self.scale
        if self.fence is not None:  # the range may have shrunk, as a value turned out to be wild
            corners = corners.clip(*self.fence)
        corners = (corners - self.low) * scale
        if self.fence is not None:  # no side may be longer than the range
            too_long = corners[:, 1:] - corners[:, :1] > 1
            corners = np.where(too_long, corners.clip(0, 1), corners)
        return np.hstack([corners[:, 0], (scale > 0) - corners[:, 1]]).astype(self.low.dtype)

    def slack(self, rescaled: bool) -> float:
        """How far short of 1 rounding may leave a row's match with its own box, from now on.

        It is carried in `vigilance`, wherever that is near enough to 1 for it to matter.
        """
        eps = float(np.finfo(self.low.dtype).eps)
        slack, most = max(1 - self.vigilance, FIRST_SLACK * eps), math.sqrt(eps)
        if slack > 2 * most:
            return FIRST_SLACK * eps
        if rescaled:  # the errors add up as a random walk, and a step must show in a float
            slack = max(math.hypot(slack, RESCALING_ERROR * eps), slack + math.ulp(1))
        return min(slack, most)

    def new_categories(self, limit: int, vigilance: float | None = None) -> FuzzyCategories:
        return FuzzyCategories(
            self.templates,
            self.vigilance if vigilance is None else vigilance,
            limit,
            self.classes,
            self.low,
            self.scale.astype(self.low.dtype),
            self.choice,
            self.rate,
            self.fence,
            self.projection,
        )

    @cached_property
    def categories(self) -> FuzzyCategories:
        """A classifier always answers, however poor the match."""
        return self.new_categories(0, None if self.classes is None else -np.inf)

    @property
    def n_features(self) -> int:
        return len(self.low if self.projection is None else self.projection)

    def suits_classes(self, n_classes: int) -> bool:
        return (
            self.classes is not None and 0 <= self.classes.min() <= self.classes.max() < n_classes
        )

    def is_consistent(self) -> bool:
        return (
            same(self.templates.shape[1], 2 * len(self.low), 2 * len(self.high))
            and same(len(self.templates), length(self.classes))
            and (self.tally is None or self.tally.shape[1] == 2)
            and (self.fence is None or self.fence.shape[1] == self.n_features)
            and (self.projection is None or self.projection.shape[1] == len(self.low))
            and (self.stream is None or len(self.stream.scaler.low) == self.n_features)
            and same(self.templates.dtype, self.low.dtype, self.high.dtype)
        )
