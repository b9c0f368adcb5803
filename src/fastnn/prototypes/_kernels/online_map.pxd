from ..._core._kernels.simd cimport CACHE_LINE, fnn_grid, fnn_pull, size
from ..._core._kernels.team cimport Team
from .codebook cimport CodebookView, Query
from .neighborhood cimport Neighborhood
from .online cimport DecaySchedule, Learner

cdef enum:
    MAX_PARTS = 16  # threads meet at every row, so more would mostly wait


cdef struct PartWinner:
    size winner
    double distance
    char[2 * CACHE_LINE - 16] padding  # each thread writes its own cache lines

# One pass over the weights: the update that is pending from the last row, and the match of the next.
cdef struct MapPass:
    CodebookView* view
    fnn_grid grid
    size slab, n_slabs  # the units in, and the number of, steps along the grid's first axis
    char* distances
    char* rates
    const Query* query
    fnn_pull pull
    size winner, first, stop  # the update's centre, and the units that it moves; none if equal
    size line, first_column, n_columns  # the length of the last axis, and the run of it that moves
    double rate, radius
    size n_parts
    PartWinner[MAX_PARTS] parts


cdef class OnlineMap(Learner):
    cdef MapPass sweep
    cdef Neighborhood neighborhood
    cdef DecaySchedule radius
    cdef double front_load
    cdef Team team
    cdef object limits
    cdef readonly object winners

    cdef size update_and_match(self, const Query* query) noexcept nogil
    cdef void defer_update(
        self, const Query* query, size winner, double rate, double radius
    ) noexcept nogil
