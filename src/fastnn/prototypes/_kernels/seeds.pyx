"""Choosing rows for units to stand on: k-means++, and its local search."""

cimport numpy as cnp
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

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
    get,
    put,
    real,
    size,
)
from ..._core._kernels.team cimport SLICE_WORK, check_signals
from .codebook cimport CodebookView, Codebook, exact_distance

cnp.import_array()

cdef enum:
    MAX_TRIALS = 16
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

    cdef bint draw(self, size count, size* candidates) noexcept nogil:
        """In proportion to weight times squared distance. False if every point has a unit on it."""
        cdef const fnn_ops* ops = self.view.ops
        cdef size run, i, point, width = self.view.width
        cdef double left, chance, total = 0
        for run in range(self.chances.shape[0]):
            i = run * RUN
            total += ops.dot(min(RUN, width - i), at(ops, self.weights, i), at(ops, self.least, i))
            self.chances[run] = total
        if not total > 0:
            return False
        for i in range(count):
            left, run = total * (next_bits(&self.state) >> 11) / 2.0 ** 53, 0
            while self.chances[run] <= left and self.chances[run] < total:
                run += 1
            left -= self.chances[run - 1] if run else 0
            candidates[i] = run * RUN
            for point in range(run * RUN, min(width, (run + 1) * RUN)):
                chance = get(ops, self.weights, point) * get(ops, self.least, point)
                if chance > 0 and left >= 0:
                    candidates[i], left = point, left - chance
        return True

    cdef size take_best(self, size count) noexcept nogil:
        """Add a unit at the measured candidate that leaves the least error."""
        cdef const fnn_ops* ops = self.view.ops
        cdef size i, best = 0, width = self.view.width
        cdef double error, lowest = INFINITY
        cdef char* row
        for i in range(count):
            row = at(ops, self.table, i * width)
            if ops.itemsize == 4:
                keep_least(width, <float*> self.least, <float*> row)
            else:
                keep_least(width, <double*> self.least, <double*> row)
            error = ops.dot(width, self.weights, row)
            if error < lowest:
                best, lowest = i, error
        memcpy(self.least, at(ops, self.table, best * width), width * ops.itemsize)
        return best

    def choose(self, size count, size trials):
        """Greedy k-means++: the points for `count` units, or fewer if no more differ."""
        cdef size[MAX_TRIALS] candidates
        cdef size[::1] chosen = np.empty(count, np.intp)
        cdef size i, tried = 1, found = 0
        with nogil:
            for i in range(self.view.width):
                put(self.view.ops, self.least, i, FARTHEST)
            while found < count and self.draw(tried, candidates):
                self.measure(tried, candidates)
                chosen[found] = candidates[self.take_best(tried)]
                found, tried = found + 1, max(1, min(trials, MAX_TRIALS))
        return np.asarray(chosen[:found])

    def relocate(self, size n_units, size attempts):
        """Lattanzi and Sohler's local search, for units that stand on the first `n_units` points.

        Each attempt draws a point as k-means++ does, and moves the unit that would be missed least
        there, if that lowers the error. Returns the point of each unit, and each point's unit and
        distance to it.
        """
        cdef const fnn_ops* ops = self.view.ops
        cdef size _, i, unit, other, candidate, failures = 0, n = self.view.n_units
        cdef const char* point
        cdef double gain, distance, nearer, weight
        if not 1 <= n_units <= n:
            raise ValueError("The units must be among the points.")
        cdef size[::1] places = np.arange(n_units, dtype=np.intp), winners = np.empty(n, np.intp)
        cdef double[::1] losses = np.empty(n_units), lengths = np.empty(n)
        cdef cnp.ndarray scratch = np.empty(n * sizeof(TwoNearest), np.uint8)
        cdef TwoNearest* ranks = <TwoNearest*> cnp.PyArray_DATA(scratch)
        with nogil:
            for i in range(n):
                ranks[i] = UNRANKED
            for unit in range(n_units):
                self.measure(1, &unit)
                for i in range(n):
                    rank(&ranks[i], unit, get(ops, self.table, i))
            for _ in range(attempts):
                for i in range(n):
                    put(ops, self.least, i, ranks[i].least)
                if failures == PATIENCE or not self.draw(1, &candidate):
                    break
                self.measure(1, &candidate)
                gain, unit, losses[:] = 0, 0, 0
                for i in range(n):
                    distance, weight = get(ops, self.table, i), get(ops, self.weights, i)
                    nearer = min(ranks[i].least, distance)
                    gain += weight * (ranks[i].least - nearer)
                    losses[ranks[i].winner] += weight * (min(ranks[i].second, distance) - nearer)
                for i in range(n_units):
                    unit = i if losses[i] < losses[unit] else unit
                if losses[unit] >= gain:
                    failures += 1
                    continue
                places[unit], failures = candidate, 0
                for i in range(n):
                    if unit != ranks[i].winner and unit != ranks[i].runner_up:
                        rank(&ranks[i], unit, get(ops, self.table, i))
                        continue
                    ranks[i], point = UNRANKED, at(ops, self.view.weights, i * self.view.n_features)
                    for other in range(n_units):
                        rank(&ranks[i], other, exact_distance(self.view, point, places[other]))
            for i in range(n):
                winners[i], lengths[i] = ranks[i].winner, sqrt(ranks[i].least) * self.view.distance_unit
        return np.asarray(places), np.asarray(winners), np.asarray(lengths)


cdef inline uint64_t hash_entry(size column, double value) noexcept nogil:
    """Zeros add nothing, so that sparse rows hash as dense ones do."""
    cdef uint64_t bits = 0
    memcpy(&bits, &value, sizeof(double))
    bits = (bits ^ (bits >> 32)) + <uint64_t> column * 0xD1B54A32D192ED03ULL
    return next_bits(&bits) if value != 0 else 0


def row_hashes(Rows rows not None):
    """64 bits per position, which are the same for equal rows."""
    cdef const Table* table = &rows.table
    cdef const fnn_ops* ops = table.ops
    cdef cnp.ndarray hashes = np.zeros(table.n, np.uint64), scratch = np.empty(table.n_features)
    cdef uint64_t* out = <uint64_t*> buffer_of(hashes, cnp.NPY_UINT64, table.n)
    cdef size position, row, k, every = 1 + SLICE_WORK // (50 * <size> (1 + rows.entries_per_row))
    cdef uint64_t total
    cdef const char* x
    with nogil:
        for position in range(table.n):
            row, total = row_at(table, position), 0
            if table.indices == NULL:
                x = row_in(ops, table, row, <char*> cnp.PyArray_DATA(scratch))
                for k in range(table.n_features):
                    total += hash_entry(k, get(ops, x, k))
            else:
                for k in range(table.indptr[row], table.indptr[row + 1]):
                    total += hash_entry(table.indices[k], get(ops, table.values, k))
            out[position] = total
            if position % every == every - 1:
                check_signals(fnn_fp_mode())
    return hashes
