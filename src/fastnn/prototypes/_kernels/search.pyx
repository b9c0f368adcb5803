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
from .tiles cimport TILE_ROWS, reads_sparsely, sparse_distances, tile_room

cnp.import_array()

cdef enum:
    TASK_WORK = 2_000_000
    MAX_BLOCKS = 32
    PARTIALS_BYTES = 1 << 25


cdef void measure(const Book* book, const char* raw, const Query* query, char* out) noexcept nogil:
    """A cosine divides by lengths, so it is taken in double if their squares are out of range."""
    cdef size unit
    cdef double square = query.row.inverse_length * query.row.inverse_length, low = least_sum(book)
    if book.metric == FNN_COSINE and not (book.shortest > low and low < square < 1 / low):
        for unit in range(book.n_units):
            put(book.ops, out, unit, exact_distance(book, raw, unit))
    else:
        book.ops.match(&query.row, NULL, book.width, book.panels, out)


cdef size take_nearest(
    const Book* book, const char* raw, char* distances, size roundings, size taken
) noexcept nogil:
    """The nearest unit other than `taken`. Its entry in `distances` becomes infinite.

    Without the `raw` row, a near tie gives -1.
    """
    cdef const fnn_ops* ops = book.ops
    cdef size unit, best = ops.smallest(book.n_units, distances)
    cdef double error = roundings * (FLT_EPSILON if ops.itemsize == 4 else DBL_EPSILON)
    cdef double exact, least = get(ops, distances, best), limit = least * (1 + error)
    if book.metric == FNN_COSINE:
        limit += 2 * error
    limit += least_sum(book)
    put(ops, distances, best, INFINITY)
    if get(ops, distances, ops.smallest(book.n_units, distances)) > limit:
        return best
    put(ops, distances, best, least)
    best = -1
    for unit in range(0 if raw == NULL else book.n_units):
        if unit != taken and not get(ops, distances, unit) > limit:
            exact = exact_distance(book, raw, unit)
            if best < 0 or exact < least:
                best, least = unit, exact
    if best >= 0:
        put(ops, distances, best, INFINITY)
    return best


cdef size search_room(const Book* book) noexcept nogil:
    """The elements of working space that `match_rows` needs."""
    return round_up(book.width + book.ops.lanes + (QUERY_ROWS + book.ops.panel) * book.n_features, 16)


cdef bint match_rows(
    const Book* book, size count, const char* x, size stride, bint allow_nan, char* room, Matches out
) noexcept nogil:
    """Match at most a float32 panel of rows. Returns False if one has values that are not allowed."""
    cdef const fnn_ops* ops = book.ops
    cdef fnn_verdict[MAX_PANEL] verdicts
    cdef fnn_verdict verdict
    cdef bint pairs = out.runners_up != NULL
    cdef bint screened = book.screen.groups != NULL and 3 * count >= ops.panel
    cdef size i, winner, runner_up
    cdef double first, second
    cdef const char* raw
    cdef RowState state
    cdef Query query
    query.room = at(ops, room, book.width + ops.lanes)
    if screened:
        i = book.n_features
        ops.screen_rows(count, i, x, stride, book.centre, at(ops, book.centre, i), <float*> room)
        book.singles.screen(&book.screen, pairs, count, <float*> room, verdicts)

    for i in range(count):
        verdict = verdicts[i] if screened else fnn_verdict(0, 0, False, False)
        raw, query.present = at(ops, x, i * stride), 1
        winner, runner_up = verdict.winner, verdict.runner_up
        if verdict.alone and (verdict.paired or not pairs):
            pass
        elif verdict.paired and book.metric != FNN_COSINE:  # a row may have no direction
            first, second = exact_distance(book, raw, winner), exact_distance(book, raw, runner_up)
            if second < first or (second == first and runner_up < winner):
                winner, runner_up = runner_up, winner
        else:
            state = load_query(book, raw, False, &query)
            if (state != USABLE and state != BLANK) or (query.gate != book.ones and not allow_nan):
                return False
            winner = runner_up = -1
            if state == USABLE:
                measure(book, raw, &query, room)
                winner = take_nearest(book, raw, room, book.n_features + 8, -1)
                if pairs:
                    runner_up = take_nearest(book, raw, room, book.n_features + 8, winner)
        out.winners[i] = winner
        if pairs:
            out.runners_up[i] = runner_up
        if out.distances != NULL:
            out.distances[i] = NAN if winner < 0 else in_user_units(
                book, exact_distance(book, raw, winner), query.present
            )
    return True


