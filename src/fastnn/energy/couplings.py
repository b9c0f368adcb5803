"""From weights as users hold them to couplings that the kernels can sweep."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._core.conversion import as_matrix, as_numbers
from .._core.finite import refuse_non_finite
from .._core.types import Array, Data, Matrix
from ._kernels.couplings import Couplings, sweep_work
from ._kernels.packed import PackedCouplings

FEW_NEIGHBOURS = 64  # per unit, on average: with more, cached fields beat packed chains
FEW_CHAINS = 2  # these run sooner one by one than in a word of 32
SORT_WINDOW = 4096  # variables that are sorted by degree together
EXACT_BITS = 22  # of float32's 24: two are spare, as a flip adds twice a weight to a field
# The least temperature, over the largest field, at which float32's rounding goes unfelt: in a
# search for minima, and in samples, where it shifts the odds by about 1e-5.
FLOAT32_FOR_MINIMA, FLOAT32_FOR_SAMPLES = 1e-4, 1e-2
# On the way down to a sample, packing may change a field by this share of the temperature, and the
# biases by this share of their sum.
FAITHFUL_ROUNDING = 0.05


def square_matrix(values: Data, name: str, *, accept_sparse: bool = True) -> Matrix:
    """A read-only float64 copy; canonical CSR if it was sparse."""
    if sparse.issparse(values):  # widened first, so that adding duplicates cannot wrap around
        values = values.copy() if values.format in ("csr", "csc") else values.tocoo(copy=True)
        values = as_matrix(values, name, accept_sparse=True) if values.dtype == bool else values
        values.data = as_numbers(values.data, name).astype(np.float64, copy=False)
    matrix = as_matrix(values, name, accept_sparse=accept_sparse)
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"{name} must be a square matrix, but it has shape {matrix.shape}.")
    matrix = (
        sparse.csr_array(matrix)
        if sparse.issparse(matrix)
        else np.array(matrix, np.float64, order="C")
    )
    entries: Any = matrix.data if sparse.issparse(matrix) else matrix
    _seal(entries, name)
    if not isinstance(matrix, np.ndarray):  # kernels trust these
        matrix.indices.flags.writeable = matrix.indptr.flags.writeable = False
    return matrix


def _seal(entries: Array, name: str) -> None:
    limit = 1e300 / max(entries.size, 1)
    if not -limit <= entries.min(initial=0) <= entries.max(initial=0) <= limit:
        if not np.isfinite(entries).all():
            refuse_non_finite(entries, name)
        raise ValueError(f"{name} is so large that energies would overflow. Rescale it.")
    entries.flags.writeable = False


def per_unit(values: Data, n_units: int, name: str) -> Array:
    """A read-only value for each unit, from one for all or None for zero."""
    vector = as_numbers(0.0 if values is None else values, name)
    if vector.shape not in ((), (n_units,)):
        raise ValueError(f"{name} must have {n_units} values, but it has shape {vector.shape}.")
    vector = np.full(n_units, vector, np.float64)
    _seal(vector, name)
    return vector


def is_symmetric(matrix: Matrix) -> bool:
    return bool(abs(matrix - matrix.T).max() <= 1e-12 * abs(matrix).max())


def without_diagonal(matrix: Matrix) -> Matrix:
    if sparse.issparse(matrix):
        diagonal = matrix.diagonal()
        return sparse.csr_array(matrix - sparse.diags(diagonal) if diagonal.any() else matrix)
    matrix = matrix.copy()
    matrix.flat[:: len(matrix) + 1] = 0
    return matrix


class Barriers(NamedTuple):
    """Logarithms of the rises in energy around local minima."""

    heights: Array  # in rising order; one stands for those near it
    low: float  # most lie between these two
    high: float


class Hamiltonian:
    """Weights and biases, in an `energy_unit`: a power of two that keeps float32 in its range.

    Row i of `sign` times the weights holds what spin i adds to each field.
    """

    def __init__(self, weights: Matrix, biases: Array, sign: int = 1) -> None:
        self.weights, self.biases, self.sign = weights, biases, sign
        self.work = sweep_work(weights)
        self.is_sparse = not isinstance(weights, np.ndarray)
        self.has_few_neighbours = self.is_sparse and weights.size <= FEW_NEIGHBOURS * len(biases)
        self._couplings: dict[type, Couplings] = {}
        self.barriers: Barriers | None = None  # once annealing has measured them
        # Dense weights are read in blocks, so that NumPy's temporaries stay in the cache.
        step = 16 + 2**15 // len(biases)
        if self.is_sparse:
            blocks = [weights.data]
            sums = np.bincount(weights.indices, np.abs(weights.data), len(biases))
        else:
            blocks = [weights[top : top + step] for top in range(0, len(biases), step)]
            sums = np.sum([np.abs(block).sum(axis=0) for block in blocks], axis=0)
        self.field_bounds = sums + np.abs(biases)  # the largest that each field can be
        self.max_field = float(self.field_bounds.max())
        exponent = math.frexp(self.max_field)[1]
        self.energy_unit = 1.0 if 1e-9 < self.max_field < 1e9 else 2.0 ** max(exponent, -1000)
        # Sums of small multiples of a power of two are never rounded.
        per_quantum = 2.0 ** -max(exponent - EXACT_BITS, -1000)
        self.exact = all(
            (np.rint(each * per_quantum) / per_quantum == each).all() for each in (*blocks, biases)
        )

    def dtype_at(self, temperature: float, least: float = FLOAT32_FOR_MINIMA) -> type:
        """float32, unless its rounding of the fields would be felt at this temperature."""
        return np.float32 if self.exact or temperature > least * self.max_field else np.float64

    def couplings(self, dtype: type) -> Couplings:
        """float32 is exact if `exact` is; otherwise only float64 tells a tie from a gain."""
        if dtype not in self._couplings:
            self._couplings[dtype] = self._lay_out(dtype)
        return self._couplings[dtype]

    def _lay_out(self, dtype: type) -> Couplings:
        tolerance = (
            0 if self.exact else 8 * np.finfo(dtype).eps * self.field_bounds / self.energy_unit
        )
        order = None
        if self.is_sparse:
            # Loops over neighbours are predictable when like degrees come together. Sorting only
            # within windows keeps whatever locality the graph has.
            order = np.lexsort(
                (np.diff(self.weights.indptr), np.arange(len(self.biases)) // SORT_WINDOW)
            )
        biases, factor = self.biases / self.energy_unit, self.sign / self.energy_unit
        return Couplings(self.weights, biases, tolerance, dtype, order, factor)

    @cached_property
    def packed(self) -> PackedCouplings:
        return PackedCouplings(self.couplings(self.dtype_at(0)))

    def packed_above(self, n_chains: int) -> float:
        """The temperature above which packed chains can steer a search: twice their rounding of a
        field. Infinite if they would be no faster."""
        if not self.has_few_neighbours or n_chains <= FEW_CHAINS:
            return math.inf
        return 2 * max(self.packed.error, self.packed.resolution) * self.energy_unit

    def faithful_above(self, n_chains: int) -> float:
        """The same, for chains on their way down to a sample.

        Biases far below the temperature can together choose the valley that a chain freezes in,
        which no later sweep corrects. So packing must keep them.
        """
        least = self.packed_above(n_chains)
        if least == math.inf:
            return least
        steps = self.biases / self.energy_unit / self.packed.resolution
        if np.abs(np.rint(steps) - steps).sum() > FAITHFUL_ROUNDING * np.abs(steps).sum():
            return math.inf
        return max(least, self.packed.error * self.energy_unit / FAITHFUL_ROUNDING)
