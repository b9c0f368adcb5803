from ..._core._kernels.rows cimport Table
from ..._core._kernels.simd cimport size
from .codebook cimport CodebookView

cdef enum:
    TILE_ROWS = 24


cdef inline size tile_scratch(const CodebookView* view) noexcept nogil:
    """The elements of working space that `squared_distances` needs."""
    return (TILE_ROWS + 1) * view.n_features


cdef inline bint reads_sparsely(const CodebookView* view, const Table* table) noexcept nogil:
    return table.indices != NULL and view.from_zero != NULL and table.ops.itemsize == view.ops.itemsize


cdef void sparse_products(
    const CodebookView* view, const Table* table, size row, const char* start, char* out
) noexcept nogil
cdef size sparse_distances(
    const CodebookView* view, const Table* table, size row, char* scratch, char* out
) noexcept nogil
cdef bint squared_distances(
    const CodebookView* view, const Table* table, size start, size count, char* scratch, char* out,
    size stride,
) noexcept nogil
