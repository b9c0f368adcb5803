"""Carpenter and Grossberg's ART1, for binary rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .._core.binary import as_binary, refuse_non_binary
from .._core.docs import fill_in
from .._core.estimator import read_only
from .._core.finite import refuse_non_finite
from .._core.inputs import check_rows
from .._core.params import (
    COUNT,
    FRACTION,
)
from .._core.portable import reduce_to_fields
from .._core.records import (
    array,
    saved,
)
from .._core.types import Array, Callback, Data, Matrix
from ._kernels.templates import BinaryCategories, Bits
from .base import ATTRIBUTES, PARAMETERS, ResonantClusterer

PACKED_VALUES = 2**17  # at a time: they are read several times, so they should stay in the cache


def packed(X: Array, binarize: float | None) -> Array:
    """A row of 64-bit words for each row, made a cache-sized block at a time."""
    n_rows, n = X.shape
    octets, step = np.zeros((n_rows, (n + 63) // 64 * 8), np.uint8), 1 + PACKED_VALUES // n
    for start in range(0, n_rows, step):
        ones = block = X[start : start + step]
        if binarize is not None:
            if block.dtype.kind == "f" and not np.isfinite(block).all():
                refuse_non_finite(X)
            ones = block > binarize
        elif block.dtype != bool:
            ones = block == 1
            if np.count_nonzero(ones) + np.count_nonzero(block == 0) < block.size:
                refuse_non_binary(X, block[~ones & (block != 0)])
        octets[start : start + step, : (n + 7) // 8] = np.packbits(ones, 1, "little")
    return octets.view(np.uint64)


def as_bits(X: Matrix, binarize: float | None) -> Bits:
    if not sparse.issparse(X):
        return Bits(X.shape[1], packed(X, binarize))
    X = as_binary(X, binarize)
    if not X.data.all():
        X = X.copy()
        X.eliminate_zeros()
    return Bits(X.shape[1], sparse=X)


@saved("bit_templates", {"templates": array("Q", 2), "n_features": COUNT, "vigilance": FRACTION})
@dataclass(frozen=True)
class BitTemplates:
    templates: Array  # packed
    n_features: int
    vigilance: float
    classes: None = None

    __reduce__ = reduce_to_fields

    def new_categories(self, limit: int) -> BinaryCategories:
        return BinaryCategories(self.templates, self.vigilance, limit, None, self.n_features)

    @cached_property
    def categories(self) -> BinaryCategories:
        return self.new_categories(0)

    def is_consistent(self) -> bool:
        n_words, last_bits = -(-self.n_features // 64), self.n_features % 64
        return self.templates.shape[1] == n_words and not (
            last_bits and (self.templates[:, -1] >> np.uint64(last_bits)).any()
        )


@fill_in(parameters=PARAMETERS, attributes=ATTRIBUTES)
class ART1(ResonantClusterer[BitTemplates]):
    """Clusters binary rows. Each category's template is the bits that all its rows share.

    A row with no bit set gets -1 and teaches nothing.

    Parameters
    ----------
    vigilance : float, default=0.5
        The share of a row's bits that a template must have, from 0 to 1.
    binarize : float, optional
        Values above it count as 1. Without it, values other than 0 and 1 are refused.
    $parameters

    Attributes
    ----------
    templates_ : ndarray of bool, of shape (n_categories, n_features)
    bottom_up_weights_ : ndarray of shape (n_categories, n_features)
        t / (0.5 + |t|).
    $attributes

    Examples
    --------
    >>> from fastnn import ART1
    >>> ART1(0.6).fit([[1, 1, 1, 0, 0], [1, 1, 0, 0, 0], [0, 0, 0, 1, 1]]).labels_
    array([0, 0, 1])
    """

    _model_type = BitTemplates

    def __init__(
        self,
        vigilance: float = 0.5,
        binarize: float | None = None,
        *,
        max_categories: int | None = None,
        max_iter: int = 100,
        max_time: float | None = None,
        callback: Callback = None,
        verbose: bool = False,
        n_threads: int | None = None,
    ) -> None:
        self._keep(locals())

    def _read(self, X: Data, reset: bool = False) -> Bits:
        X = check_rows(self, X, reset=reset, accept_sparse=True, finite=False, convert=False)
        return as_bits(X, self.binarize)

    def _before_learning(
        self, rows: Bits, earlier: BitTemplates | None, partial: bool
    ) -> BitTemplates:
        n = self.n_features_in_
        templates = earlier.templates if earlier else np.zeros((0, (n + 63) // 64), np.uint64)
        return BitTemplates(templates, n, float(self.vigilance))

    @property
    def templates_(self) -> Array:
        model = self._fitted()
        bits = np.unpackbits(model.templates.view(np.uint8), 1, model.n_features, "little")
        return read_only(bits.view(bool))

    @property
    def bottom_up_weights_(self) -> Array:
        templates = self.templates_
        return np.asarray(templates / (0.5 + templates.sum(axis=1, keepdims=True)))
