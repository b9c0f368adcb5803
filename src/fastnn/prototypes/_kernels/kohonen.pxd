from ..._core._kernels.simd cimport CACHE_LINE, fnn_grid, fnn_pull, size
from ..._core._kernels.team cimport Team
from .codebook cimport CodebookView, Query
from .online cimport Learner, DecaySchedule

cdef enum:
    MAX_PARTS = 16


cdef struct Part:
    size winner
    double distance
    char[2 * CACHE_LINE - 16] padding  # each thread writes its own cache lines

# One pass over the weights: the move that the last row is owed, and the match of the next.
cdef struct Pass:
    CodebookView* view
    fnn_grid grid
    size layer, n_layers  # the units in, and the number of, steps along the grid's first axis
    char* distances
    char* rates
    const Query* query
    fnn_pull pull
    size winner, first, stop  # the move's centre and the units that it reaches; none if equal
    double rate, radius
    size n_parts
    Part[MAX_PARTS] parts


cdef class OnlineMap(Learner):
    cdef Pass sweep
    cdef DecaySchedule radius
    cdef double front_load
    cdef Team team
    cdef object places, limits
    cdef readonly object winners

    cdef size advance(self, const Query* query) noexcept nogil
    cdef void owe(self, const Query* query, size winner, double rate, double radius) noexcept nogil
