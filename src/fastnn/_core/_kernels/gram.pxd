from libc.stdint cimport uint64_t

from .simd cimport fnn_ops, size
from .team cimport Team

# Writes the rows of A for samples [start, start + count), `stride` apart, to `out`.
ctypedef void (*fill_rows)(
    void* source, size start, size count, char* out, size stride, int member
) noexcept nogil


cdef struct GramJob:
    const fnn_ops* ops
    size columns, stride
    size rows_per_sample, tile, chunk  # samples in one call of `fill`, and in one chunk of A
    fill_rows fill
    void* source
    size start, stop, n_blocks
    char* chunks
    char* sums


cdef class Gram:
    cdef GramJob job
    cdef Team team
    cdef object memory
    cdef readonly size columns

    cdef object sum(self, fill_rows fill, void* source, size n_samples)
    cdef int add_rounds(self, size n_samples, uint64_t python_fp_mode) except -1 nogil
