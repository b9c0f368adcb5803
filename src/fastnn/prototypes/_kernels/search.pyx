"""The best-match search over a table of rows, on a team of threads.

Each task takes a run of rows and hands them to best_match.pyx a batch at a time. `nearest` keeps
the answers. `winner_sums` adds each row to its winner's sums instead, which is the first half of a
batch epoch. It sums in blocks that the shapes alone fix, and adds the blocks in order, so the
number of threads does not change a bit.

    matches     (n_rows,) each
    partials    (blocks in hand, n_units, columns)    float64: the features' sums, then their weight
"""

cimport numpy as cnp
from libc.string cimport memcpy

import numpy as np

from ..._core._kernels.rows cimport dense_row, readable_in_place, row_at, row_in, weight_of
from ..._core._kernels.simd cimport (
    CACHE_LINE,
    at,
    ceil_div,
    fnn_ops,
    real,
    round_up,
    typenum_of,
)
from ..._core._kernels.team cimport SLICE_WORK
from .box_search cimport MAX_BATCH
from .boxes cimport batch_rows, prepare_boxes, suits_boxes
from .best_match cimport match_rows, match_scratch, match_sparse_rows, matches_from
from .codebook cimport exact_distance
from .tiles cimport TILE_ROWS, reads_sparsely, tile_scratch

cnp.import_array()

cdef enum:
    TASK_WORK = 2_000_000  # multiply-adds: enough that handing out a task costs little
    # Laying out the screen costs a pass over the units, which fewer rows would not repay.
    ROWS_TO_SCREEN = 256
    ROWS_TO_SCREEN_FOR_SUMS = 64
    ROWS_FOR_BOXES = 4096  # in all calls so far; making them costs as much as screening a thousand
    FAR_ROWS_FOR_BOXES = 32_768  # so many that little is lost if they are of no use
    PROBES = 8  # rows, and units, that tell whether the rows lie far
    # Each block of `winner_sums` is a table to clear and to add, so there are few.
    MAX_BLOCKS = 32
    BLOCK_ROWS = 1024  # at least, where there are more than two blocks
    ROWS_FOR_TWO_BLOCKS = 256
    PARTIALS_BYTES = 1 << 25
    WAVE_BYTES = 1 << 22  # larger partials are filled a few blocks at a time, and stay in the cache
    ROUND_SLICES = 8  # the most work in one round of all blocks, so that Ctrl-C is heard

cdef double FAR_SHARE = 0.2  # of a row's usual squared distance to a unit


cdef const char* gather_rows(
    const SearchPass* search, size start, size count, char* scratch, size* stride
) noexcept nogil:
    """Rows that are evenly spaced, dense and in the units' dtype."""
    cdef const Table* table = search.table
    cdef const fnn_ops* ops = search.view.ops
    cdef char* gathered = at(ops, scratch, match_scratch(search.view))
    cdef const char* row
    cdef size i, n = table.n_features
    if table.order == NULL and readable_in_place(ops, table):
        stride[0] = table.row_bytes // ops.itemsize
        return dense_row(table, start)
    for i in range(count):
        row = row_in(ops, table, row_at(table, start + i), at(ops, gathered, i * n))
        if row != at(ops, gathered, i * n):
            memcpy(at(ops, gathered, i * n), row, n * ops.itemsize)
    stride[0] = n
    return gathered


cdef inline double row_work(const CodebookView* view) noexcept nogil:
    """In multiply-adds. Loading a row costs about 30 units, and ranking a unit 4 features."""
    return (view.n_units + 30.0) * (view.n_features + 4) * (1 if view.plain else 2)


