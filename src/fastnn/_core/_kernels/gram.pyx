"""A'A for a tall matrix A that is made a chunk of rows at a time, and never held.

With few columns, each block of rows has a partial sum of its own, and they are added in block
order. With many, threads share each chunk and own bands of the one sum.

    chunks  (copies, chunk * rows_per_sample, stride)  rows of A, as `fill` writes them
    sums    (n_blocks, columns, stride)                lower triangles
"""

cimport numpy as cnp
from libc.string cimport memset

import numpy as np

from .simd cimport (
    CACHE_LINE,
    aligned,
    at,
    ceil_div,
    fnn_flush_denormals,
    fnn_set_fp_mode,
    ops_for,
    round_up,
)
from .team cimport SLICE_WORK, check_signals

cnp.import_array()

cdef enum:
    BAND = 96  # rows of the sum; that many columns of a chunk stay in the second-level cache
    FEW_COLUMNS = 320  # up to here, a whole sum per thread stays in that cache too
    MAX_BLOCKS = 8  # each partial sum must be cleared and added
    BLOCK_PAIR_ROWS = 2000  # rows that pay for two more blocks; pairs share out evenly
    CHUNK_ROWS = 96  # with few columns: the rows made at a time, and used while in cache
    TILE_ROWS = 32  # with many: the rows that one task makes
    CHUNK_TILES = 8  # tiles to a chunk, so that threads seldom wait for each other
    WIDE_COLUMNS = 6000  # from here, such a chunk would outlast a slice of work,
    WIDE_CHUNK_TILES = 2  # so it has only this many
    FILL_WORK = 2000  # multiply-adds to make a row, roughly; it sizes the slices of work


cdef inline char* chunk_of(const GramJob* job, size member) noexcept nogil:
    return at(job.ops, job.chunks, member * job.chunk * job.rows_per_sample * job.stride)


cdef void add_band(
    const GramJob* job, const char* a, size rows, size first, size stop, char* total
) noexcept nogil:
    """Add rows [first, stop) of A'A, from the first column to just past the diagonal."""
    cdef const fnn_ops* ops = job.ops
    cdef size top, bottom, column = 0
    while column < stop:
        top = max(first, column)
        while top < stop:  # rows in the upper half of the diagonal's square need half a panel
            bottom = min(stop, column + ops.panel // 2) if top < column + ops.panel // 2 else stop
            ops.product(
                bottom - top, min(ops.panel, round_up(bottom - column, ops.lanes)), rows,
                at(ops, a, top), 1, job.stride, at(ops, a, column), job.stride,
                at(ops, total, top * job.stride + column), job.stride, True,
            )
            top = bottom
        column += ops.panel


cdef void block_task(void* context, size block, int member) noexcept nogil:
    cdef const GramJob* job = <GramJob*> context
    cdef size count, samples = job.stop - job.start
    cdef size start = job.start + samples * block // job.n_blocks
    cdef size stop = job.start + samples * (block + 1) // job.n_blocks
    cdef char* total = at(job.ops, job.sums, block * job.columns * job.stride)
    if job.start == 0:
        memset(total, 0, job.columns * job.stride * job.ops.itemsize)
    while start < stop:
        count = ceil_div(stop - start, ceil_div(stop - start, job.tile))
        job.fill(job.source, start, count, chunk_of(job, member), job.stride, member)
        add_band(job, chunk_of(job, member), count * job.rows_per_sample, 0, job.columns, total)
        start += count


cdef void fill_task(void* context, size task, int member) noexcept nogil:
    cdef const GramJob* job = <GramJob*> context
    cdef size start = job.start + task * job.tile
    job.fill(
        job.source, start, min(job.tile, job.stop - start),
        at(job.ops, job.chunks, task * job.tile * job.rows_per_sample * job.stride), job.stride, member,
    )


cdef void band_task(void* context, size task, int member) noexcept nogil:
    cdef const GramJob* job = <GramJob*> context
    # Short and long bands alternate, so that any run of tasks is a fair share.
    cdef size band = task // 2 if task % 2 else ceil_div(job.columns, BAND) - 1 - task // 2
    add_band(
        job, job.chunks, (job.stop - job.start) * job.rows_per_sample, band * BAND,
        min((band + 1) * BAND, job.columns), job.sums,
    )


cdef class Gram:
    """Gram(columns, rows_per_sample, dtype, team). `fill` gets at most 96 samples at a time, and
    may write zeros for one vector past a row's end."""

    def __cinit__(self, size columns, size rows_per_sample, dtype, Team team not None):
        cdef GramJob* job = &self.job
        job.ops, self.team = ops_for(np.dtype(dtype)), team
        cdef size line = CACHE_LINE // job.ops.itemsize
        self.columns = job.columns = columns
        job.rows_per_sample = rows_per_sample
        job.stride = (ceil_div(columns + job.ops.lanes, line) | 1) * line  # spreads over cache sets
        if columns <= FEW_COLUMNS:
            job.chunk = job.tile = max(1, CHUNK_ROWS // rows_per_sample)
        else:
            job.tile = max(1, TILE_ROWS // rows_per_sample)
            job.chunk = job.tile * (CHUNK_TILES if columns < WIDE_COLUMNS else WIDE_CHUNK_TILES)
        copies = team.members if columns <= FEW_COLUMNS else 1
        self.memory = aligned(copies * job.chunk * rows_per_sample * job.stride, dtype)
        job.chunks = cnp.PyArray_BYTES(self.memory)

    cdef object sum(self, fill_rows fill, void* source, size n_samples):
        """Returns a float64 matrix, of which only the lower triangle counts."""
        cdef GramJob* job = &self.job
        cdef size pairs, n = job.columns
        cdef uint64_t mode
        job.fill, job.source, job.n_blocks = fill, source, 1
        if n <= FEW_COLUMNS:
            pairs = (n_samples * job.rows_per_sample + BLOCK_PAIR_ROWS // 2) // BLOCK_PAIR_ROWS
            job.n_blocks = min(MAX_BLOCKS, 2 * pairs or 1)
        cdef bint zeroed = n > FEW_COLUMNS or not n_samples  # a block clears its own sum
        sums = aligned(job.n_blocks * n * job.stride, self.memory.dtype, zeroed)
        job.sums = cnp.PyArray_BYTES(sums)
        with nogil:
            mode = fnn_flush_denormals()
            self.add_rounds(n_samples, mode)
            fnn_set_fp_mode(mode)
        return np.asarray(sums[:n * job.stride].reshape(n, -1)[:, :n], np.float64)

    cdef int add_rounds(self, size n_samples, uint64_t python_fp_mode) except -1 nogil:
        cdef GramJob* job = &self.job
        cdef size block, area = job.columns * job.stride, step = job.chunk
        if job.columns <= FEW_COLUMNS:
            step = max(job.n_blocks, SLICE_WORK // ((area + FILL_WORK) * job.rows_per_sample))
        job.stop = 0
        while job.stop < n_samples:
            if job.stop:
                check_signals(python_fp_mode)
            job.start, job.stop = job.stop, min(job.stop + step, n_samples)
            if job.columns <= FEW_COLUMNS:
                self.team.run(block_task, job, job.n_blocks)
            else:
                self.team.run(fill_task, job, ceil_div(job.stop - job.start, job.tile))
                self.team.run(band_task, job, ceil_div(job.columns, BAND))
        for block in range(1, job.n_blocks):
            job.ops.axpy(area, 1, at(job.ops, job.sums, block * area), job.sums)
        return 0
