"""Choosing rows for units to stand on: k-means++, and its local search.

The sample's rows are laid out as a codebook's units, and called points here. The distances from a
few candidates to every point are then one tile, which is all that either method measures.

    weights, least    (width,) each
    table             (MAX_TRIALS, width)
    queries           (MAX_TRIALS, n_features)    the candidates, on the panels' scale
"""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from ..._core._kernels.rng cimport next_bits
from ..._core._kernels.rows cimport Rows, Table, row_at, row_in
from ..._core._kernels.simd cimport (
    FNN_EUCLIDEAN,
    aligned,
    at,
    buffer_of,
    fnn_fp_mode,
    fnn_ops,
    real,
    size,
)
from ..._core._kernels.team cimport SLICE_WORK, check_signals
from .codebook cimport Codebook, CodebookView, exact_distance

cnp.import_array()

cdef enum:
    MAX_TRIALS = 16  # the usual 2 + log(count) stays below this up to a million units
    PATIENCE = 12  # attempts in a row that move no unit, after which the local search gives up
    RUN = 64  # points whose chances are summed at a time

cdef double FARTHEST = 1e30  # distances are capped here, so that sums of them stay finite


cdef void keep_least(size n, const real* others, real* values) noexcept nogil:
    cdef size i
    for i in range(n):
        values[i] = values[i] if values[i] < others[i] else others[i]


cdef struct TwoNearest:  # a point's two nearest units, and their squared distances
    size winner, runner_up
    double least, second


cdef TwoNearest UNRANKED = TwoNearest(0, -1, FARTHEST, FARTHEST)


cdef inline void rank(TwoNearest* ranking, size unit, double distance) noexcept nogil:
    if distance < ranking.least:
        ranking[0] = TwoNearest(unit, ranking.winner, distance, ranking.least)
    elif distance < ranking.second:
        ranking.runner_up, ranking.second = unit, distance


