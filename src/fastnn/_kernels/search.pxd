from .codebook cimport Book
from .simd cimport size


# Where the answers for some rows go. A row with nothing to match gets unit -1 and a NaN distance.
cdef struct Matches:
    size* winners
    size* runners_up  # may be NULL
    double* distances  # to the winner, in the user's units; may be NULL


cdef size search_room(const Book* book) noexcept nogil
cdef bint match_rows(
    const Book* book, size count, const char* x, size stride, bint allow_nan, char* room, Matches out
) noexcept nogil
