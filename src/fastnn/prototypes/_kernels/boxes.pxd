from ..._core._kernels.simd cimport MAX_PANEL, size
from .box_search cimport MAX_BATCH
from .codebook cimport Codebook, CodebookView
from .screen cimport Verdict

cdef enum:
    BATCH_VALUES = 1 << 18  # a batch of wide rows is cut to stay near the second cache
    # Below either of these, the screen takes less time than the bounds' upkeep.
    LEAST_UNITS = 512
    LEAST_ROW_WORK = 32_000  # multiply-adds


cdef inline bint suits_boxes(const CodebookView* view) noexcept nogil:
    return view.n_units >= LEAST_UNITS and view.n_units * (view.n_features + 4) >= LEAST_ROW_WORK


cdef inline size batch_rows(const CodebookView* view) noexcept nogil:
    """The most rows that are matched at once, in whole panels."""
    if not suits_boxes(view):
        return view.singles.panel
    return max(MAX_PANEL, min(MAX_BATCH, BATCH_VALUES // view.n_features) & -MAX_PANEL)


cdef int prepare_boxes(Codebook codebook) except -1
cdef size box_scratch(const CodebookView* view) noexcept nogil
cdef const Verdict* search_boxes(
    const CodebookView* view, size count, const char* x, size stride, bint want_pairs, float* scratch
) noexcept nogil