cdef class Points:
    """Points(codebook, weights, seed)

    The codebook's units are the points, in a Euclidean metric. Weights are at most 1.
    """

    cdef Codebook codebook
    cdef const CodebookView* view
    cdef uint64_t state
    cdef double work  # since signals were last checked
    cdef object memory
    cdef char* weights
    cdef char* least  # each point's squared distance to its nearest unit
    cdef char* table  # a row of squared distances per candidate
    cdef char* queries
    cdef double[::1] chances  # running totals of weight * least, a RUN at a time

    def __cinit__(self, Codebook codebook not None, weights, uint64_t seed):
        cdef const CodebookView* view = &codebook.view
        if view.metric != FNN_EUCLIDEAN or len(weights) != view.n_units:
            raise ValueError("The points need a Euclidean metric, and a weight each.")
        self.codebook, self.view, self.state = codebook, view, seed
        self.memory = aligned(
            (2 + MAX_TRIALS) * view.width + MAX_TRIALS * view.n_features, codebook.weights.dtype
        )
        self.memory[:view.n_units] = weights
        self.weights = cnp.PyArray_BYTES(self.memory)
        self.least = at(view.ops, self.weights, view.width)
        self.table = at(view.ops, self.least, view.width)
        self.queries = at(view.ops, self.table, MAX_TRIALS * view.width)
        self.chances = np.empty((view.width + RUN - 1) // RUN)

    cdef int measure(self, size count, const size* candidates) except -1 nogil:
        cdef const CodebookView* view = self.view
        cdef const fnn_ops* ops = view.ops
        cdef size i, n = view.n_features
        for i in range(count):
            ops.standardize(
                n, at(ops, view.weights, candidates[i] * n), ops.itemsize, view.origin, view.scale,
                at(ops, self.queries, i * n),
            )
        ops.match_many(
            count, n, self.queries, NULL if view.plain else view.factor, view.width, view.panels,
            self.table, view.width,
        )
        self.work += count * view.width * (2.0 * n + 50)
        if self.work > SLICE_WORK:
            self.work = 0
            check_signals(fnn_fp_mode())
        return 0

    def choose(self, size count, size trials):
        """Greedy k-means++: the points for `count` units, or fewer if no more differ."""
        cdef size[::1] chosen = np.empty(count, np.intp)
        cdef size found
        with nogil:
            if self.view.ops.itemsize == 4:
                found = kmeans_plus_plus(self, <float*> self.least, trials, chosen)
            else:
                found = kmeans_plus_plus(self, <double*> self.least, trials, chosen)
        return np.asarray(chosen[:found])

    def relocate(self, size n_units, size attempts):
        """Lattanzi and Sohler's local search, for units that stand on the first `n_units` points.

        Each attempt draws a point as k-means++ does, and moves the unit that would be missed least
        there, if that lowers the error. Returns the point of each unit, and each point's unit and
        distance to it.
        """
        cdef size i, n = self.view.n_units
        if not 1 <= n_units <= n:
            raise ValueError("The units must be among the points.")
        cdef size[::1] places = np.arange(n_units, dtype=np.intp), winners = np.empty(n, np.intp)
        cdef double[::1] losses = np.empty(n_units), lengths = np.empty(n)
        cdef cnp.ndarray scratch = np.empty(n * sizeof(TwoNearest), np.uint8)
        cdef TwoNearest* ranks = <TwoNearest*> cnp.PyArray_DATA(scratch)
        with nogil:
            if self.view.ops.itemsize == 4:
                local_search(self, <float*> self.least, attempts, places, ranks, &losses[0])
            else:
                local_search(self, <double*> self.least, attempts, places, ranks, &losses[0])
            for i in range(n):
                winners[i] = ranks[i].winner
                lengths[i] = sqrt(ranks[i].least) * self.view.distance_unit
        return np.asarray(places), np.asarray(winners), np.asarray(lengths)


cdef bint draw(Points points, const real* least, size count, size* candidates) noexcept nogil:
    """In proportion to weight times squared distance. False if every point has a unit on it."""
    cdef const real* weights = <real*> points.weights
    cdef size run, i, point, width = points.view.width
    cdef double left, chance, total = 0
    for run in range(points.chances.shape[0]):
        i = run * RUN
        total += points.view.ops.dot(min(RUN, width - i), weights + i, least + i)
        points.chances[run] = total
    if not total > 0:
        return False
    for i in range(count):
        left, run = total * (next_bits(&points.state) >> 11) / 2.0 ** 53, 0
        while points.chances[run] <= left and points.chances[run] < total:
            run += 1
        left -= points.chances[run - 1] if run else 0
        candidates[i] = run * RUN
        for point in range(run * RUN, min(width, (run + 1) * RUN)):
            chance = <double> weights[point] * least[point]
            if chance > 0 and left >= 0:
                candidates[i], left = point, left - chance
    return True


cdef size take_best(Points points, real* least, size count) noexcept nogil:
    """Add a unit at the measured candidate that leaves the least error."""
    cdef real* table = <real*> points.table
    cdef size i, best = 0, width = points.view.width
    cdef double error, lowest = INFINITY
    for i in range(count):
        keep_least(width, least, table + i * width)
        error = points.view.ops.dot(width, points.weights, table + i * width)
        if error < lowest:
            best, lowest = i, error
    memcpy(least, table + best * width, width * sizeof(real))
    return best


cdef size kmeans_plus_plus(Points points, real* least, size trials, size[::1] chosen) except -1 nogil:
    cdef size[MAX_TRIALS] candidates
    cdef size i, tried = 1, found = 0
    for i in range(points.view.width):
        least[i] = <real> FARTHEST
    while found < chosen.shape[0] and draw(points, least, tried, &candidates[0]):
        points.measure(tried, candidates)
        chosen[found] = candidates[take_best(points, least, tried)]
        found, tried = found + 1, max(1, min(trials, MAX_TRIALS))
    return found


cdef int local_search(
    Points points, real* least, size attempts, size[::1] places, TwoNearest* ranks, double* losses
) except -1 nogil:
    """`losses` is for what the error would rise by if each unit left."""
    cdef const CodebookView* view = points.view
    cdef const real* weights = <real*> points.weights
    cdef const real* distances = <real*> points.table
    cdef const char* point
    cdef size _, i, unit, other, candidate, failures = 0, n = view.n_units, n_units = places.shape[0]
    cdef double gain, distance, nearer
    for i in range(n):
        ranks[i] = UNRANKED
    for unit in range(n_units):
        if unit % MAX_TRIALS == 0:  # one reading of the points serves that many units
            points.measure(min(<size> MAX_TRIALS, n_units - unit), &places[unit])
        for i in range(n):
            rank(&ranks[i], unit, distances[unit % MAX_TRIALS * view.width + i])
    for _ in range(attempts):
        for i in range(n):
            least[i] = <real> ranks[i].least
        if failures == PATIENCE or not draw(points, least, 1, &candidate):
            break
        points.measure(1, &candidate)
        gain, unit = 0, 0
        memset(losses, 0, n_units * sizeof(double))
        for i in range(n):
            distance = distances[i]
            nearer = min(ranks[i].least, distance)
            gain += weights[i] * (ranks[i].least - nearer)
            losses[ranks[i].winner] += weights[i] * (min(ranks[i].second, distance) - nearer)
        for i in range(n_units):
            unit = i if losses[i] < losses[unit] else unit
        if losses[unit] >= gain:
            failures += 1
            continue
        places[unit], failures = candidate, 0
        for i in range(n):
            if unit != ranks[i].winner and unit != ranks[i].runner_up:
                rank(&ranks[i], unit, distances[i])
                continue
            ranks[i], point = UNRANKED, at(view.ops, view.weights, i * view.n_features)
            for other in range(n_units):
                rank(&ranks[i], other, exact_distance(view, point, places[other]))
    return 0


cdef inline uint64_t hash_entry(size column, double value) noexcept nogil:
    """Zeros add nothing, so that sparse rows hash as dense ones do."""
    cdef uint64_t bits = 0
    memcpy(&bits, &value, sizeof(double))
    bits = (bits ^ (bits >> 32)) + <uint64_t> column * 0xD1B54A32D192ED03ULL
    return next_bits(&bits) if value != 0 else 0


cdef uint64_t hash_row(const Table* table, size row, real* scratch) noexcept nogil:
    cdef const real* x = <real*> table.values
    cdef uint64_t total = 0
    cdef size k
    if table.indices == NULL:
        x = <const real*> row_in(table.ops, table, row, <char*> scratch)
        for k in range(table.n_features):
            total += hash_entry(k, x[k])
    else:
        for k in range(table.indptr[row], table.indptr[row + 1]):
            total += hash_entry(table.indices[k], x[k])
    return total


def row_hashes(Rows rows not None):
    """64 bits per position, which are the same for equal rows."""
    cdef const Table* table = &rows.table
    cdef cnp.ndarray hashes = np.zeros(table.n, np.uint64), scratch = np.empty(table.n_features)
    cdef uint64_t* out = <uint64_t*> buffer_of(hashes, cnp.NPY_UINT64, table.n)
    cdef size position, row, every = 1 + SLICE_WORK // (50 * <size> (1 + rows.entries_per_row))
    with nogil:
        for position in range(table.n):
            row = row_at(table, position)
            if table.ops.itemsize == 4:
                out[position] = hash_row(table, row, <float*> cnp.PyArray_DATA(scratch))
            else:
                out[position] = hash_row(table, row, <double*> cnp.PyArray_DATA(scratch))
            if position % every == every - 1:
                check_signals(fnn_fp_mode())
    return hashes
