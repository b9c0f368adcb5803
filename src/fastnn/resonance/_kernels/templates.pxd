from libc.stdint cimport int32_t, int64_t, uint64_t

from ..._core._kernels.simd cimport size
from .vigilance cimport Categories


cdef struct BitTable:
    const uint64_t* words  # packed rows; NULL if they are sparse
    const int64_t* indptr
    const int32_t* indices


cdef class BinaryCategories(Categories):
    cdef size n_features, n_words
    cdef uint64_t* templates  # a row of words per category
    cdef uint64_t* columns  # the same bits: per block of categories, a run of words per feature
    cdef object template_array, column_array

    cdef inline bint counts_columns(self, size length) noexcept nogil
    cdef void set_column_bits(self, size category, size word, uint64_t bits) noexcept nogil
