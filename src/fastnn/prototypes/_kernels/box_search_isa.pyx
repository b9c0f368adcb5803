"""The search by boxes: it rules most units out by lower bounds, and measures the rest exactly.

Rows and units become float32 points that are never farther apart than they are. A narrow row is its
own point. A wide one is projected on the units' principal axes, and the length of what is left over
is one more coordinate. The units' points lie in boxes (boxes.pyx). With d the true distance from the
row at p to its best unit so far,

1. a box is skipped if it is farther than d from p;
2. in the others, a unit at q is skipped if |p - q| > d;
3. a wide unit is also skipped if it and the row, rounded to bytes, are too far apart for rounding
   to explain. That reads a quarter of the memory that its true distance would.

Each row first visits the box with the nearest centre, which makes d small. Then each box takes
all the rows that can reach it. The bounds allow for rounding, and close calls are settled by
true distances, so the answer is that of measuring every unit.

As in the screen, a score is |q|^2 - 2 p.q, which is |p - q|^2 - |p|^2.
"""

from libc.float cimport FLT_EPSILON
from libc.math cimport INFINITY, NAN, sqrtf
from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from .box_search cimport BOX_SIZE, MAX_BATCH, SHORT_SUM, Batch, Boxes
from .screen cimport Verdict


cdef extern from "primitives/boxes.h" nogil:
    enum:
        PANEL
        GROUP "FNN_SCREEN_GROUP"

    ctypedef struct score_tile:
        pass

    ctypedef struct box_scores:
        float of_row[GROUP][BOX_SIZE]

    void fill_tile(score_tile* tile, float value)
    void add_partial_sum(score_tile* tile, size n, const float* units, const float* z)
    void store_tile(const score_tile* tile, float* out)
    void row_lengths(size n, const float* z, float* out)
    uint64_t rows_in_reach(size n, const float* sides, const float* panel, const float* reach)
    void round_to_bytes(size n, size n_words, const float* z, float gain, float* words, float* errors)
    int32_t byte_distance(size n, const uint8_t* a, const uint8_t* b)
    unsigned score_box(size n, const float* box, const float* points, size stride,
                       const int32_t* rows, const float* limits, box_scores* out)
    uint64_t scores_below(const float* scores, float limit)
    int lowest_score(const float* scores)
    int lowest_bit "__builtin_ctzll"(uint64_t word)
    int count_bits "__builtin_popcountll"(uint64_t word)


# What each step costs, in the screen's multiply-adds, as timed on AVX-512.
cdef enum:
    VISIT_FEATURES = 6  # a visit's upkeep is like this many more coordinates
    MEASURE_WORK = 2500
    MEASURE_FEATURE_WORK = 20
    BYTE_FEATURE_WORK = 4

# Squared lengths between these are far from float32's overflow and underflow.
cdef float LEAST_SQUARE = 1e-30, MOST_SQUARE = 1e30


cdef struct Progress:
    double work
    double[MAX_BATCH] first, second  # each row's two least true distances; NaN if not yet measured
    float[MAX_BATCH] floors  # the winner's squared distance is at least this
    float[MAX_BATCH] limits  # only a unit with a lower score can matter
    float[MAX_BATCH] reach  # the same, as a squared distance


cdef inline void lengths_in_parts(size n, const float* z, float* out) noexcept nogil:
    cdef float[PANEL] part
    cdef size i, k = 0
    memset(out, 0, PANEL * sizeof(float))
    while k < n:
        row_lengths(min(n - k, SHORT_SUM), z + k * PANEL, part)
        for i in range(PANEL):
            out[i] += part[i] * part[i]
        k += SHORT_SUM
    for i in range(PANEL):
        out[i] = sqrtf(out[i])