cdef cnp.ndarray prepare_pass(
    SearchPass* search, Codebook codebook, Rows rows, Team team, bint allow_nan
):
    """Returns the working space, for the caller to hold."""
    cdef const CodebookView* view = &codebook.view
    codebook.check(rows)
    search.view, search.table, search.allow_nan, search.valid = view, &rows.table, allow_nan, True
    search.start, search.stop = 0, rows.table.n
    search.step = view.singles.panel * <size> (1 + TASK_WORK / (view.singles.panel * row_work(view)))
    search.scratch_size = round_up(max(
        match_scratch(view) + batch_rows(view) * view.n_features,
        TILE_ROWS * (view.width + view.ops.lanes) + tile_scratch(view),
    ), CACHE_LINE // sizeof(float))
    cdef cnp.npy_intp count = team.members * search.scratch_size + CACHE_LINE
    cdef cnp.ndarray scratch = cnp.PyArray_EMPTY(1, &count, typenum_of(view.ops), False)
    search.scratch = <char*> round_up(<size> cnp.PyArray_DATA(scratch), CACHE_LINE)
    return scratch


cdef bint rows_lie_far(const SearchPass* search) noexcept nogil:
    """Whether most of a few rows are not much nearer to their winners than to other units."""
    cdef const CodebookView* view = search.view
    cdef size i, j, stride, winner, far = 0
    cdef double usual
    cdef const char* x
    for i in range(PROBES):
        x = gather_rows(search, i * search.table.n // PROBES, 1, search.scratch, &stride)
        if match_rows(view, 1, x, stride, True, search.scratch, Matches(&winner, NULL, NULL)):
            usual = 0
            for j in range(PROBES):
                usual += exact_distance(view, x, j * view.n_units // PROBES) / PROBES
            far += winner >= 0 and exact_distance(view, x, winner) > FAR_SHARE * usual
    return 2 * far > PROBES


cdef int prepare_shortcuts(const SearchPass* search, Codebook codebook, bint training) except -1:
    """The screen and the boxes, once there are rows enough to repay them.

    Boxes seldom help rows that lie far from the units, except on the smooth maps of early epochs.
    """
    cdef size before = codebook.rows_searched, n = search.table.n
    if n < (ROWS_TO_SCREEN_FOR_SUMS if training else ROWS_TO_SCREEN):
        return 0
    if reads_sparsely(search.view, search.table):
        return 0
    codebook.rows_searched += n
    if suits_boxes(search.view) and (
        before + n >= FAR_ROWS_FOR_BOXES
        or (before < ROWS_FOR_BOXES <= before + n and (training or not rows_lie_far(search)))
    ):
        return prepare_boxes(codebook)
    return codebook.prepare_screen()


cdef int run_pass(SearchPass* search, Team team, fnn_task task) except -1:
    team.run_sliced(
        task, search, ceil_div(search.stop - search.start, search.step),
        search.step * row_work(search.view)
    )
    if not search.valid:
        raise FloatingPointError("A row has NaN or infinity.")
    return 0


cdef void nearest_task(void* context, size task, int member) noexcept nogil:
    cdef SearchPass* search = <SearchPass*> context
    cdef char* scratch = at(search.view.ops, search.scratch, member * search.scratch_size)
    cdef size count, stride, start = task * search.step, stop = min(start + search.step, search.stop)
    cdef const char* x
    cdef Matches out
    while start < stop:
        count, out = min(batch_rows(search.view), stop - start), matches_from(search.matches, start)
        if reads_sparsely(search.view, search.table):
            match_sparse_rows(search.view, search.table, start, count, scratch, out)
        else:
            x = gather_rows(search, start, count, scratch, &stride)
            if not match_rows(search.view, count, x, stride, search.allow_nan, scratch, out):
                search.valid = False
        start += count


def nearest(Codebook codebook not None, Rows rows not None, Team team not None, bint allow_nan=False,
            bint runners_up=False, bint distances=False):
    """Each row's winner, its runner-up and its distance; None for those not asked for."""
    cdef SearchPass search
    cdef cnp.npy_intp n = rows.table.n
    _scratch = prepare_pass(&search, codebook, rows, team, allow_nan)
    prepare_shortcuts(&search, codebook, False)
    if search.view.boxes != NULL:  # whole batches, if that leaves one for each thread
        search.step = max(search.step, min(batch_rows(search.view), ceil_div(n, team.members)))
    first, second, lengths = cnp.PyArray_EMPTY(1, &n, cnp.NPY_INTP, False), None, None
    search.matches = Matches(<size*> cnp.PyArray_DATA(first), NULL, NULL)
    if runners_up:
        second = np.empty(n, np.intp)
        search.matches.runners_up = <size*> cnp.PyArray_DATA(second)
    if distances:
        lengths = np.empty(n)
        search.matches.distances = <double*> cnp.PyArray_DATA(lengths)
    run_pass(&search, team, nearest_task)
    return first, second, lengths


cdef void add_sparse_rows(
    const Table* table, const real* values, size start, size count, const size* winners,
    double* sums,
) noexcept nogil:
    """As `add_to_units`, for sparse rows and an origin of zero."""
    cdef size i, row, entry
    cdef double weight
    cdef double* own
    for i in range(count):
        row, own = row_at(table, start + i), sums + winners[i] * (table.n_features + 1)
        weight = weight_of(table, row)
        for entry in range(table.indptr[row], table.indptr[row + 1]):
            own[table.indices[entry]] += weight * values[entry]
        own[table.n_features] += weight


cdef void sums_task(void* context, size block, int member) noexcept nogil:
    cdef SearchPass* search = <SearchPass*> context
    cdef const CodebookView* view = search.view
    cdef char* scratch = at(view.ops, search.scratch, member * search.scratch_size)
    cdef size i, count, stride, start = search.start + block * search.step
    cdef size stop = min(start + search.step, search.stop)
    cdef size[MAX_BATCH] winners
    cdef double[MAX_BATCH] weights
    cdef Matches out = Matches(&winners[0], NULL, NULL)
    cdef const char* x
    cdef double* sums = <double*> search.out + block * view.n_units * search.columns
    while start < stop:
        count = min(batch_rows(view), stop - start)
        if reads_sparsely(view, search.table) and not search.allow_nan:
            match_sparse_rows(search.view, search.table, start, count, scratch, out)
            if view.ops.itemsize == 4:
                add_sparse_rows(search.table, <float*> search.table.values, start, count, winners, sums)
            else:
                add_sparse_rows(search.table, <double*> search.table.values, start, count, winners, sums)
            start += count
            continue
        x = gather_rows(search, start, count, scratch, &stride)
        if not match_rows(view, count, x, stride, search.allow_nan, scratch, out):
            search.valid = False
            return
        if search.table.weights != NULL:
            for i in range(count):
                weights[i] = weight_of(search.table, row_at(search.table, start + i))
        view.ops.add_to_units(
            count, view.n_features, x, stride, winners,
            NULL if search.table.weights == NULL else &weights[0], view.origin, search.allow_nan, sums
        )
        start += count


cdef int sum_blocks(SearchPass* search, Team team, size first, size count, size n_blocks) except -1:
    """Fill the tables of `count` blocks. Each round of the rows gives a run to every block."""
    cdef size start = 0, n = search.table.n, panel = search.view.singles.panel
    cdef double round_work = ROUND_SLICES * <double> SLICE_WORK
    cdef size most_panels = max(1, <size> (round_work / (n_blocks * panel * row_work(search.view))))
    while start < n:
        search.step = panel * min(most_panels, ceil_div(n - start, n_blocks * panel))
        search.start = min(n, start + first * search.step)
        search.stop = min(n, search.start + count * search.step)
        run_pass(search, team, sums_task)
        start += n_blocks * search.step
    return 0


def winner_sums(Codebook codebook not None, Rows rows not None, Team team not None, bint missing):
    """Per unit, the weighted sum of its rows' offsets from `codebook.origin`, then their weight.

    With `missing`, rows may have NaN and there is a weight per feature.
    """
    cdef SearchPass search
    cdef const CodebookView* view = &codebook.view
    cdef size n = rows.table.n
    _scratch = prepare_pass(&search, codebook, rows, team, missing)
    prepare_shortcuts(&search, codebook, True)
    search.columns = 2 * view.n_features if missing else view.n_features + 1
    cdef size n_blocks = min(
        MAX_BLOCKS, n // BLOCK_ROWS, max(2, PARTIALS_BYTES // (8 * view.n_units * search.columns))
    )
    n_blocks = max(1, n_blocks - n_blocks % 2) if n < ROWS_FOR_TWO_BLOCKS or n_blocks > 1 else 2
    cdef size first, at_once = max(team.members, WAVE_BYTES // (8 * view.n_units * search.columns))
    cdef size count = min(at_once, n_blocks)
    partials, total = np.zeros((count, view.n_units, search.columns)), None
    search.out = cnp.PyArray_BYTES(partials)
    for first in range(0, n_blocks, at_once):
        count = min(at_once, n_blocks - first)
        if first:
            partials[:count] = 0
        sum_blocks(&search, team, first, count, n_blocks)
        for partial in partials[:count]:
            total = partial.copy() if total is None else np.add(total, partial, out=total)
    if reads_sparsely(view, search.table) and not missing:
        # Sparse rows were summed from zero, not from the origin.
        moved = np.flatnonzero(codebook.origin)
        total[:, moved] -= total[:, view.n_features:] * codebook.origin[moved]
    return total
