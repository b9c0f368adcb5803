"""What a Hopfield network stores, and the rules that store it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from .._core.params import (
    integer,
    one_of,
)
from .._core.portable import reduce_to_fields
from .._core.records import (
    DOUBLES,
    WHOLE,
    array,
    same,
    saved,
)
from .._core.threads import single_threaded_blas
from .._core.types import Array
from ._kernels.couplings import Couplings
from ._kernels.recall import HebbFactors
from ._kernels.storkey import store_storkey
from .couplings import Hamiltonian

BLOCK = 1024  # states converted to floats at a time


@saved(
    "memory",
    {
        "weights": array("d", 2),
        "thresholds": DOUBLES,
        "patterns": array("b", 2),
        "rule": one_of("hebb", "storkey", "projection", "given"),
        "low": integer(-1, 0),
        "seed": WHOLE,
    },
)
@dataclass(frozen=True)
class HopfieldState:
    weights: Array
    thresholds: Array
    patterns: Array  # int8 spins
    rule: str  # "given" if the weights are the user's
    low: int  # the patterns' coding
    seed: int

    def __post_init__(self) -> None:
        self.weights.flags.writeable = self.thresholds.flags.writeable = False

    __reduce__ = reduce_to_fields

    @cached_property
    def kernel_weights(self) -> tuple[Couplings, HebbFactors | None]:
        hamiltonian = Hamiltonian(
            self.weights.T if self.rule == "given" else self.weights, self.thresholds, -1
        )
        exact = hamiltonian.exact and hamiltonian.energy_unit == 1
        couplings = hamiltonian.couplings(np.float32 if exact else np.float64)
        factored = exact and self.factors is not None
        return couplings, HebbFactors(self.patterns, couplings.dtype) if factored else None

    @cached_property
    def factors(self) -> Array | None:
        """Hebb's weights are P'P less its diagonal. This is P, if it is few rows and float32 can
        hold its sums."""
        count, n = self.patterns.shape
        few = self.rule == "hebb" and 2 * count < n and count * n < 2**23
        return self.patterns.astype(np.float32) if few else None

    def per_state(self, function: Callable[[Array], Array], spins: Array) -> Array:
        """Apply `energies` or `margins` to a block of states at a time."""
        dtype, matrix = (float, self.weights) if self.factors is None else ("f", self.factors)
        with single_threaded_blas(len(spins) * matrix.size):
            starts = range(0, len(spins), BLOCK)
            values = [function(spins[start : start + BLOCK].astype(dtype)) for start in starts]
        return values[0] if len(values) == 1 else np.concatenate(values)

    def energies(self, spins: Array) -> Array:
        if self.factors is None:
            pairs = np.einsum("ij,ij->i", spins @ self.weights, spins)
        else:
            overlaps = (spins @ self.factors.T).astype(float)
            pairs = np.einsum("ij,ij->i", overlaps, overlaps) - self.factors.size
        return np.asarray((spins @ self.thresholds if self.has_thresholds else 0) - pairs / 2)

    def margins(self, spins: Array) -> Array:
        """The least that any unit's field agrees with its state."""
        if self.factors is None:
            inputs = spins @ self.weights.T
        else:
            inputs = spins @ self.factors.T @ self.factors - len(self.factors) * spins
        return np.asarray((spins * (inputs - self.thresholds)).min(axis=1))

    @cached_property
    def has_thresholds(self) -> bool:
        return bool(np.count_nonzero(self.thresholds))

    @cached_property
    def pattern_index(self) -> dict[bytes, int]:
        rows = list(enumerate(np.packbits(self.patterns > 0, axis=1)))
        return {row.tobytes(): number for number, row in reversed(rows)}

    @property
    def n_features(self) -> int:
        return len(self.thresholds)

    def is_consistent(self) -> bool:
        sides = *self.weights.shape, self.patterns.shape[1]
        return same(self.n_features, *sides) and bool((np.abs(self.patterns) == 1).all())


def stored_weights(
    rule: str, earlier: HopfieldState | None, new: Array, all_patterns: Array
) -> Array:
    n, weights = new.shape[1], None if earlier is None else earlier.weights
    blocks = (new[start : start + BLOCK] for start in range(0, len(new), BLOCK))
    if rule == "projection":
        with single_threaded_blas():
            basis = linalg.orth(all_patterns.T.astype(np.float64))
            weights = basis @ basis.T
        weights[np.abs(weights) < 1e-13] = 0  # rounding must not break a tie
    elif rule == "storkey":
        weights = np.zeros((n, n)) if weights is None else weights.copy()
        for block in blocks:
            store_storkey(weights, block.astype(np.float64))
    else:
        earlier_weights, weights, step = weights, np.empty((n, n)), 16 + 2**16 // n
        with single_threaded_blas(len(new) * n * n):
            for block in blocks:
                spins = block.astype(np.float32)  # exact, and twice as fast
                for top in range(0, n, step):  # a band of rows stays in the cache
                    band = slice(top, top + step)
                    outer = np.dot(spins[:, band].T.copy(), spins)
                    before = np.float64(0) if earlier_weights is None else earlier_weights[band]
                    np.add(outer, before, out=weights[band])
                earlier_weights = weights
    weights.flat[:: n + 1] = 0
    return weights
