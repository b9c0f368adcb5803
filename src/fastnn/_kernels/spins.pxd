from libc.stdint cimport int8_t, int32_t, int64_t, uint32_t, uint64_t

from .rng cimport stream
from .simd cimport at, fnn_acceptance, fnn_ops, size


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
    const char* lowest  # the fields when every spin is -1
    const char* slack  # the rounding in each field: at zero temperature, less than this is a tie
    const size* variables  # the caller's number for each unit
    bint exact  # no sum is ever rounded

# Chains that advance together, one per lane. Without `fields`, a unit's spins are the bits of one
# word and its field is summed afresh: with few neighbours, that beats fetching cached ones.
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
    cdef object owned


cdef void refresh_fields(const Graph* graph, Lanes lanes) noexcept nogil
cdef size sweep(
    const Graph* graph, Lanes lanes, fnn_acceptance rule, double temperature, const uint32_t* keys
) noexcept nogil


cdef inline uint32_t sweep_key(uint64_t seed, uint64_t chain, uint64_t number) noexcept nogil:
    return <uint32_t> stream(stream(seed, chain), number)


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