cdef const char* panel_of(
    const Search* job, size start, size count, char* room, size* stride
) noexcept nogil:
    """Rows that are evenly spaced, dense and in the units' dtype."""
    cdef const Table* table = job.table
    cdef const fnn_ops* ops = job.book.ops
    cdef char* staged = at(ops, room, search_room(job.book))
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
    const Search* job, size start, size count, char* room, Matches out
) noexcept nogil:
    """As `match_rows`, from the stored features alone."""
    cdef const Book* book = job.book
    cdef char* spare = at(book.ops, room, book.width)
    cdef const char* raw
    cdef size i, row, roundings
    for i in range(count):
        row = row_at(job.table, start + i)
        roundings = sparse_distances(book, job.table, row, spare, room)
        out.winners[i] = take_nearest(book, NULL, room, roundings, -1)
        if out.winners[i] >= 0 and out.runners_up == NULL and out.distances == NULL:
            continue
        raw = row_in(book.ops, job.table, row, spare)
        if out.winners[i] < 0:
            out.winners[i] = take_nearest(book, raw, room, roundings, -1)
        if out.runners_up != NULL:
            out.runners_up[i] = take_nearest(book, raw, room, roundings, out.winners[i])
        if out.distances != NULL:
            out.distances[i] = in_user_units(book, exact_distance(book, raw, out.winners[i]), 1)


cdef inline double row_work(const Book* book) noexcept nogil:
    return (book.n_units + 30.0) * (book.n_features + 4) * (1 if book.plain else 2)


cdef cnp.ndarray set_up(Search* job, Codebook codebook, Rows rows, Team team, bint allow_nan):
    """Returns the working space, for the caller to hold."""
    cdef const Book* book = &codebook.book
    codebook.check(rows)
    job.book, job.table, job.allow_nan, job.valid = book, &rows.table, allow_nan, True
    job.start, job.stop = 0, rows.table.n
    job.step = book.singles.panel * <size> (1 + TASK_WORK / (book.singles.panel * row_work(book)))
    job.room_size = round_up(max(
        search_room(book) + book.singles.panel * book.n_features,
        TILE_ROWS * (book.width + book.ops.lanes) + tile_room(book),
    ), 16)
    cdef cnp.npy_intp count = team.members * job.room_size + CACHE_LINE
    cdef cnp.ndarray room = cnp.PyArray_EMPTY(1, &count, typenum_of(book.ops), False)
    job.rooms = <char*> round_up(<size> cnp.PyArray_DATA(room), CACHE_LINE)
    return room


cdef int run(Search* job, Team team, void (*task)(void*, size, int) noexcept nogil) except -1:
    team.run_sliced(
        task, job, ceil_div(job.stop - job.start, job.step), job.step * row_work(job.book)
    )
    if not job.valid:
        raise FloatingPointError("A row has NaN or infinity.")
    return 0


