from ..._core._kernels.simd cimport size
from .online cimport Learner


cdef enum Way:
    ROW_BY_ROW
    IN_BLOCKS
    SPARSELY


cdef class WinnerLearner(Learner):
    cdef Way way
    cdef object scratch
    cdef char* table  # the distances from the rows in hand to the units
    cdef size index  # which of those rows is being learnt
    # In blocks:
    cdef size block, first, count  # the most rows, and the positions in hand
    cdef char* inputs  # their rows on the panels' scale, and then the same as a panel
    cdef char* between  # their distances to each other
    # Sparsely:
    cdef bint sparse  # whether each run begins that way
    cdef char* zeros
    cdef char* gains  # a unit is its gain times its column of the panels
    cdef char* squares  # its squared length
    cdef double square  # that of the row

    cdef int choose_way(self) except -1
    cdef void begin(self) noexcept nogil
    cdef void measure(self, size position, size stop) noexcept nogil
    cdef void measure_block(self, size position, size stop) noexcept nogil
    cdef bint measure_sparse(self, size row) noexcept nogil
    cdef void move(self, size unit, double rate) noexcept nogil
    cdef void move_sparse(self, size unit, double rate) noexcept nogil
    cdef void apply_gains(self, size column) noexcept nogil
    cdef void finish(self) noexcept nogil
