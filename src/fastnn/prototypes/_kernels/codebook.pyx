"""Prototypes, laid out for matching."""

cimport numpy as cnp
from libc.math cimport INFINITY, fabs, frexp, ldexp, sqrt
from libc.string cimport memset

import numpy as np

from ..._core._kernels.simd cimport (
    FNN_COSINE,
    FNN_EUCLIDEAN,
    FNN_MANHATTAN,
    FNN_SCREEN_GROUP,
    aligned,
    buffer_of,
    ceil_div,
    get,
    ops_for,
    put,
    real,
    round_up,
    typenum_of,
)

cnp.import_array()

cdef dict METRICS = {"euclidean": FNN_EUCLIDEAN, "manhattan": FNN_MANHATTAN, "cosine": FNN_COSINE}
cdef cnp.dtype SINGLE = np.dtype(np.float32)
MAX_UNITS = 1 << 24  # float32 lanes count this far

cdef enum:
    RUN = 144  # features transposed at a time
    GAUGED_PAIRS = 15


cdef double power_of_two(const fnn_ops* ops, double near) noexcept nogil:
    cdef int exponent = 0, limit = 120 if ops.itemsize == 4 else 1000
    frexp(min(near, 1e300), &exponent)
    return ldexp(1, max(-limit, min(limit, exponent - 1)))


cdef void widen_range(size rows, size n, const real* x, real* low, real* high) noexcept nogil:
    cdef size _, k
    for _ in range(rows):
        for k in range(n):
            low[k] = x[k] if x[k] < low[k] else low[k]
            high[k] = x[k] if x[k] > high[k] else high[k]
        x += n


