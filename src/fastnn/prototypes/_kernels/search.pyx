"""The best-match search, which finds the true nearest unit, the first on a tie.

A fast product screens a panel of rows and proves most of its answers. The other rows are matched
by their differences, and what is still within rounding of a tie is settled in double.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, NAN
from libc.string cimport memcpy

import numpy as np

from ..._core._kernels.rows cimport (
    Rows,
    Table,
    dense_row,
    readable_in_place,
    row_at,
    row_in,
    weight_of,
)
from ..._core._kernels.simd cimport (
    CACHE_LINE,
    FNN_COSINE,
    MAX_PANEL,
    at,
    ceil_div,
    fnn_ops,
    fnn_verdict,
    get,
    put,
    round_up,
    typenum_of,
)
from ..._core._kernels.team cimport SLICE_WORK, Team
from .codebook cimport (
    BLANK,
    QUERY_ROWS,
    USABLE,
    Codebook,
    Query,
    RowState,
    exact_distance,
    load_query,
)
from .tiles cimport TILE_ROWS, reads_sparsely, sparse_distances, tile_scratch

cnp.import_array()

cdef enum:
    TASK_WORK = 2_000_000
    MAX_BLOCKS = 32
    PARTIALS_BYTES = 1 << 25


cdef void measure(
    const CodebookView* view, const char* raw, const Query* query, char* out
) noexcept nogil:
    """A cosine divides by lengths, so it is taken in double if their squares are out of range."""
    cdef size unit
    cdef double square = query.row.inverse_length * query.row.inverse_length, low = least_sum(view)
    if view.metric == FNN_COSINE and not (view.shortest > low and low < square < 1 / low):
        for unit in range(view.n_units):
            put(view.ops, out, unit, exact_distance(view, raw, unit))
    else:
        view.ops.match(&query.row, NULL, view.width, view.panels, out)


cdef size take_nearest(
    const CodebookView* view, const char* raw, char* distances, size roundings, size taken
) noexcept nogil:
    """The nearest unit other than `taken`. Its entry in `distances` becomes infinite.

    Without the `raw` row, a near tie gives -1.
    """
    cdef const fnn_ops* ops = view.ops
    cdef size unit, best = ops.smallest(view.n_units, distances)
    cdef double error = roundings * (FLT_EPSILON if ops.itemsize == 4 else DBL_EPSILON)
    cdef double exact, least = get(ops, distances, best), limit = least * (1 + error)
    if view.metric == FNN_COSINE:
        limit += 2 * error
    limit += least_sum(view)
    put(ops, distances, best, INFINITY)
    if get(ops, distances, ops.smallest(view.n_units, distances)) > limit:
        return best
    put(ops, distances, best, least)
    best = -1
    for unit in range(0 if raw == NULL else view.n_units):
        if unit != taken and not get(ops, distances, unit) > limit:
            exact = exact_distance(view, raw, unit)
            if best < 0 or exact < least:
                best, least = unit, exact
    if best >= 0:
        put(ops, distances, best, INFINITY)
    return best


cdef size search_scratch(const CodebookView* view) noexcept nogil:
    """The elements of working space that `match_rows` needs."""
    return round_up(view.width + view.ops.lanes + (QUERY_ROWS + view.ops.panel) * view.n_features, 16)


cdef bint match_rows(
    const CodebookView* view, size count, const char* x, size stride, bint allow_nan, char* scratch,
    Matches out,
) noexcept nogil:
    """Match at most a float32 panel of rows. Returns False if one has values that are not allowed."""
    cdef const fnn_ops* ops = view.ops
    cdef fnn_verdict[MAX_PANEL] verdicts
    cdef fnn_verdict verdict
    cdef bint pairs = out.runners_up != NULL
    cdef bint screened = view.screen.groups != NULL and 3 * count >= ops.panel
    cdef size i, winner, runner_up
    cdef double first, second
    cdef const char* raw
    cdef RowState state
    cdef Query query
    query.scratch = at(ops, scratch, view.width + ops.lanes)
    if screened:
        i = view.n_features
        ops.screen_rows(count, i, x, stride, view.centre, at(ops, view.centre, i), <float*> scratch)
        view.singles.screen(&view.screen, pairs, count, <float*> scratch, verdicts)

    for i in range(count):
        verdict = verdicts[i] if screened else fnn_verdict(0, 0, False, False)
        raw, query.present = at(ops, x, i * stride), 1
        winner, runner_up = verdict.winner, verdict.runner_up
        if verdict.alone and (verdict.paired or not pairs):
            pass
        elif verdict.paired and view.metric != FNN_COSINE:  # a row may have no direction
            first, second = exact_distance(view, raw, winner), exact_distance(view, raw, runner_up)
            if second < first or (second == first and runner_up < winner):
                winner, runner_up = runner_up, winner
        else:
            state = load_query(view, raw, False, &query)
            if (state != USABLE and state != BLANK) or (query.gate != view.ones and not allow_nan):
                return False
            winner = runner_up = -1
            if state == USABLE:
                measure(view, raw, &query, scratch)
                winner = take_nearest(view, raw, scratch, view.n_features + 8, -1)
                if pairs:
                    runner_up = take_nearest(view, raw, scratch, view.n_features + 8, winner)
        out.winners[i] = winner
        if pairs:
            out.runners_up[i] = runner_up
        if out.distances != NULL:
            out.distances[i] = NAN if winner < 0 else in_user_units(
                view, exact_distance(view, raw, winner), query.present
            )
    return True


cdef const char* panel_of(
    const BestMatchSearch* job, size start, size count, char* scratch, size* stride
) noexcept nogil:
    """Rows that are evenly spaced, dense and in the units' dtype."""
    cdef const Table* table = job.table
    cdef const fnn_ops* ops = job.view.ops
    cdef char* staged = at(ops, scratch, search_scratch(job.view))
    cdef const char* row
    cdef size i, n = table.n_features
    if table.order == NULL and readable_in_place(ops, table):
        stride[0] = table.row_bytes // ops.itemsize
        return dense_row(table, start)
    for i in range(count):
        row = row_in(ops, table, row_at(table, start + i), at(ops, staged, i * n))
        if row != at(ops, staged, i * n):
            memcpy(at(ops, staged, i * n), row, n * ops.itemsize)
    stride[0] = n
    return staged


