"""Equal rows of different classes, which no box can tell apart, settle their class by a vote.

Otherwise the odd one out would get a box of one point, and the smallest box always wins.
"""

from typing import Any

import numpy as np

from .._core._kernels.rows import Rows
from .._core.threads import ALONE
from .._core.types import Array
from ._kernels.tally import CLASS_BITS, counted, keys_of
from ._kernels.vigilance import LEFT_OUT, Categories

MOST_KEYS = 4096  # that a model keeps for later batches. Those of the commonest rows stay.
FULL_MATCH = 1 - 1e-6  # only a box of one point matches a row this well
NO_VOTES = np.zeros((0, 2), np.uint64)


class Ballot:
    """The votes of a batch of labelled rows, on top of an `earlier` tally."""

    def __init__(self, rows: Any, earlier: Array | None) -> None:
        self.rows, self.keys = rows, keys_of(rows)
        self.tally, lost = counted(NO_VOTES if earlier is None else earlier, np.sort(self.keys))
        self.classes: Array = rows.labels  # to teach
        if len(lost):
            outvoted = lost.take(lost.searchsorted(self.keys), mode="clip") == self.keys
            self.classes = np.where(outvoted, np.int32(LEFT_OUT), self.classes)

    def _votes(self, keys: Array) -> Array:
        found = self.tally.take(self.tally[:, 0].searchsorted(keys), axis=0, mode="clip")
        return np.where(found[:, 0] == keys, found[:, 1], 0)

    def box_classes(self, categories: Categories, labels: Array) -> Array:
        """A box of one point goes over to the class of a row that it turned away, if that leads."""
        owners = categories.category_classes()
        if labels.min() >= 0:
            return owners
        refused = np.flatnonzero((labels < 0) & (self.classes != LEFT_OUT))
        keys, first = np.unique(self.keys[refused], return_index=True)
        repeated = self._votes(keys) > 1
        keys, refused = keys[repeated], refused[first[repeated]]
        if len(refused):
            boxes, matches = categories.look_up(Rows(self.rows.X[refused]), ALONE)
            rivals = (keys >> CLASS_BITS << CLASS_BITS) + owners[boxes].astype(np.uint64)
            won = (matches > FULL_MATCH) & (self._votes(keys) > self._votes(rivals))
            owners[boxes[won]] = self.classes[refused[won]]
        return owners

    def kept(self) -> Array:
        if len(self.tally) <= MOST_KEYS:
            return self.tally if len(self.keys) <= MOST_KEYS else self.tally.copy()  # of a view
        # Half go at once, so that a stream of single rows seldom pays for this.
        commonest = np.argpartition(self.tally[:, 1], -MOST_KEYS // 2)[-MOST_KEYS // 2 :]
        return self.tally[np.sort(commonest)]
