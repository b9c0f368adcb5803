cimport numpy as cnp
from libc.float cimport DBL_MIN, FLT_MIN
from libc.math cimport sqrt

from ..._core._kernels.rows cimport Rows, Table
from ..._core._kernels.simd cimport FNN_EUCLIDEAN, size
from ..._core._kernels.team cimport Team
from .codebook cimport Book, Codebook, Query


# Where the answers for some rows go. A row with nothing to match gets unit -1 and a NaN distance.
cdef struct Matches:
    size* winners
    size* runners_up  # may be NULL
    double* distances  # to the winner, in the user's units; may be NULL

cdef struct Search:
    const Book* book
    const Table* table
    bint allow_nan, valid
    size start, stop, step  # task t takes `step` positions from start + t * step
    char* rooms  # per member: `search_room`, then a panel of staged rows
    size room_size
    Matches matches
    char* out  # sums per block, or a table of distances
    size columns
    const size* bounds


cdef cnp.ndarray set_up(Search* job, Codebook codebook, Rows rows, Team team, bint allow_nan)
cdef int run(Search* job, Team team, void (*task)(void*, size, int) noexcept nogil) except -1
cdef void measure(const Book* book, const char* raw, const Query* query, char* out) noexcept nogil
cdef size search_room(const Book* book) noexcept nogil
cdef bint match_rows(
    const Book* book, size count, const char* x, size stride, bint allow_nan, char* room, Matches out
) noexcept nogil


cdef inline double in_user_units(const Book* book, double distance, double present) noexcept nogil:
    """A row with missing values counts as if the rest were like those that it has."""
    distance /= present
    return book.unit * (sqrt(distance) if book.metric == FNN_EUCLIDEAN else distance)


cdef inline double least_sum(const Book* book) noexcept nogil:
    """A sum of squares below this may have lost digits to underflow."""
    return book.n_features * (FLT_MIN if book.ops.itemsize == 4 else DBL_MIN)