cdef void match_sparse(
    const BestMatchSearch* job, size start, size count, char* scratch, Matches out
) noexcept nogil:
    """As `match_rows`, from the stored features alone."""
    cdef const CodebookView* view = job.view
    cdef char* spare = at(view.ops, scratch, view.width)
    cdef const char* raw
    cdef size i, row, roundings
    for i in range(count):
        row = row_at(job.table, start + i)
        roundings = sparse_distances(view, job.table, row, spare, scratch)
        out.winners[i] = take_nearest(view, NULL, scratch, roundings, -1)
        if out.winners[i] >= 0 and out.runners_up == NULL and out.distances == NULL:
            continue
        raw = row_in(view.ops, job.table, row, spare)
        if out.winners[i] < 0:
            out.winners[i] = take_nearest(view, raw, scratch, roundings, -1)
        if out.runners_up != NULL:
            out.runners_up[i] = take_nearest(view, raw, scratch, roundings, out.winners[i])
        if out.distances != NULL:
            out.distances[i] = in_user_units(view, exact_distance(view, raw, out.winners[i]), 1)


cdef inline double row_work(const CodebookView* view) noexcept nogil:
    return (view.n_units + 30.0) * (view.n_features + 4) * (1 if view.plain else 2)


cdef cnp.ndarray set_up(BestMatchSearch* job, Codebook codebook, Rows rows, Team team, bint allow_nan):
    """Returns the working space, for the caller to hold."""
    cdef const CodebookView* view = &codebook.view
    codebook.check(rows)
    job.view, job.table, job.allow_nan, job.valid = view, &rows.table, allow_nan, True
    job.start, job.stop = 0, rows.table.n
    job.step = view.singles.panel * <size> (1 + TASK_WORK / (view.singles.panel * row_work(view)))
    job.scratch_size = round_up(max(
        search_scratch(view) + view.singles.panel * view.n_features,
        TILE_ROWS * (view.width + view.ops.lanes) + tile_scratch(view),
    ), 16)
    cdef cnp.npy_intp count = team.members * job.scratch_size + CACHE_LINE
    cdef cnp.ndarray scratch = cnp.PyArray_EMPTY(1, &count, typenum_of(view.ops), False)
    job.scratches = <char*> round_up(<size> cnp.PyArray_DATA(scratch), CACHE_LINE)
    return scratch


cdef int run(BestMatchSearch* job, Team team, void (*task)(void*, size, int) noexcept nogil) except -1:
    team.run_sliced(
        task, job, ceil_div(job.stop - job.start, job.step), job.step * row_work(job.view)
    )
    if not job.valid:
        raise FloatingPointError("A row has NaN or infinity.")
    return 0


cdef void nearest_task(void* context, size task, int member) noexcept nogil:
    cdef BestMatchSearch* job = <BestMatchSearch*> context
    cdef char* scratch = at(job.view.ops, job.scratches, member * job.scratch_size)
    cdef size count, stride, start = task * job.step, stop = min(start + job.step, job.stop)
    cdef const char* x
    cdef Matches out = job.matches
    while start < stop:
        count = min(job.view.singles.panel, stop - start)
        out.winners = job.matches.winners + start
        if out.runners_up != NULL:
            out.runners_up = job.matches.runners_up + start
        if out.distances != NULL:
            out.distances = job.matches.distances + start
        if reads_sparsely(job.view, job.table):
            match_sparse(job, start, count, scratch, out)
        else:
            x = panel_of(job, start, count, scratch, &stride)
            if not match_rows(job.view, count, x, stride, job.allow_nan, scratch, out):
                job.valid = False
        start += count


