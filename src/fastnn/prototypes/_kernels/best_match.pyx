"""The best match of a few rows: the true nearest unit, and the first on a tie.

A row goes through up to three stages, each slower and surer than the last.

1. The screen (screen_isa.pyx) scores a panel of rows by a float32 product, and proves most winners.
   On a large codebook the search by boxes (boxes.pyx) takes its place, as long as that is faster.
2. A row that it leaves unproved is measured against every unit by differences, in its own dtype.
   The error is then relative to the distance. Rows with NaN, and the Manhattan metric, start here.
3. The units that are still within rounding of the nearest are measured in double.

Sparse rows are measured from their stored features (tiles.pyx), and go on to the third stage.

    x          (count, n_features), `stride` apart    the raw rows
    scratch    (match_scratch,)                       the screen's panel of rows, and later one
                                                      row's distances and its Query; then the boxes'
"""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, NAN

from ..._core._kernels.rows cimport row_at, row_in
from ..._core._kernels.simd cimport CACHE_LINE, FNN_COSINE, MAX_PANEL, real, round_up
from .boxes cimport box_scratch, search_boxes
from .codebook cimport QUERY_ROWS, USABLE, RowState, exact_distance, is_refused, load_query
from .screen cimport Verdict
from .tiles cimport sparse_distances

cdef enum:
    SCREEN_SPEEDUP = 3  # the screen costs a whole panel, so it needs one that is a third full
    OTHER_ROUNDINGS = 8  # of a distance, besides one for each feature


cdef void exact_distances(const CodebookView* view, const char* raw, real* out) noexcept nogil:
    cdef size unit
    for unit in range(view.n_units):
        out[unit] = <real> exact_distance(view, raw, unit)


cdef void query_distances(
    const CodebookView* view, const char* raw, const Query* query, char* out
) noexcept nogil:
    """To every unit. A cosine is taken in double if the squares of its lengths are out of range."""
    cdef double square = query.row.inverse_length * query.row.inverse_length
    cdef double low = underflow_limit(view)
    if view.metric != FNN_COSINE or (view.shortest > low and low < square < 1 / low):
        view.ops.match(&query.row, NULL, view.width, view.panels, out)
    elif view.ops.itemsize == 4:
        exact_distances(view, raw, <float*> out)
    else:
        exact_distances(view, raw, <double*> out)


cdef size take_nearest(
    const CodebookView* view, const char* raw, real* distances, size roundings, size taken
) noexcept nogil:
    """The third stage: the nearest unit other than `taken`. Its distance becomes infinite.

    Each distance may be wrong by that many `roundings`. Without the `raw` row, a near tie gives -1.
    """
    cdef size unit, best = view.ops.smallest(view.n_units, distances)
    cdef double error = roundings * (FLT_EPSILON if real is float else DBL_EPSILON)
    cdef double exact, least = distances[best], limit = least * (1 + error)
    if view.metric == FNN_COSINE:  # 1 - cos cancels, so its error is absolute
        limit += 2 * error
    limit += underflow_limit(view)
    distances[best] = INFINITY
    if distances[view.ops.smallest(view.n_units, distances)] > limit:
        return best
    distances[best] = <real> least
    if raw == NULL:
        return -1
    best = -1
    for unit in range(view.n_units):
        if unit != taken and not distances[unit] > limit:
            exact = exact_distance(view, raw, unit)
            if best < 0 or exact < least:
                best, least = unit, exact
    if best >= 0:
        distances[best] = INFINITY
    return best


