"""How a table's columns become the features that the first layer looks up.

A numeric column is one feature, with knots. A categorical column is one feature, with a flag for
each common level; if it has many more levels, their target means are numeric features too. An
encoded row has a float32 position for each feature: see `_kernels.lookup_layer`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._core.params import COUNT, Rule
from ..._core.portable import reduce_to_fields
from ..._core.records import DOUBLES, LIST, WHOLE, array, same, saved
from ..._core.scaling import scattered
from ..._core.types import Array
from .._kernels.positions import count_positions, locate
from .columns import Categories, UserTable, has_text
from .knots import find_knots
from .levels import N_FOLDS, Levels, rank_levels, target_means

SAMPLE_ROWS = 2**15  # for the knots and the shares of rows at each
BLOCK_VALUES = 2**18  # of a frame's numbers, gathered at a time

_MEANS = array("d", 2)
_LEVEL_TYPES = {str, int, float, type(None)}
_LEVEL_LISTS = Rule(
    lambda v: (
        type(v) is list and all(type(e) is list and {*map(type, e)} <= _LEVEL_TYPES for e in v)
    ),
    "lists of levels",
)


@saved(
    "table_encoding",
    {
        "n_columns": COUNT,
        "columns": array("p", 1),
        "n_numeric": WHOLE,
        "levels": _LEVEL_LISTS,
        "means": LIST,
        "starts": array("i", 1),
        **dict.fromkeys(["knots", "trend", "shares"], DOUBLES),
    },
)
@dataclass(frozen=True)
class TableEncoding:
    """The features are the numeric columns, then any target means, then the categorical columns."""

    n_columns: int
    columns: Array  # each feature's
    n_numeric: int
    levels: list[list[Any]]  # for each categorical column
    means: list[Array]  # and a row of its levels' target means for each such feature
    starts: Array  # each feature's first input of the network, and then the number of inputs
    knots: Array  # these three have a value for each input
    trend: Array
    shares: Array  # of the training rows, at that knot or level

    __reduce__ = reduce_to_fields

    @property
    def n_ramped(self) -> int:
        return len(self.columns) - len(self.levels)

    @cached_property
    def _indexes(self) -> list[dict[Any, int]]:
        return [{level: place for place, level in enumerate(each)} for each in self.levels]

    @cached_property
    def _is_text(self) -> list[bool]:
        return [has_text(each) for each in self.levels]

    @cached_property
    def _empty(self) -> list[int]:
        """The numeric features that were always missing in training. They stay so, since the
        networks know nothing else of them."""
        missing = self.shares[self.starts[1 : self.n_numeric + 1] - 1]
        return [*np.flatnonzero(missing == 1).tolist()]

    def positions(self, table: UserTable) -> Array:
        out = self._numeric_positions(table, self._empty)
        feature = self.n_numeric
        for i, column in enumerate(self.columns[self.n_ramped :].tolist()):
            codes = self._codes(table, column, i)
            self._put_flags(out, i, codes)
            for means in self.means[i]:
                self._put_numbers(out, feature, means[codes][:, None])
                feature += 1
        return out

    def _numeric_positions(self, table: UserTable, ignored: Sequence[int] = ()) -> Array:
        out = np.empty((table.n_rows, len(self.columns)), np.float32)
        numeric = self.columns[: self.n_numeric]
        if (matrix := table.matrix) is not None:
            locate(matrix, numeric, 0, self.knots, self.starts, out)
            for feature in ignored:
                self._put_numbers(out, feature, np.full((table.n_rows, 1), np.nan))
            return out
        step = 1 + BLOCK_VALUES // table.n_rows
        for first in range(0, self.n_numeric, step):
            block = [
                np.full(table.n_rows, np.nan) if feature in ignored else table.numbers(column)
                for feature, column in enumerate(numeric[first : first + step].tolist(), first)
            ]
            self._put_numbers(out, first, np.array(block, np.float64).T)
        return out

    def _put_numbers(self, out: Array, first: int, values: Array) -> None:
        locate(values, np.arange(values.shape[1]), first, self.knots, self.starts, out)

    def _put_flags(self, out: Array, i: int, codes: Array) -> None:
        feature = self.n_ramped + i
        out[:, feature] = np.minimum(codes, self.starts[feature + 1] - self.starts[feature] - 1)

    def _codes(self, table: UserTable, column: int, i: int) -> Array:
        values, index = table.categories(column), self._indexes[i]
        places = [index.get(level, len(index)) for level in values.levels]
        # Postal codes that are read as text in one file and as numbers in the next match nothing.
        if has_text(values.levels) != self._is_text[i] and any(
            level is not None for level in index
        ):
            given = [p for p, level in zip(places, values.levels, strict=True) if level is not None]
            if given and min(given) == len(index):
                kinds = ("numbers", "text")[:: 1 if self._is_text[i] else -1]
                table.refuse(column, "holds {}, but it held {} in fit".format(*kinds))
        return np.asarray(np.array(places, np.int32)[values.codes])

    def is_consistent(self) -> bool:
        """Kernels trust the positions that it gives."""
        sizes, n_means = np.diff(self.starts), sum(map(len, self.means))
        return bool(
            same(len(sizes), len(self.columns), self.n_numeric + n_means + len(self.levels))
            and self.starts[0] == 0
            and sizes.min() > 1
            and same(self.starts[-1], len(self.knots), len(self.trend), len(self.shares))
            and 0 <= self.columns.min() <= self.columns.max() < self.n_columns
            and all(
                _MEANS.accepts(means) and means.shape[1] == len(levels) + 1 == len({*levels}) + 1
                for means, levels in zip(self.means, self.levels, strict=True)
            )
        )


def fit_encoding(
    table: UserTable,
    categorical: Sequence[bool],
    targets: Callable[[], list[Array]],
    weights: Array | None,
    seed: int,
) -> tuple[TableEncoding, Array]:
    """Return the encoding, and the positions to train on. A column of text is always categorical.

    `targets` gives the values whose means describe a level, and is called only if need be.
    """
    rows = None if weights is None or weights.all() else np.flatnonzero(weights)
    n_rows = table.n_rows if rows is None else len(rows)
    sample = scattered(min(n_rows, SAMPLE_ROWS), n_rows)
    sample = sample if rows is None else rows[sample]

    numeric: dict[int, tuple[Array, Array]] = {}
    ranked: dict[int, Levels] = {}
    for column in range(table.n_columns):
        values = table.read(column)
        if categorical[column] or (isinstance(values, Categories) and has_text(values.levels)):
            ranked[column] = rank_levels(table.categories(column, values), rows)
        else:
            numeric[column] = find_knots(table.numbers(column, values)[sample])

    means, held_out = _means_of_levels(ranked, targets, weights, seed)
    ramped = [*numeric.values(), *(find_knots(values[sample]) for _, values in held_out)]
    flags = [np.zeros(each.n_flags) for each in ranked.values()]
    knots, trend = (
        [np.append(part, 0) for part in (*(pair[i] for pair in ramped), *flags)] for i in (0, 1)
    )
    encoding = TableEncoding(
        table.n_columns,
        np.array([*numeric, *(column for column, _ in held_out), *ranked], np.intp),
        len(numeric),
        [each.levels for each in ranked.values()],
        means,
        np.cumsum([0, *map(len, knots)], dtype=np.int32),
        np.concatenate(knots),
        np.concatenate(trend),
        np.zeros(sum(map(len, knots))),
    )
    positions = encoding._numeric_positions(table)
    for i, (_, values) in enumerate(held_out):
        encoding._put_numbers(positions, len(numeric) + i, values[:, None])
    for i, each in enumerate(ranked.values()):
        encoding._put_flags(positions, i, each.codes)
    count_positions(positions, sample, encoding.starts, encoding.shares)
    return replace(encoding, shares=encoding.shares / len(sample)), positions


def _means_of_levels(
    ranked: dict[int, Levels], targets: Callable[[], list[Array]], weights: Array | None, seed: int
) -> tuple[list[Array], list[tuple[int, Array]]]:
    """The `means`, and for each of their features, its column and each row's held-out value."""
    means, held_out = [], []
    for column, each in ranked.items():
        found = []
        if each.needs_means:
            folds = np.random.default_rng(seed).integers(N_FOLDS, size=len(each.codes))
            found = [
                target_means(each.codes, len(each.levels), t, weights, folds) for t in targets()
            ]
        means.append(np.reshape([pair[0] for pair in found], (len(found), len(each.levels) + 1)))
        held_out += [(column, pair[1].astype(np.float32)) for pair in found]
    return means, held_out
