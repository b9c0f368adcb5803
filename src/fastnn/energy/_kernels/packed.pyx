"""Many chains on a sparse graph, with spins as bits and fields in 16-bit integers.

Each field is summed afresh: with few neighbours, that beats fetching cached ones. The noise is read
from a shuffled table of its quantiles, which resolves a chance to 1 in 65,536. That is enough
to steer a search for minima, but not to draw samples. The sweep itself is in packed_sweep_isa.pyx,
and packed.pxd has the shapes.
"""

cimport numpy as cnp
from libc.math cimport fabs, frexp, ldexp, rint
from libc.stdint cimport int8_t, int16_t, uint32_t, uint64_t

from functools import cache

import numpy as np

from ..._core._kernels.simd cimport buffer_of, ceil_div, isa_function, real, size
from .chains cimport BaseChains
from .couplings cimport CouplingMatrix, Couplings
from .spins cimport sweep_key

cnp.import_array()

PACK = CHAINS_PER_WORD

OFFERED = 31.0 / 32  # the share of the units that a Metropolis sweep offers a flip, as in spins.h

cdef enum:
    NOISE_UNIT = 2048  # what stands for 1 in the table
    WORD_COST = 8  # a sweep of a word of chains, in sweeps of one chain's multiply-adds


@cache
def noise_table(str rule):
    """What -dE / T must exceed. The first values come again at the end, so that runs wrap around."""
    count = 1 << NOISE_BITS
    u = (np.random.RandomState(0).permutation(count) + 0.5) / count
    values = np.floor(NOISE_UNIT * np.log(u / (OFFERED if rule == "metropolis" else 1 - u)))
    if rule != "gibbs":
        values[values >= 0] = np.iinfo(np.int16).max if rule == "metropolis" else 0
    return np.resize(values.astype(np.int16), count + CHAINS_PER_WORD)


cdef double choose_resolution(const CouplingMatrix* matrix, const real* weights) noexcept:
    """The least power of two in whose multiples every rounded field stays below FIELD_LIMIT."""
    cdef const real* biases = <const real*> matrix.biases
    cdef size unit, p, n_terms
    cdef int exponent
    cdef double bound, least = 0
    for unit in range(matrix.n):
        bound = fabs(biases[unit])
        for p in range(matrix.indptr[unit], matrix.indptr[unit + 1]):
            bound += fabs(weights[p])
        # Rounding adds at most a half to each term, and never more than doubles it.
        n_terms = matrix.indptr[unit + 1] - matrix.indptr[unit] + 1
        least = max(least, bound / max(FIELD_LIMIT - 1 - n_terms / 2.0, FIELD_LIMIT / 2 - 1))
    frexp(least, &exponent)
    return ldexp(1, exponent)


cdef double quantize(
    const CouplingMatrix* matrix, const real* weights, double resolution, int16_t* increments,
    int16_t* base_fields
) noexcept:
    """Returns the most by which the rounding can change a field."""
    cdef const real* biases = <const real*> matrix.biases
    cdef size unit, p
    cdef double value, field, error, worst = 0
    for unit in range(matrix.n):
        value = biases[unit] / resolution
        field, error = rint(value), fabs(rint(value) - value)
        for p in range(matrix.indptr[unit], matrix.indptr[unit + 1]):
            value = weights[p] / resolution
            increments[p] = <int16_t> (2 * rint(value))
            field, error = field - rint(value), error + fabs(rint(value) - value)
        base_fields[unit], worst = <int16_t> field, max(worst, error * resolution)
    return worst


cdef class PackedCouplings:
    """PackedCouplings(couplings) rounds sparse, symmetric ones to multiples of `resolution`.

    `error` bounds what that does to a field.
    """

    cdef PackedMatrix packed
    cdef Couplings source
    cdef readonly double resolution, error
    cdef object owned

    def __cinit__(self, Couplings couplings not None):
        cdef const CouplingMatrix* matrix = &couplings.matrix
        if matrix.indptr == NULL:
            raise ValueError("Only sparse couplings are packed.")
        cdef int16_t[::1] values = np.empty(matrix.n + matrix.indptr[matrix.n] + 1, np.int16)
        cdef int16_t* base_fields = &values[0]
        cdef int16_t* increments = &values[matrix.n]
        if matrix.ops.itemsize == 4:
            self.resolution = choose_resolution(matrix, <float*> matrix.weights)
            self.error = quantize(
                matrix, <float*> matrix.weights, self.resolution, increments, base_fields
            )
        else:
            self.resolution = choose_resolution(matrix, <double*> matrix.weights)
            self.error = quantize(
                matrix, <double*> matrix.weights, self.resolution, increments, base_fields
            )
        self.packed = PackedMatrix(matrix.n, matrix.indptr, matrix.indices, increments, base_fields)
        self.source, self.owned = couplings, values


cdef class PackedChains(BaseChains):
    """PackedChains(couplings, states, team, seed=0, first_chain=0), from a multiple of PACK."""

    cdef const PackedMatrix* packed
    cdef packed_sweep sweep
    cdef double resolution
    cdef uint32_t* words
    cdef size stride
    cdef object table
    cdef const int16_t* noise

    def __cinit__(self, PackedCouplings couplings not None, states, team, seed=0, first_chain=0):
        if self.first_chain % CHAINS_PER_WORD:
            raise ValueError(f"Packed chains start at a multiple of {CHAINS_PER_WORD}.")
        self.matrix, self.packed = &couplings.source.matrix, &couplings.packed
        self.resolution = couplings.resolution
        self.sweep = <packed_sweep> isa_function("fastnn.energy._kernels.packed_sweep", "sweep")
        self.width, self.n_groups = CHAINS_PER_WORD, ceil_div(self.n_chains, CHAINS_PER_WORD)
        self.stride = self.matrix.n + 32  # no two threads write to one cache line
        self.work = WORD_COST * couplings.source.work * self.n_groups
        self.memory = np.zeros(self.n_groups * self.stride, np.uint32)
        self.words = <uint32_t*> cnp.PyArray_DATA(self.memory)
        self.load(states)

    cdef int choose_rule(self, str rule) except -1:
        self.table = noise_table(rule)
        cdef size length = (1 << NOISE_BITS) + CHAINS_PER_WORD
        self.noise = <int16_t*> buffer_of(self.table, cnp.NPY_INT16, length)
        return 0

    cdef void copy_group(self, size group, int8_t* rows, bint out) noexcept nogil:
        cdef size unit, lane, n = self.matrix.n
        cdef uint32_t* words = self.words + group * self.stride
        cdef const size* variables = self.matrix.variables
        for lane in range(min(CHAINS_PER_WORD, self.n_chains - group * CHAINS_PER_WORD)):
            if out:
                for unit in range(n):
                    rows[variables[unit]] = 2 * (words[unit] >> lane & 1) - 1
            else:
                for unit in range(n):
                    words[unit] |= <uint32_t> (rows[variables[unit]] > 0) << lane
            rows += n

    cdef void sweep_group(self, size group, double temperature, uint64_t number) noexcept nogil:
        cdef double gain = temperature / (2 * self.resolution) * (65536 // NOISE_UNIT)
        cdef int shift = 0  # what of the gain does not fit in int16
        while gain > 32767 and 1 << shift < FIELD_LIMIT:
            gain, shift = gain / 2, shift + 1
        cdef uint64_t key = sweep_key(self.seed, self.first_chain + group * CHAINS_PER_WORD, number)
        self.sweep(
            self.packed, self.noise, key, <int16_t> rint(min(gain, 32767)), shift,
            self.words + group * self.stride,
        )