cdef double usual_gap(const Book* book, size n_rows, const char* rows) noexcept nogil:
    """The median distance within a few pairs of different rows; infinite if it finds none."""
    cdef const fnn_ops* ops = book.ops
    cdef double[GAUGED_PAIRS] gaps
    cdef double gap
    cdef size pair, first, i, found = 0, n = book.n_features, n_pairs = min(GAUGED_PAIRS, n_rows // 2)
    for pair in range(n_pairs):
        first = pair * (n_rows // 2) // n_pairs
        gap = ops.distance(
            FNN_MANHATTAN, n, at(ops, rows, first * n), at(ops, rows, (n_rows - 1 - first) * n),
            book.multiplier,
        )
        if gap > 0:
            i, found = found, found + 1
            while i and gaps[i - 1] > gap:
                gaps[i], i = gaps[i - 1], i - 1
            gaps[i] = gap
    return gaps[(found - 1) // 2] if found else INFINITY


cdef void choose_scales(
    Book* book, const double* feature_weights, size n_others, const char* others
) noexcept nogil:
    """From the raw ranges in `low` and `high`, which it then rescales."""
    cdef const fnn_ops* ops = book.ops
    cdef size k
    cdef double low, high, scale, spread = 0, magnitude = 0
    for k in range(book.n_features):
        low, high = get(ops, book.low, k), get(ops, book.high, k)
        book.multiplier[k] = 1 if feature_weights == NULL else feature_weights[k]
        if book.metric != FNN_MANHATTAN:
            book.multiplier[k] = sqrt(book.multiplier[k])
        if book.metric != FNN_COSINE:
            spread = max(spread, book.multiplier[k] * (high - low))
            if high - low <= 0.5 * min(fabs(low), fabs(high)):  # then x - low is exact (Sterbenz)
                put(ops, book.origin, k, low)
        magnitude = max(magnitude, book.multiplier[k] * max(fabs(low), fabs(high)))
    # A wild value must not make the squares of the usual gaps vanish. Its own may overflow.
    if book.metric != FNN_COSINE and spread > 0:
        scale = ldexp(usual_gap(book, n_others, others), 20)
        spread = min(spread, max(scale, ldexp(spread, -110 if ops.itemsize == 4 else -1000)))
    book.unit = power_of_two(ops, spread or magnitude or 1)

    for k in range(book.n_features):
        low = get(ops, book.low, k) - get(ops, book.origin, k)
        high = get(ops, book.high, k) - get(ops, book.origin, k)
        book.multiplier[k] /= book.unit
        scale = power_of_two(ops, book.multiplier[k] or 1 / (max(fabs(low), fabs(high)) or 1))
        put(ops, book.scale, k, scale)
        put(ops, book.factor, k, book.multiplier[k] / scale)
        put(ops, book.ones, k, 1)
        put(ops, book.low, k, low * scale)
        put(ops, book.high, k, high * scale)
    if book.metric != FNN_MANHATTAN:
        ops.multiply(book.n_features, book.factor, book.factor)
    if book.metric == FNN_COSINE:
        book.unit = 1


cdef void convert_block(
    const Book* book, size unit, size k, real* weights, real* block, bint to_panels
) noexcept nogil:
    """A vector's worth of units, and at most RUN features from k, by way of `block`."""
    cdef const fnn_ops* ops = book.ops
    cdef const real* origin = <real*> book.origin + k
    cdef const real* scale = <real*> book.scale + k
    cdef size i, j, n = book.n_features, run = min(RUN, n - k)
    cdef size count = min(ops.lanes, book.n_units - unit), stride = unit_stride(book, unit)
    cdef real* columns = <real*> unit_column(book, unit) + k * stride
    weights += unit * n + k
    if to_panels:
        for i in range(count):
            ops.standardize(run, weights + i * n, sizeof(real), origin, scale, block + i * RUN)
        ops.transpose(count, run, block, RUN, columns, stride)
        return
    ops.transpose(run, count, columns, stride, block, RUN)
    for i in range(count):
        for j in range(run):
            weights[i * n + j] = block[i * RUN + j] / scale[j] + origin[j]


cdef void convert(const Book* book, real* weights, bint to_panels) noexcept nogil:
    cdef real[16 * RUN] block
    cdef size run, unit = 0
    while unit < book.n_units:
        for run in range(ceil_div(book.n_features, RUN)):
            convert_block(book, unit, run * RUN, weights, block, to_panels)
        unit += book.ops.lanes


cdef void lay_out(
    Book* book, const real* weights, size n_others, const real* others, const double* feature_weights
) noexcept nogil:
    cdef size unit, k, n = book.n_features
    cdef double square
    for k in range(n):
        (<real*> book.low)[k], (<real*> book.high)[k] = INFINITY, -INFINITY
        (<real*> book.origin)[k] = 0
    widen_range(book.n_units, n, weights, <real*> book.low, <real*> book.high)
    widen_range(n_others, n, others, <real*> book.low, <real*> book.high)
    choose_scales(book, feature_weights, n_others, <const char*> others)
    convert(book, <real*> weights, True)
    book.shortest = INFINITY
    if book.metric == FNN_COSINE:
        for unit in range(book.n_units):
            square = book.ops.distance(
                FNN_EUCLIDEAN, n, weights + unit * n, book.origin, book.multiplier
            )
            book.shortest = min(book.shortest, square or INFINITY)


cdef void fill_screen(Book* book, const real* weights) noexcept nogil:
    cdef size group, seat, unit, k, n = book.n_features
    cdef real* centre = <real*> book.centre
    cdef real* scale = centre + n
    cdef float* groups = <float*> (scale + n)
    cdef float* out
    cdef (const real*)[FNN_SCREEN_GROUP] rows
    cdef double[FNN_SCREEN_GROUP] gains
    cdef double middle, factor, square, shortest = INFINITY, second = INFINITY, longest = 0
    memset(centre, 0, n * sizeof(real))
    for k in range(n):
        scale[k] = <real> book.multiplier[k]
    if book.metric != FNN_COSINE:
        for unit in range(book.n_units):
            book.ops.axpy(n, 1.0 / book.n_units, weights + unit * n, centre)
    for group in range(ceil_div(book.n_units, FNN_SCREEN_GROUP)):
        out = groups + group * FNN_SCREEN_GROUP * (n + 1)
        for seat in range(FNN_SCREEN_GROUP):
            unit = group * FNN_SCREEN_GROUP + seat
            rows[seat], gains[seat], out[seat] = centre, -2, INFINITY
            if unit >= book.n_units:
                continue
            rows[seat] = weights + unit * n
            square = book.ops.distance(FNN_EUCLIDEAN, n, rows[seat], centre, book.multiplier)
            if book.metric == FNN_COSINE:
                gains[seat], square = -2 / sqrt(square) if square else 0, 1
            out[seat], longest = <float> square, max(longest, square)
            second, shortest = min(second, max(shortest, square)), min(shortest, square)
        for k in range(n):
            out += FNN_SCREEN_GROUP
            middle, factor = centre[k], book.multiplier[k]
            for seat in range(FNN_SCREEN_GROUP):
                out[seat] = <float> (gains[seat] * ((rows[seat][k] - middle) * factor))
    book.screen = fnn_screen(book.n_units, n, groups, sqrt(longest), sqrt(second))


cdef void adopt(Book* book, real* weights) noexcept nogil:
    convert(book, weights, False)
    convert(book, weights, True)  # the way back may have rounded
    if book.screen.groups != NULL:
        fill_screen(book, weights)


cdef void adopt_panels(Book* book) noexcept nogil:
    """Overwrite the weights with what the panels have learnt, so that they can be searched again."""
    if book.ops.itemsize == 4:
        adopt(book, <float*> book.weights)
    else:
        adopt(book, <double*> book.weights)


cdef class Codebook:
    """Codebook(weights, metric="euclidean", feature_weights=None, others=None)

    `weights` has a finite row per unit, and must not change. A codebook that will learn also takes
    `others`, rows like those that it will meet, so that its scale suits them too.
    """

    def __cinit__(self, cnp.ndarray weights not None, str metric="euclidean", feature_weights=None,
                  cnp.ndarray others=None):
        cdef Book* book = &self.book
        cdef const fnn_ops* ops = ops_for(weights.descr)
        cdef const double* factors = NULL
        cdef const char* other_rows = NULL
        cdef size n, n_others = 0
        if weights.ndim != 2 or not weights.size or len(weights) > MAX_UNITS:
            raise ValueError(f"Prototypes must form a matrix of 1 to {MAX_UNITS:,} rows.")
        book.ops, book.n_units, book.n_features = ops, weights.shape[0], weights.shape[1]
        n, book.width = book.n_features, round_up(book.n_units, ops.lanes)
        self.weights, book.weights = weights, buffer_of(weights, typenum_of(ops), book.n_units * n)
        book.metric, book.singles = METRICS[metric], ops_for(SINGLE)
        book.plain = book.metric == FNN_EUCLIDEAN and feature_weights is None
        if feature_weights is not None:
            factors = <double*> buffer_of(feature_weights, cnp.NPY_FLOAT64, n)
        if others is not None:
            n_others = len(others)
            other_rows = buffer_of(others, typenum_of(ops), n_others * n)

        self.memory, self.multipliers = aligned((book.width + 6) * n, weights.descr, False), np.empty(n)
        book.multiplier = <double*> cnp.PyArray_DATA(self.multipliers)
        book.panels = cnp.PyArray_BYTES(self.memory)
        book.origin = at(ops, book.panels, book.width * n)
        book.scale, book.factor = at(ops, book.origin, n), at(ops, book.origin, 2 * n)
        book.ones, book.low = at(ops, book.origin, 3 * n), at(ops, book.origin, 4 * n)
        book.high = at(ops, book.origin, 5 * n)
        if ops.itemsize == 4:
            lay_out(book, <const float*> book.weights, n_others, <const float*> other_rows, factors)
        else:
            lay_out(book, <const double*> book.weights, n_others, <const double*> other_rows, factors)

    @property
    def origin(self):
        """The point from which `search.winner_sums` measures its rows."""
        return self.memory[self.book.width * self.book.n_features:][:self.book.n_features]

    def learnt_weights(self):
        """What the panels hold now, in the user's units."""
        cdef cnp.ndarray weights = np.empty_like(self.weights)
        if self.book.ops.itemsize == 4:
            convert(&self.book, <float*> cnp.PyArray_DATA(weights), False)
        else:
            convert(&self.book, <double*> cnp.PyArray_DATA(weights), False)
        return weights

    cdef int check(self, Rows rows) except -1:
        if rows.table.n_features != self.book.n_features:
            raise ValueError(
                f"The rows have {rows.table.n_features} features, "
                f"but the prototypes have {self.book.n_features}."
            )
        if rows.table.indices != NULL and 4 * rows.entries_per_row < self.book.n_features:
            self._prepare_sparse()
        return 0

    def _prepare_sparse(self):
        cdef Book* book = &self.book
        cdef size i
        cdef cnp.ndarray memory = aligned(book.width + book.n_features, self.weights.dtype)
        cdef char* values = cnp.PyArray_BYTES(memory)
        if book.from_zero != NULL or book.metric != FNN_EUCLIDEAN:
            return
        for i in range(book.n_units):
            put(book.ops, values, i, exact_distance(book, at(book.ops, values, book.width), i))
        book.ops.axpy(book.n_features, -2, book.scale, at(book.ops, values, book.width))
        book.ops.multiply(book.n_features, book.factor, at(book.ops, values, book.width))
        self.sparse_memory, book.from_zero = memory, values

    cdef int prepare_screen(self) except -1:
        """It holds the GIL from the second test on, so threads that share a codebook are safe."""
        cdef Book* book = &self.book
        # A lone unit would be proved the winner even of a row that has no direction.
        if book.screen.groups != NULL or book.metric == FNN_MANHATTAN or book.n_units == 1:
            return 0
        cdef cnp.ndarray memory = aligned(
            (book.n_units + FNN_SCREEN_GROUP + 4) * (book.n_features + 1), SINGLE, False
        )
        if book.screen.groups != NULL:
            return 0
        self.screen_memory, book.centre = memory, cnp.PyArray_BYTES(memory)
        if book.ops.itemsize == 4:
            fill_screen(book, <const float*> book.weights)
        else:
            fill_screen(book, <const double*> book.weights)
        return 0


cdef RowState mask_missing(const Book* book, const real* raw, Query* query) noexcept nogil:
    cdef size k, n = book.n_features
    cdef real* x = <real*> query.room
    cdef real* factor = x + n
    cdef real* gate = factor + n
    cdef double weight, present = 0, whole = 0
    cdef int count = 0, infinite = 0
    for k in range(n):
        gate[k] = raw[k] == raw[k]
        x[k] = x[k] if raw[k] == raw[k] else 0
        count += raw[k] == raw[k]
        infinite += (raw[k] == <real> INFINITY) | (raw[k] == <real> -INFINITY)
    if infinite:
        return INFINITE
    if book.plain:
        factor, present, whole = gate, count, n
    for k in range(0 if book.plain else n):
        factor[k] = (<real*> book.factor)[k] * gate[k]
        weight = book.multiplier[k] * book.unit
        weight *= 1 if book.metric == FNN_MANHATTAN else weight
        whole, present = whole + weight, present + weight * gate[k]
    query.row.plain, query.row.factor, query.gate = False, factor, <char*> gate
    if book.metric != FNN_COSINE:
        query.present = present / whole
    return USABLE if present else BLANK


cdef RowState inspect_row(const Book* book, const char* raw, Query* query) noexcept nogil:
    cdef const fnn_ops* ops = book.ops
    cdef RowState state = USABLE
    cdef double square
    if not ops.all_finite(1, book.n_features, raw, book.n_features):
        if ops.itemsize == 4:
            state = mask_missing(book, <const float*> raw, query)
        else:
            state = mask_missing(book, <const double*> raw, query)
    if state == USABLE and book.metric == FNN_COSINE:
        square = ops.distance(FNN_EUCLIDEAN, book.n_features, raw, book.origin, book.multiplier)
        if square == 0:
            return BLANK
        query.row.inverse_length = 1 / sqrt(square)
    return state
