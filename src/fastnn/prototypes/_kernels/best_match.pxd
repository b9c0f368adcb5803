from libc.float cimport DBL_MIN, FLT_MIN
from libc.math cimport sqrt

from ..._core._kernels.rows cimport Table
from ..._core._kernels.simd cimport FNN_EUCLIDEAN, size
from .codebook cimport CodebookView, Query


# Where the answers for some rows go. A row with nothing to match gets unit -1 and a NaN distance.
cdef struct Matches:
    size* winners
    size* runners_up  # may be NULL
    double* distances  # to the winner, in the user's units; may be NULL


cdef void query_distances(
    const CodebookView* view, const char* raw, const Query* query, char* out
) noexcept nogil
cdef size match_scratch(const CodebookView* view) noexcept nogil
cdef bint match_rows(
    const CodebookView* view, size count, const char* x, size stride, bint allow_nan, char* scratch,
    Matches out,
) noexcept nogil
cdef void match_sparse_rows(
    const CodebookView* view, const Table* table, size start, size count, char* scratch, Matches out
) noexcept nogil


cdef inline Matches matches_from(Matches matches, size row) noexcept nogil:
    matches.winners += row
    if matches.runners_up != NULL:
        matches.runners_up += row
    if matches.distances != NULL:
        matches.distances += row
    return matches


cdef inline double in_user_units(
    const CodebookView* view, double distance, double present
) noexcept nogil:
    """A row with missing values counts as if the rest were like those that it has."""
    distance /= present
    return view.distance_unit * (sqrt(distance) if view.metric == FNN_EUCLIDEAN else distance)


cdef inline double underflow_limit(const CodebookView* view) noexcept nogil:
    """A sum of squares below this may have lost digits to underflow."""
    return view.n_features * (FLT_MIN if view.ops.itemsize == 4 else DBL_MIN)
