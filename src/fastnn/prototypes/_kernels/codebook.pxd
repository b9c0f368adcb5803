from ..._core._kernels.rows cimport Rows
from ..._core._kernels.simd cimport at, fnn_metric, fnn_ops, fnn_query, size
from .screen cimport ScreenFunction, ScreenUnits


# The panels hold (w - origin) * scale. Both steps are exact: they only move the numbers to where
# squares neither overflow nor vanish, and where small updates are not rounded away.
cdef struct CodebookView:
    const fnn_ops* ops
    const fnn_ops* singles  # the float32 table, which screens for both dtypes
    size n_units, n_features
    size width  # n_units, rounded up to whole vectors
    fnn_metric metric
    bint plain  # Euclidean, with no feature weights
    const char* weights  # as given, a row per unit
    char* panels
    char* origin  # from here to `multiplier`, each has a value per feature
    char* scale
    char* factor  # what is left of each feature's weight after `scale`
    char* ones
    char* low  # the range of each feature, on the panels' scale
    char* high
    double* multiplier  # takes raw differences to the panels' distances
    double distance_unit  # 1 on the panels, in the user's units
    double shortest  # for the cosine: the least squared length, other than zero, of the units as given
    # NULL until sparse rows come: each unit's squared distance from zero, then -2 * scale * factor
    const char* from_zero
    ScreenUnits screen  # its `groups` are NULL until `prepare_screen`
    ScreenFunction run_screen  # for the instruction set of `ops`
    char* centre  # of the screen, followed by its scale
    void* boxes  # the `Boxes` of box_search.pxd; NULL until `boxes.prepare_boxes`

# A row on the panels' scale. Where a value is missing, x, the factor and the gate are zero.
cdef struct Query:
    fnn_query row
    const char* gate  # 1 for each feature that the row has
    double present  # the share of the features' weight that the row has
    char* scratch  # QUERY_ROWS x n_features

cdef enum:
    QUERY_ROWS = 3

cdef enum RowState:
    USABLE
    BLANK  # nothing to match: all values missing, or no direction for the cosine
    INFINITE


cdef class Codebook:
    cdef CodebookView view
    cdef readonly object weights
    cdef object memory, multipliers, screen_memory, sparse_memory, box_memory
    cdef size rows_searched  # so far, in calls that were large enough to screen

    cdef int check(self, Rows rows) except -1
    cdef int prepare_screen(self) except -1


cdef void adopt_panels(CodebookView* view) noexcept nogil
cdef void widen_limits(CodebookView* view, const char* raw) noexcept nogil
cdef RowState inspect_row(const CodebookView* view, const char* raw, Query* query) noexcept nogil


cdef inline RowState load_query(
    const CodebookView* view, const char* raw, bint finite, Query* query
) noexcept nogil:
    """`finite` promises that the row has no NaN or infinity."""
    cdef const fnn_ops* ops = view.ops
    ops.standardize(view.n_features, raw, ops.itemsize, view.origin, view.scale, query.scratch)
    query.row = fnn_query(view.n_features, view.metric, view.plain, query.scratch, view.factor, 0)
    query.gate, query.present = view.ones, 1
    return USABLE if finite and view.plain else inspect_row(view, raw, query)


cdef inline bint is_refused(
    const CodebookView* view, const Query* query, RowState state, bint allow_nan
) noexcept nogil:
    """Whether a loaded row has an infinity, or a NaN that is not allowed."""
    return state == INFINITE or (query.gate != view.ones and not allow_nan)


cdef inline char* unit_column(const CodebookView* view, size unit) noexcept nogil:
    """A unit's first weight on the panels. The others follow, `unit_stride` apart."""
    cdef size first = unit & -view.ops.panel
    return at(view.ops, view.panels, first * view.n_features + unit - first)


cdef inline size unit_stride(const CodebookView* view, size unit) noexcept nogil:
    return min(view.ops.panel, view.width - (unit & -view.ops.panel))


cdef inline double exact_distance(const CodebookView* view, const char* raw, size unit) noexcept nogil:
    """On the panels' scale, in double."""
    return view.ops.distance(
        view.metric, view.n_features, raw, at(view.ops, view.weights, unit * view.n_features),
        view.multiplier,
    )


cdef inline bint divides(const size* bounds, size n_runs, size n_units) noexcept nogil:
    """Whether the bounds cut the units into that many runs, which may be empty."""
    cdef size i
    cdef bint rising = n_runs > 0 and bounds[0] == 0 and bounds[n_runs] == n_units
    for i in range(n_runs):
        rising &= bounds[i] <= bounds[i + 1]
    return rising
