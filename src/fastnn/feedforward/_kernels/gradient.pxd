from libc.stdint cimport uint64_t

from ..._core._kernels.rows cimport Rows, Table
from ..._core._kernels.simd cimport at, round_up, size
from ..._core._kernels.team cimport Team
from .network cimport Dropout, Net, Network

cdef enum:
    MAX_BLOCKS = 16  # row blocks in flight, each with a partial gradient of its own


cdef struct PartialGradients:
    const Net* net
    const Table* table
    size start, stop, count  # `count` blocks share these positions evenly
    double scale
    const Dropout* dropout
    size tile, tape_size
    char* tapes  # one per member
    char* transposed
    char* partials
    double losses[MAX_BLOCKS]


cdef class Gradient:
    cdef PartialGradients blocks
    cdef Network network
    cdef Rows rows
    cdef Team team
    cdef object memory
    cdef size max_blocks, round_rows

    cdef double partial_sums(self, size start, size stop, double scale) noexcept nogil
    cdef double sum_into(
        self, size start, size stop, double scale, char* total, uint64_t python_fp_mode
    ) except? -1 nogil


cdef inline char* partial(const PartialGradients* blocks, size block) noexcept nogil:
    return at(blocks.net.ops, blocks.partials, block * round_up(blocks.net.n_params, 32))
