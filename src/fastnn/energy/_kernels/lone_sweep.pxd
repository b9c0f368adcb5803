from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int8_t, int32_t, int64_t


cdef enum:
    MOST_BYTE_UNITS = 1 << 14  # their sums, on the stack, still fit in the L1 cache

# Dense weights that are whole multiples of `unit`.
cdef struct ByteMatrix:
    size n, stride
    const int8_t* weights  # (n, stride)
    float unit

# The functions of lone_sweep_isa.pyx.
ctypedef size (*sparse_flips)(
    const int64_t* indptr, const int32_t* indices, const float* weights, size first, size count,
    const float* limits, float* spins, float* fields
) noexcept nogil
ctypedef size (*dense_flips)(
    const ByteMatrix* matrix, size first, size count, const float* limits, float* spins, float* fields
) noexcept nogil
ctypedef void (*dense_fields)(const ByteMatrix* matrix, const float* spins, float* fields) noexcept nogil
