from ..._core._kernels.simd cimport size
from .online cimport Learner


cdef enum DistanceMethod:
    ROW_BY_ROW
    IN_BLOCKS
    SPARSE_ENTRIES


cdef class WinnerLearner(Learner):
    cdef DistanceMethod method
    cdef object scratch
    cdef char* table  # the distances from the rows in hand to the units
    cdef size index  # which of those rows is being learnt
    # In blocks:
    cdef size block, first, count  # the most rows, and the positions in hand
    cdef char* inputs  # their rows on the panels' scale, and then the same as a panel
    cdef char* between  # their distances to each other
    # From sparse entries:
    cdef bint sparse  # whether each run begins with that method
    cdef char* zeros
    cdef char* gains  # a unit is its gain times its column of the panels
    cdef char* squares  # its squared length
    cdef double square  # that of the row

    cdef int choose_method(self) except -1
    cdef void begin(self) noexcept nogil
    cdef void measure(self, size position, size stop) noexcept nogil
    cdef void measure_block(self, size position, size stop) noexcept nogil
    cdef bint measure_sparse(self, size row) noexcept nogil
    cdef void move(self, size unit, double rate) noexcept nogil
    cdef void reset_gains(self, size first, size count) noexcept nogil
    cdef void apply_gains(self, size column) noexcept nogil
    cdef void finish(self) noexcept nogil
