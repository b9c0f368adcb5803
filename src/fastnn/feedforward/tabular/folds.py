"""Which rows each network trains on, and which it validates on."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..._core._kernels.rows import Rows
from ..._core.blocks import Blocks
from ..._core.scaling import scattered
from ..._core.types import Array

N_FOLDS = 10
MAX_VALIDATION_ROWS = 2**14  # they give a loss to about 1%, and more would slow each round


@dataclass(frozen=True)
class Fold:
    """Its training rows are the `n_rows` that follow `start` in `order`, taken as a ring.

    All networks share one `order`, so that memory does not grow with their number.
    """

    order: Array
    start: int
    n_rows: int
    validation: Rows

    def take(self, first: int, count: int) -> Array:
        """That many training rows from the given one, going round as often as it takes."""
        places = (np.arange(count) + first % self.n_rows) % self.n_rows
        return self.order.take(places + self.start, mode="wrap").astype(np.intp, copy=False)


def make_folds(data: Blocks, given: Blocks | None, n_networks: int, seed: int) -> list[Fold]:
    """Each network holds out a tenth of the rows, unless validation data is `given`.

    Every ten networks hold out each row once. Classes keep their shares, and a row to train on.
    """
    rng, pool = np.random.default_rng(seed), data.counted_rows()
    order = rng.permutation(len(data) if pool is None else pool)
    if given is not None:
        pool = given.counted_rows()
        validation = given.rows(_bounded(np.arange(len(given)) if pool is None else pool))
        starts = np.arange(n_networks) * len(order) // n_networks
        return [Fold(order, start, len(order), validation) for start in starts.tolist()]

    fold_of = _deal(order, data.labels)
    order = order[np.argsort(fold_of, kind="stable")]
    bounds = np.cumsum([0, *np.bincount(fold_of, minlength=N_FOLDS)[:N_FOLDS]]).tolist()
    runs = [(start, stop) for start, stop in pairwise(bounds) if start < stop]
    if not runs:  # no row can be spared
        return [Fold(order, 0, len(order), data.rows(_bounded(order)))] * n_networks
    folds = [
        Fold(order, stop, len(order) - (stop - start), data.rows(_bounded(order[start:stop])))
        for start, stop in runs[:n_networks]
    ]
    return [folds[i % len(folds)] for i in range(n_networks)]


def _deal(order: Array, labels: Array | None) -> Array:
    """The fold of each row in `order`; N_FOLDS for one that is alone in its class."""
    fold_of = np.resize(np.arange(N_FOLDS, dtype=np.uint8), len(order))
    if labels is None:
        return fold_of if len(order) > 1 else fold_of + N_FOLDS
    classes = labels[order] + 1  # two classes are labelled -1 and 0
    by_class = np.argsort(classes.astype(np.min_scalar_type(classes.max())), kind="stable")
    fold_of[by_class] = fold_of.copy()
    fold_of[(np.bincount(classes) == 1)[classes]] = N_FOLDS
    return fold_of


def _bounded(rows: Array) -> Array:
    return np.sort(rows[scattered(min(len(rows), MAX_VALIDATION_ROWS), len(rows))])