cdef void nearest_task(void* context, size task, int member) noexcept nogil:
    cdef Search* job = <Search*> context
    cdef char* room = at(job.book.ops, job.rooms, member * job.room_size)
    cdef size count, stride, start = task * job.step, stop = min(start + job.step, job.stop)
    cdef const char* x
    cdef Matches out = job.matches
    while start < stop:
        count = min(job.book.singles.panel, stop - start)
        out.winners = job.matches.winners + start
        if out.runners_up != NULL:
            out.runners_up = job.matches.runners_up + start
        if out.distances != NULL:
            out.distances = job.matches.distances + start
        if reads_sparsely(job.book, job.table):
            match_sparse(job, start, count, room, out)
        else:
            x = panel_of(job, start, count, room, &stride)
            if not match_rows(job.book, count, x, stride, job.allow_nan, room, out):
                job.valid = False
        start += count


def nearest(Codebook codebook not None, Rows rows not None, Team team not None, bint allow_nan=False,
            bint runners_up=False, bint distances=False):
    """Each row's winner, its runner-up and its distance; None for those not asked for."""
    cdef Search job
    cdef cnp.npy_intp n = rows.table.n
    _room = set_up(&job, codebook, rows, team, allow_nan)
    if n >= 4 * MAX_PANEL and not reads_sparsely(job.book, job.table):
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
    cdef Search* job = <Search*> context
    cdef const Book* book = job.book
    cdef char* room = at(book.ops, job.rooms, member * job.room_size)
    cdef size i, count, stride, start = job.start + block * job.step
    cdef size stop = min(start + job.step, job.stop)
    cdef size[MAX_PANEL] winners
    cdef double[MAX_PANEL] weights
    cdef Matches out = Matches(&winners[0], NULL, NULL)
    cdef const char* x
    cdef double* sums = <double*> job.out + block * book.n_units * job.columns
    while start < stop:
        count = min(book.singles.panel, stop - start)
        if reads_sparsely(book, job.table) and not job.allow_nan:
            match_sparse(job, start, count, room, out)
            add_stored(job.table, start, count, winners, sums)
            start += count
            continue
        x = panel_of(job, start, count, room, &stride)
        if not match_rows(book, count, x, stride, job.allow_nan, room, out):
            job.valid = False
            return
        if job.table.weights != NULL:
            for i in range(count):
                weights[i] = weight_of(job.table, row_at(job.table, start + i))
        book.ops.add_to_units(
            count, book.n_features, x, stride, winners,
            NULL if job.table.weights == NULL else &weights[0], book.origin, job.allow_nan, sums
        )
        start += count


def winner_sums(Codebook codebook not None, Rows rows not None, Team team not None, bint missing):
    """Per unit, the weighted sum of its rows' offsets from `codebook.origin`, then their weight.

    With `missing`, rows may have NaN and there is a weight per feature.
    """
    cdef Search job
    cdef const Book* book = &codebook.book
    cdef size n = rows.table.n, panel = book.singles.panel
    _room = set_up(&job, codebook, rows, team, missing)
    if n >= MAX_PANEL and not reads_sparsely(book, job.table):
        codebook.prepare_screen()
    job.columns = 2 * book.n_features if missing else book.n_features + 1
    cdef size n_blocks = min(
        MAX_BLOCKS, n // 1024, max(2, PARTIALS_BYTES // (8 * book.n_units * job.columns))
    )
    n_blocks = max(1, n_blocks - n_blocks % 2) if n < 256 or n_blocks > 1 else 2
    partials = np.zeros((n_blocks, book.n_units, job.columns))
    job.out = cnp.PyArray_BYTES(partials)
    cdef size longest = max(1, <size> (8.0 * SLICE_WORK / (n_blocks * panel * row_work(book))))
    while job.start < n:
        job.step = panel * min(longest, ceil_div(n - job.start, n_blocks * panel))
        job.stop = min(n, job.start + n_blocks * job.step)
        run(&job, team, sums_task)
        job.start = job.stop
    for block in range(1, n_blocks):
        partials[0] += partials[block]
    if reads_sparsely(book, job.table) and not missing:
        moved = np.flatnonzero(codebook.origin)
        partials[0][:, moved] -= partials[0][:, book.n_features:] * codebook.origin[moved]
    return partials[0]