def nearest(Codebook codebook not None, Rows rows not None, Team team not None, bint allow_nan=False,
            bint runners_up=False, bint distances=False):
    """Each row's winner, its runner-up and its distance; None for those not asked for."""
    cdef BestMatchSearch job
    cdef cnp.npy_intp n = rows.table.n
    _scratch = set_up(&job, codebook, rows, team, allow_nan)
    if n >= 4 * MAX_PANEL and not reads_sparsely(job.view, job.table):
        codebook.prepare_screen()
    first, second, lengths = cnp.PyArray_EMPTY(1, &n, cnp.NPY_INTP, False), None, None
    job.matches = Matches(<size*> cnp.PyArray_DATA(first), NULL, NULL)
    if runners_up:
        second = np.empty(n, np.intp)
        job.matches.runners_up = <size*> cnp.PyArray_DATA(second)
    if distances:
        lengths = np.empty(n)
        job.matches.distances = <double*> cnp.PyArray_DATA(lengths)
    run(&job, team, nearest_task)
    return first, second, lengths


cdef void add_stored(
    const Table* table, size start, size count, const size* winners, double* sums
) noexcept nogil:
    """As `add_to_units`, for sparse rows and an origin of zero."""
    cdef size i, row, entry
    cdef double weight
    cdef double* own
    for i in range(count):
        row, own = row_at(table, start + i), sums + winners[i] * (table.n_features + 1)
        weight = weight_of(table, row)
        for entry in range(table.indptr[row], table.indptr[row + 1]):
            own[table.indices[entry]] += weight * get(table.ops, table.values, entry)
        own[table.n_features] += weight


cdef void sums_task(void* context, size block, int member) noexcept nogil:
    cdef BestMatchSearch* job = <BestMatchSearch*> context
    cdef const CodebookView* view = job.view
    cdef char* scratch = at(view.ops, job.scratches, member * job.scratch_size)
    cdef size i, count, stride, start = job.start + block * job.step
    cdef size stop = min(start + job.step, job.stop)
    cdef size[MAX_PANEL] winners
    cdef double[MAX_PANEL] weights
    cdef Matches out = Matches(&winners[0], NULL, NULL)
    cdef const char* x
    cdef double* sums = <double*> job.out + block * view.n_units * job.columns
    while start < stop:
        count = min(view.singles.panel, stop - start)
        if reads_sparsely(view, job.table) and not job.allow_nan:
            match_sparse(job, start, count, scratch, out)
            add_stored(job.table, start, count, winners, sums)
            start += count
            continue
        x = panel_of(job, start, count, scratch, &stride)
        if not match_rows(view, count, x, stride, job.allow_nan, scratch, out):
            job.valid = False
            return
        if job.table.weights != NULL:
            for i in range(count):
                weights[i] = weight_of(job.table, row_at(job.table, start + i))
        view.ops.add_to_units(
            count, view.n_features, x, stride, winners,
            NULL if job.table.weights == NULL else &weights[0], view.origin, job.allow_nan, sums
        )
        start += count


def winner_sums(Codebook codebook not None, Rows rows not None, Team team not None, bint missing):
    """Per unit, the weighted sum of its rows' offsets from `codebook.origin`, then their weight.

    With `missing`, rows may have NaN and there is a weight per feature.
    """
    cdef BestMatchSearch job
    cdef const CodebookView* view = &codebook.view
    cdef size n = rows.table.n, panel = view.singles.panel
    _scratch = set_up(&job, codebook, rows, team, missing)
    if n >= MAX_PANEL and not reads_sparsely(view, job.table):
        codebook.prepare_screen()
    job.columns = 2 * view.n_features if missing else view.n_features + 1
    cdef size n_blocks = min(
        MAX_BLOCKS, n // 1024, max(2, PARTIALS_BYTES // (8 * view.n_units * job.columns))
    )
    n_blocks = max(1, n_blocks - n_blocks % 2) if n < 256 or n_blocks > 1 else 2
    partials = np.zeros((n_blocks, view.n_units, job.columns))
    job.out = cnp.PyArray_BYTES(partials)
    cdef size longest = max(1, <size> (8.0 * SLICE_WORK / (n_blocks * panel * row_work(view))))
    while job.start < n:
        job.step = panel * min(longest, ceil_div(n - job.start, n_blocks * panel))
        job.stop = min(n, job.start + n_blocks * job.step)
        run(&job, team, sums_task)
        job.start = job.stop
    for block in range(1, n_blocks):
        partials[0] += partials[block]
    if reads_sparsely(view, job.table) and not missing:
        moved = np.flatnonzero(codebook.origin)
        partials[0][:, moved] -= partials[0][:, view.n_features:] * codebook.origin[moved]
    return partials[0]