cdef inline void project(const Boxes* boxes, const float* z, float* panel) noexcept nogil:
    cdef score_tile tile
    cdef size group, k, n = boxes.n_features
    for group in range(boxes.n_axes // GROUP):
        fill_tile(&tile, 0)
        k = 0
        while k < n:
            add_partial_sum(
                &tile, min(n - k, SHORT_SUM), boxes.axes + (group * n + k) * GROUP, z + k * PANEL
            )
            k += SHORT_SUM
        store_tile(&tile, panel + group * GROUP * PANEL)


cdef api void place(
    const Boxes* boxes, float* z, float* panel, float* squares, float* words, float* errors
) noexcept nogil:
    """From a panel `z` of `screen_rows`: its points, their squared lengths, and its bytes as a panel."""
    cdef size i, k, n = boxes.n_features
    cdef float[PANEL] lengths, along
    cdef float square
    lengths_in_parts(n, z, lengths)
    if boxes.cosine:
        for i in range(PANEL):
            square = lengths[i] * lengths[i]
            along[i], lengths[i] = 1 / lengths[i], 1 if LEAST_SQUARE < square < MOST_SQUARE else NAN
        for k in range(n):
            for i in range(PANEL):
                z[k * PANEL + i] *= along[i]
    for i in range(PANEL):
        square = lengths[i] * lengths[i] * (1 + boxes.leftover_error)
        squares[i] = square if square < MOST_SQUARE else NAN
    if not boxes.n_axes:
        memcpy(panel, z, n * PANEL * sizeof(float))
        return
    if boxes.n_words:
        round_to_bytes(n, boxes.n_words, z, boxes.byte_gain, words, errors)
    project(boxes, z, panel)
    row_lengths(boxes.n_axes, panel, along)
    for i in range(PANEL):  # never too short, which could make two points too far apart
        panel[boxes.n_axes * PANEL + i] = sqrtf(squares[i] - along[i] * along[i] + LEAST_SQUARE)


cdef inline bint bytes_rule_out(
    const Boxes* boxes, const Batch* batch, Progress* progress, size row, int32_t unit
) noexcept nogil:
    if not boxes.n_words or progress.reach[row] == INFINITY:
        return False
    cdef size n = boxes.n_words
    cdef float limit = sqrtf(progress.reach[row]) * boxes.byte_gain
    limit += batch.bytes.errors[row] + boxes.bytes.errors[unit]
    progress.work += MEASURE_WORK + BYTE_FEATURE_WORK * boxes.n_features
    return limit * limit * (1 + boxes.n_features * FLT_EPSILON) < byte_distance(
        4 * n, <uint8_t*> (batch.bytes.words + row * n), <uint8_t*> (boxes.bytes.words + unit * n)
    )


cdef inline float slack_at(const Boxes* boxes, float own, float square) noexcept nogil:
    """The most that rounding changes a score, for a unit within this squared distance of the row.

    It is a share of |p|^2 + |q|^2, and such a unit has |q| <= |p| + d.
    """
    cdef float longest = <float> boxes.centres.longest
    cdef float unit = min(2 * (own + square), longest * longest)
    return boxes.error * (own + unit) + boxes.n_features * LEAST_SQUARE


cdef inline void tighten(
    const Boxes* boxes, const Batch* batch, Progress* progress, size row, float square
) noexcept nogil:
    """Now that no unit matters whose squared distance is more than `square`."""
    cdef float slack = slack_at(boxes, batch.squares[row], square) + boxes.error * square
    progress.limits[row] = square + slack - batch.squares[row]
    progress.reach[row] = square + 2 * slack  # the tests that read it round too


cdef inline bint leads_clearly(
    const Boxes* boxes, const Batch* batch, Progress* progress, size row, int32_t unit, float score
) noexcept nogil:
    """A narrow row's score is its distance, but for rounding. So a clear lead needs no measuring."""
    if boxes.n_axes or batch.want_pairs:
        return False
    cdef float square = max(0, score + batch.squares[row])
    cdef float slack = slack_at(boxes, batch.squares[row], square) + boxes.error * square
    if square + slack >= progress.floors[row]:
        progress.floors[row] = min(progress.floors[row], square - slack)
        return False
    batch.verdicts[row].winner, progress.first[row], progress.floors[row] = unit, NAN, square - slack
    tighten(boxes, batch, progress, row, square + slack)
    return True


cdef inline void measure_unit(
    const Boxes* boxes, const Batch* batch, Progress* progress, size row, int32_t unit
) noexcept nogil:
    """Rank a unit by its true distance."""
    cdef Verdict* verdict = batch.verdicts + row
    if progress.first[row] != progress.first[row]:
        progress.first[row] = batch.measure(batch.context, row, verdict.winner)
    cdef double distance = batch.measure(batch.context, row, unit)
    cdef double first = progress.first[row], second = progress.second[row]
    progress.work += MEASURE_WORK + MEASURE_FEATURE_WORK * boxes.n_features
    if distance < first or (distance == first and unit < verdict.winner):
        verdict.winner, verdict.runner_up = unit, verdict.winner
        progress.first[row], progress.second[row] = distance, first
    elif distance < second or (distance == second and unit < verdict.runner_up):
        verdict.runner_up, progress.second[row] = unit, distance
    distance = progress.second[row] if batch.want_pairs else progress.first[row]
    tighten(boxes, batch, progress, row, <float> (2 * distance if boxes.cosine else distance))


cdef inline void visit_box(
    const Boxes* boxes, const Batch* batch, Progress* progress, size box, size count, int32_t* rows
) noexcept nogil:
    """For each of the rows, measure the units that the bound leaves, the likeliest first."""
    cdef box_scores scores
    cdef const float* points = boxes.points + box * (1 + boxes.n_coordinates) * BOX_SIZE
    cdef float* own
    cdef size i, row, slot, first = 0
    cdef int32_t unit
    cdef unsigned hopeful
    cdef uint64_t left
    for i in range(GROUP):
        rows[count + i] = rows[0]
    while first < count:
        hopeful = score_box(
            boxes.n_coordinates, points, batch.points, boxes.stride, rows + first, progress.limits,
            &scores,
        )
        hopeful &= (1 << min(count - first, GROUP)) - 1
        while hopeful:
            i, hopeful = lowest_bit(hopeful), hopeful & (hopeful - 1)
            row, own, left = rows[first + i], scores.of_row[i], ~(<uint64_t> 0)
            slot = lowest_score(own)
            while True:
                unit = boxes.units[box * BOX_SIZE + slot]
                if not (
                    leads_clearly(boxes, batch, progress, row, unit, own[slot])
                    or bytes_rule_out(boxes, batch, progress, row, unit)
                ):
                    measure_unit(boxes, batch, progress, row, unit)
                left &= scores_below(own, progress.limits[row]) & ~(<uint64_t> 1 << slot)
                if not left:
                    break
                own[slot] = INFINITY
                slot = lowest_score(own)
        first += GROUP


cdef bint visit_marked(const Boxes* boxes, const Batch* batch, Progress* progress) noexcept nogil:
    """Make the `visits`, unless the budget runs out."""
    cdef int32_t[MAX_BATCH + GROUP] rows
    cdef size box, word, count = 0, n_words = (batch.n_rows + 63) // 64
    cdef uint64_t marks
    for word in range(boxes.centres.n_units * n_words):
        count += count_bits(batch.visits[word])
    progress.work += <double> count * BOX_SIZE * (boxes.n_coordinates + VISIT_FEATURES)
    for box in range(boxes.centres.n_units):
        if progress.work > batch.budget:
            return False
        count = 0
        for word in range(n_words):
            marks = batch.visits[box * n_words + word]
            while marks:
                rows[count], count, marks = 64 * word + lowest_bit(marks), count + 1, marks & (marks - 1)
        if count:
            visit_box(boxes, batch, progress, box, count, rows)
    return True


cdef inline void mark_boxes_in_reach(
    const Boxes* boxes, const Batch* batch, const Progress* progress
) noexcept nogil:
    cdef size box, row = 0, n = boxes.n_coordinates, n_words = (batch.n_rows + 63) // 64
    while row < batch.n_rows:
        for box in range(boxes.centres.n_units):
            batch.visits[box * n_words + row // 64] |= rows_in_reach(
                n, boxes.sides + 2 * n * box, batch.panels + row * n, &progress.reach[row]
            ) << row % 64
        row += PANEL


cdef api bint search(const Boxes* boxes, const Batch* batch) noexcept nogil:
    """Prove the verdict of each row that has a point. Returns False if the budget ran out first."""
    cdef Progress progress
    cdef int32_t[MAX_BATCH] homes
    cdef size row, n_words = (batch.n_rows + 63) // 64
    cdef bint placed
    progress.work = 0
    memset(batch.visits, 0, boxes.centres.n_units * n_words * sizeof(uint64_t))
    for row in range(64 * n_words):
        progress.first[row] = progress.second[row] = INFINITY
        progress.floors[row] = progress.limits[row] = INFINITY
        progress.reach[row] = NAN  # which reaches no box
    for row in range(batch.n_rows):
        placed = batch.squares[row] == batch.squares[row]
        homes[row] = batch.verdicts[row].winner if placed else 0
        batch.visits[homes[row] * n_words + row // 64] |= <uint64_t> placed << row % 64
        batch.verdicts[row] = Verdict(-1, -1, placed, placed)
        progress.reach[row] = INFINITY if placed else NAN
    if not visit_marked(boxes, batch, &progress):
        return False
    mark_boxes_in_reach(boxes, batch, &progress)
    for row in range(batch.n_rows):
        batch.visits[homes[row] * n_words + row // 64] &= ~(<uint64_t> 1 << row % 64)
    return visit_marked(boxes, batch, &progress)
