from libc.stdint cimport uint32_t, uint64_t

from ..._core._kernels.rng cimport stream
from ..._core._kernels.simd cimport at, fnn_acceptance, fnn_ops, size
from .couplings cimport CouplingMatrix


# Chains that advance together, one per lane. Spare lanes have spins of zero, which never flip.
cdef struct ChainGroup:
    size width
    char* spins  # (n, width), in the couplings' dtype
    char* fields  # (n, width)

cdef enum:
    REFRESH_SWEEPS = 128  # after these, cached fields have drifted enough to be summed afresh


cdef void refresh_fields(const CouplingMatrix* matrix, ChainGroup lanes) noexcept nogil
cdef size sweep(
    const CouplingMatrix* matrix, ChainGroup lanes, fnn_acceptance rule, double temperature,
    const uint32_t* keys
) noexcept nogil
cdef void sweep_at_random(
    const CouplingMatrix* matrix, ChainGroup lanes, fnn_acceptance rule, double temperature, uint64_t key
) noexcept nogil
cdef uint64_t sweep_pairs(
    const CouplingMatrix* matrix, ChainGroup lanes, const double* max_weights, uint64_t searched
) noexcept nogil


cdef inline uint64_t sweep_key(uint64_t seed, uint64_t chain, uint64_t number) noexcept nogil:
    return stream(stream(seed, chain), number)


cdef inline void spread(
    const CouplingMatrix* matrix, ChainGroup lanes, size unit, const char* change
) noexcept nogil:
    """Pass a change of one unit's spins on to its neighbours' fields."""
    cdef const fnn_ops* ops = matrix.ops
    cdef size first
    if matrix.indptr != NULL:
        first = matrix.indptr[unit]
        ops.spread(
            matrix.indptr[unit + 1] - first, matrix.indices + first, at(ops, matrix.weights, first),
            lanes.width, change, lanes.fields,
        )
    elif lanes.width == 1 and matrix.narrow.weights != NULL:
        ops.spread_bytes(
            matrix.stride, matrix.narrow.weights + unit * matrix.stride,
            matrix.narrow.unit * (<const float*> change)[0], lanes.fields,
        )
    else:
        ops.spread(
            matrix.n, NULL, at(ops, matrix.weights, unit * matrix.stride), lanes.width, change,
            lanes.fields
        )
