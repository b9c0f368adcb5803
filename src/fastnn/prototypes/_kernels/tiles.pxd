from ..._core._kernels.rows cimport Table
from ..._core._kernels.simd cimport size
from .codebook cimport Book

cdef enum:
    TILE_ROWS = 24


cdef inline size tile_room(const Book* book) noexcept nogil:
    """The elements of working space that `squared_distances` needs."""
    return (TILE_ROWS + 1) * book.n_features


cdef inline bint reads_sparsely(const Book* book, const Table* table) noexcept nogil:
    return table.indices != NULL and book.from_zero != NULL and table.ops.itemsize == book.ops.itemsize


cdef void sparse_products(
    const Book* book, const Table* table, size row, const char* start, char* out
) noexcept nogil
cdef size sparse_distances(
    const Book* book, const Table* table, size row, char* room, char* out
) noexcept nogil
cdef bint squared_distances(
    const Book* book, const Table* table, size start, size count, char* room, char* out, size stride
) noexcept nogil
