"""Many chains on a sparse graph, with spins as bits and fields in 16-bit integers.

Each field is summed afresh: with few neighbours, that beats fetching cached ones. The noise is read
from a shuffled table of its quantiles, which resolves a chance to 1 in 65,536. That is enough
to steer a search for minima, but not to draw samples.
"""

cimport numpy as cnp
from libc.math cimport fabs, frexp, ldexp, rint
from libc.stdint cimport int8_t, int16_t, uint32_t, uint64_t

from functools import cache

import numpy as np

from ..._core._kernels.simd cimport (
    FNN_FIELD_LIMIT,
    FNN_NOISE_BITS,
    FNN_PACK,
    buffer_of,
    ceil_div,
    fnn_packed,
    get,
    size,
)
from .spins cimport BaseChains, Couplings, Graph, sweep_key

cnp.import_array()

PACK = FNN_PACK

OFFERED = 31.0 / 32  # the share of the units that a Metropolis sweep offers a flip, as in spins.h

cdef enum:
    NOISE_UNIT = 2048  # what stands for 1 in the table


@cache
def noise_table(str rule):
    """What -dE / T must exceed. The first values come again at the end, so that runs wrap around."""
    count = 1 << FNN_NOISE_BITS
    u = (np.random.RandomState(0).permutation(count) + 0.5) / count
    values = np.floor(NOISE_UNIT * np.log(u / (OFFERED if rule == "metropolis" else 1 - u)))
    if rule != "gibbs":
        values[values >= 0] = np.iinfo(np.int16).max if rule == "metropolis" else 0
    return np.resize(values.astype(np.int16), count + FNN_PACK)


cdef class PackedCouplings:
    """PackedCouplings(couplings) rounds sparse, symmetric ones to multiples of `grain`.

    `error` bounds what that does to a field.
    """

    cdef fnn_packed packed
    cdef Couplings source
    cdef readonly double grain, error
    cdef object owned

    def __cinit__(self, Couplings couplings not None):
        cdef const Graph* graph = &couplings.graph
        cdef size i, p
        cdef int exponent
        cdef double field, error, value, reach = 0
        if graph.indptr == NULL:
            raise ValueError("Only sparse couplings are packed.")
        for i in range(graph.n):
            field = fabs(get(graph.ops, graph.biases, i))
            for p in range(graph.indptr[i], graph.indptr[i + 1]):
                field += fabs(get(graph.ops, graph.weights, p))
            # Rounding adds at most half a grain to a weight, and never more than doubles it.
            p = graph.indptr[i + 1] - graph.indptr[i] + 1
            reach = max(reach, field / max(FNN_FIELD_LIMIT - 1 - p / 2.0, FNN_FIELD_LIMIT / 2 - 1))
        frexp(reach, &exponent)
        self.source, self.grain = couplings, ldexp(1, exponent)

        cdef int16_t[::1] values = np.empty(graph.n + graph.indptr[graph.n] + 1, np.int16)
        cdef int16_t* rises = &values[graph.n]
        for i in range(graph.n):
            value = get(graph.ops, graph.biases, i) / self.grain
            field, error = rint(value), fabs(rint(value) - value)
            for p in range(graph.indptr[i], graph.indptr[i + 1]):
                value = get(graph.ops, graph.weights, p) / self.grain
                rises[p] = <int16_t> (2 * rint(value))
                field, error = field - rint(value), error + fabs(rint(value) - value)
            values[i], self.error = <int16_t> field, max(self.error, error * self.grain)
        self.packed = fnn_packed(graph.n, graph.indptr, graph.indices, rises, &values[0])
        self.owned = values


cdef class PackedChains(BaseChains):
    """PackedChains(couplings, states, team, seed=0, first_chain=0), from a multiple of PACK."""

    cdef const fnn_packed* packed
    cdef double grain
    cdef uint32_t* words
    cdef size stride
    cdef object table
    cdef const int16_t* noise

    def __cinit__(self, PackedCouplings couplings not None, states, team, seed=0, first_chain=0):
        if self.first_chain % FNN_PACK:
            raise ValueError(f"Packed chains start at a multiple of {FNN_PACK}.")
        self.graph, self.packed, self.grain = &couplings.source.graph, &couplings.packed, couplings.grain
        self.width, self.n_groups = FNN_PACK, ceil_div(self.n_chains, FNN_PACK)
        self.stride = self.graph.n + 32  # no two threads write to one cache line
        self.work = 8 * couplings.source.work * self.n_groups
        self.memory = np.zeros(self.n_groups * self.stride, np.uint32)
        self.words = <uint32_t*> cnp.PyArray_DATA(self.memory)
        self.load(states)

    cdef int choose_rule(self, str rule) except -1:
        self.table = noise_table(rule)
        self.noise = <int16_t*> buffer_of(self.table, cnp.NPY_INT16, (1 << FNN_NOISE_BITS) + FNN_PACK)
        return 0

    cdef void exchange(self, size group, int8_t* rows, bint out) noexcept nogil:
        cdef size unit, lane, n = self.graph.n
        cdef uint32_t* words = self.words + group * self.stride
        cdef const size* variables = self.graph.variables
        for lane in range(min(FNN_PACK, self.n_chains - group * FNN_PACK)):
            if out:
                for unit in range(n):
                    rows[variables[unit]] = 2 * (words[unit] >> lane & 1) - 1
            else:
                for unit in range(n):
                    words[unit] |= <uint32_t> (rows[variables[unit]] > 0) << lane
            rows += n

    cdef void sweep_group(self, size group, double temperature, uint64_t number) noexcept nogil:
        cdef double gain = temperature / (2 * self.grain) * (65536 // NOISE_UNIT)
        cdef int shift = 0
        while gain > 32767 and 1 << shift < FNN_FIELD_LIMIT:
            gain, shift = gain / 2, shift + 1
        self.graph.ops.flip_bits(
            self.packed, self.noise, sweep_key(self.seed, self.first_chain + group * FNN_PACK, number),
            <int> rint(min(gain, 32767)), shift, self.words + group * self.stride,
        )