cdef inline size panel_scratch(const CodebookView* view) noexcept nogil:
    cdef size rows = (QUERY_ROWS + view.ops.panel) * view.n_features
    return round_up(view.width + view.ops.lanes + rows, CACHE_LINE // sizeof(float))


cdef size match_scratch(const CodebookView* view) noexcept nogil:
    """The elements of working space that `match_rows` needs, in whole cache lines."""
    return panel_scratch(view) + round_up(box_scratch(view), CACHE_LINE // sizeof(float))


cdef inline bint fills_panel(const CodebookView* view, size count) noexcept nogil:
    return SCREEN_SPEEDUP * count >= view.ops.panel


cdef bint match_panel(
    const CodebookView* view, size count, const real* x, size stride, bint allow_nan, real* scratch,
    const Verdict* verdicts, Matches out,
) noexcept nogil:
    """The `verdicts` are those of the boxes, or NULL."""
    cdef Verdict[MAX_PANEL] screened
    cdef Verdict verdict
    cdef bint pairs = out.runners_up != NULL
    cdef size i, winner, runner_up, n = view.n_features
    cdef double first, second
    cdef const char* raw
    cdef RowState state
    cdef Query query
    query.scratch = <char*> (scratch + view.width + view.ops.lanes)
    if verdicts == NULL and view.screen.groups != NULL and fills_panel(view, count):
        view.ops.screen_rows(count, n, x, stride, view.centre, <real*> view.centre + n, <float*> scratch)
        view.run_screen(&view.screen, pairs, count, <float*> scratch, screened)
        verdicts = screened

    for i in range(count):
        verdict = verdicts[i] if verdicts != NULL else Verdict(0, 0, False, False)
        raw, query.present = <const char*> (x + i * stride), 1
        winner, runner_up = verdict.winner, verdict.runner_up
        if verdict.winner_proved and (verdict.pair_proved or not pairs):
            pass
        elif verdict.pair_proved and view.metric != FNN_COSINE:  # a row may have no direction
            first, second = exact_distance(view, raw, winner), exact_distance(view, raw, runner_up)
            if second < first or (second == first and runner_up < winner):
                winner, runner_up = runner_up, winner
        else:
            state = load_query(view, raw, False, &query)
            if is_refused(view, &query, state, allow_nan):
                return False
            winner = runner_up = -1
            if state == USABLE:
                query_distances(view, raw, &query, <char*> scratch)
                winner = take_nearest(view, raw, scratch, n + OTHER_ROUNDINGS, -1)
                if pairs:
                    runner_up = take_nearest(view, raw, scratch, n + OTHER_ROUNDINGS, winner)
        out.winners[i] = winner
        if pairs:
            out.runners_up[i] = runner_up
        if out.distances != NULL:
            out.distances[i] = NAN if winner < 0 else in_user_units(
                view, exact_distance(view, raw, winner), query.present
            )
    return True


cdef bint match_dense(
    const CodebookView* view, size count, const real* x, size stride, bint allow_nan, real* scratch,
    Matches out,
) noexcept nogil:
    cdef const Verdict* verdicts = NULL
    cdef size first = 0, panel = view.singles.panel
    if view.boxes != NULL and fills_panel(view, count):
        verdicts = search_boxes(
            view, count, <const char*> x, stride, out.runners_up != NULL,
            <float*> (scratch + panel_scratch(view)),
        )
    while first < count:
        if not match_panel(
            view, min(panel, count - first), x + first * stride, stride, allow_nan, scratch,
            verdicts, matches_from(out, first),
        ):
            return False
        first += panel
        if verdicts != NULL:
            verdicts += panel
    return True


cdef bint match_rows(
    const CodebookView* view, size count, const char* x, size stride, bint allow_nan, char* scratch,
    Matches out,
) noexcept nogil:
    """Match at most `batch_rows` rows. Returns False if one has values that are not allowed."""
    if view.ops.itemsize == 4:
        return match_dense(view, count, <const float*> x, stride, allow_nan, <float*> scratch, out)
    return match_dense(view, count, <const double*> x, stride, allow_nan, <double*> scratch, out)


cdef void match_sparse(
    const CodebookView* view, const Table* table, size start, size count, real* distances, Matches out
) noexcept nogil:
    cdef char* dense = <char*> (distances + view.width)
    cdef const char* raw
    cdef size i, row, roundings
    for i in range(count):
        row = row_at(table, start + i)
        roundings = sparse_distances(view, table, row, dense, <char*> distances)
        out.winners[i] = take_nearest(view, NULL, distances, roundings, -1)
        if out.winners[i] >= 0 and out.runners_up == NULL and out.distances == NULL:
            continue  # without ever making the row dense
        raw = row_in(view.ops, table, row, dense)
        if out.winners[i] < 0:
            out.winners[i] = take_nearest(view, raw, distances, roundings, -1)
        if out.runners_up != NULL:
            out.runners_up[i] = take_nearest(view, raw, distances, roundings, out.winners[i])
        if out.distances != NULL:
            out.distances[i] = in_user_units(view, exact_distance(view, raw, out.winners[i]), 1)


cdef void match_sparse_rows(
    const CodebookView* view, const Table* table, size start, size count, char* scratch, Matches out
) noexcept nogil:
    """As `match_rows`, for positions in a table that the codebook `reads_sparsely`."""
    if view.ops.itemsize == 4:
        match_sparse(view, table, start, count, <float*> scratch, out)
    else:
        match_sparse(view, table, start, count, <double*> scratch, out)
