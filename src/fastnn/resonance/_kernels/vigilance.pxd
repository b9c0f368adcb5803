from libc.stdint cimport int32_t

from ..._core._kernels.simd cimport fnn_ops, size


# One row's search. The candidates are the categories that may pass the vigilance test.
cdef struct CategorySearch:
    char* row  # the row, as its kind of template codes it
    double length  # |x|
    size n_candidates
    int32_t* candidates
    double* overlaps
    double match  # of the category found


cdef class Categories:
    cdef const fnn_ops* ops
    cdef readonly size count
    cdef size capacity, limit, row_bytes
    cdef double vigilance, choice, unused_size
    cdef double* sizes  # |t|
    cdef int32_t* classes
    cdef object size_array, class_array
    cdef readonly bint changed

    # What a kind of template provides.
    cdef const void* view(self, rows) except NULL
    cdef void load(self, const void* rows, size position, CategorySearch* search) noexcept nogil
    cdef void find_candidates(self, CategorySearch* search, double least) noexcept nogil
    cdef void resonate(self, size category, const CategorySearch* search) noexcept nogil
    cdef void commit(self, const CategorySearch* search) noexcept nogil
    cdef int reserve(self, size capacity) except -1
    cdef double row_work(self) noexcept nogil

    cdef size search_bytes(self) noexcept nogil
    cdef CategorySearch search_in(self, char* scratch) noexcept nogil
    cdef size choose(self, CategorySearch* search, bint learning, int32_t wanted) noexcept nogil
    cdef size learn_row(self, CategorySearch* search, int32_t wanted) noexcept nogil


cdef object extended(array, size count, dtype)
