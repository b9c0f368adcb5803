from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int16_t, int32_t, int64_t, uint32_t, uint64_t


cdef enum:
    CHAINS_PER_WORD = 32
    FIELD_LIMIT = 1 << 14  # no field is this large, so twice a weight fits in int16
    NOISE_BITS = 16  # the logarithm of the length of the table of noise

# CSR couplings in int16. A field is its `base_fields`, plus an increment for each neighbour that is up.
cdef struct PackedMatrix:
    size n
    const int64_t* indptr  # (n + 1,)
    const int32_t* indices  # (nnz,)
    const int16_t* increments  # (nnz,): twice the weights
    const int16_t* base_fields  # (n,): with every neighbour down

ctypedef void (*packed_sweep)(
    const PackedMatrix* matrix, const int16_t* noise, uint64_t key, int16_t gain, int shift,
    uint32_t* spins
) noexcept nogil
