from libc.stdint cimport int8_t, int32_t, int64_t, uint32_t, uint64_t

from ..._core._kernels.rng cimport stream
from ..._core._kernels.simd cimport at, fnn_acceptance, fnn_ops, size
from ..._core._kernels.team cimport Team, fnn_task


# A unit's field is its bias plus the sum of weight * spin over its neighbours. Flipping it lowers
# the energy by 2 * spin * field.
cdef struct Graph:
    const fnn_ops* ops
    size n, stride  # the stride pads a dense row
    const int64_t* indptr  # NULL when dense
    const int32_t* indices
    const char* weights  # row i holds what unit i adds to each field
    const int8_t* small_weights  # a copy of dense ones, if they fit; else NULL
    const char* biases
    const char* slack  # the rounding in each field: at zero temperature, less than this is a tie
    const size* variables  # the caller's number for each unit
    bint exact  # no sum is ever rounded

# Chains that advance together, one per lane.
cdef struct Lanes:
    size width
    char* spins
    char* fields

cdef enum:
    NOISE_BLOCK = 2048  # values made at a time


cdef class Couplings:
    cdef Graph graph
    cdef readonly object dtype
    cdef readonly double work  # multiply-adds in a sweep of one lane that flips every unit
    cdef object owned, strongest


cdef class BaseChains:
    cdef const Graph* graph
    cdef object couplings, memory
    cdef Team team
    cdef size n_chains, first_chain, width, n_groups
    cdef uint64_t seed, sweeps_done
    cdef readonly double work  # of one sweep of all chains, at most
    # The call in progress. If `thin` is not zero, the states after every so many sweeps are kept.
    cdef size n_sweeps, thin
    cdef const double* temperatures
    cdef int8_t* rows

    cdef int load(self, states) except -1
    cdef int each_group(self, fnn_task task, double sweeps) except -1
    cdef int choose_rule(self, str rule) except -1
    cdef void exchange(self, size group, int8_t* rows, bint out) noexcept nogil
    cdef void sweep_group(self, size group, double temperature, uint64_t number) noexcept nogil


cdef void refresh_fields(const Graph* graph, Lanes lanes) noexcept nogil
cdef size sweep(
    const Graph* graph, Lanes lanes, fnn_acceptance rule, double temperature, const uint32_t* keys
) noexcept nogil


cdef inline uint64_t sweep_key(uint64_t seed, uint64_t chain, uint64_t number) noexcept nogil:
    return stream(stream(seed, chain), number)


cdef inline void spread(const Graph* graph, Lanes lanes, size unit, const char* change) noexcept nogil:
    """Pass a change of one unit's spins on to its neighbours' fields."""
    cdef const fnn_ops* ops = graph.ops
    cdef size first
    if graph.indptr != NULL:
        first = graph.indptr[unit]
        ops.spread(
            graph.indptr[unit + 1] - first, graph.indices + first, at(ops, graph.weights, first),
            lanes.width, change, lanes.fields,
        )
    elif lanes.width == 1 and graph.small_weights != NULL:
        ops.spread_bytes(
            graph.stride, graph.small_weights + unit * graph.stride, (<const float*> change)[0],
            lanes.fields,
        )
    else:
        ops.spread(
            graph.n, NULL, at(ops, graph.weights, unit * graph.stride), lanes.width, change, lanes.fields
        )
