"""Prototypes, laid out for matching.

A codebook holds its units in up to three forms, each for one stage of best_match.pyx.

    screen.groups    (n_groups, 1 + n_features, FNN_SCREEN_GROUP)    float32, made on demand
    panels           (width / panel, n_features, panel)              the last may be narrower
    weights          (n_units, n_features)                           as given, for exact distances

A large one that meets many rows is also grouped into boxes (boxes.pyx).

In the panels, units lie across the vector lanes, so one row meets many units with no sum across
lanes. The online rules move the panels alone; `learnt_weights` reads them back.
"""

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
    isa_function,
    ops_for,
    real,
    round_up,
    typenum_of,
)

cnp.import_array()

cdef dict METRICS = {"euclidean": FNN_EUCLIDEAN, "manhattan": FNN_MANHATTAN, "cosine": FNN_COSINE}
cdef cnp.dtype SINGLE = np.dtype(np.float32)
MAX_UNITS = 1 << 24  # float32 lanes count this far

cdef enum:
    FEATURE_BLOCK = 144  # transposed at a time, through a buffer that stays in the first cache
    MAX_LANES = 16
    SPARSE_COST = 4  # a stored feature costs about this many dense ones
    GAUGED_PAIRS = 15  # enough for a median that a few wild rows cannot move
    # As powers of two: the widest spread that sets the scale, in usual gaps between rows; and the
    # most that a scale, or a wild value on that scale, may be in each dtype.
    SPREAD_EXPONENT = 20
    SCALE_EXPONENT_32 = 120
    WILD_EXPONENT_32 = 110
    EXPONENT_64 = 1000


cdef double power_of_two(const fnn_ops* ops, double near) noexcept nogil:
    cdef int exponent = 0, limit = SCALE_EXPONENT_32 if ops.itemsize == 4 else EXPONENT_64
    frexp(min(near, 1e300), &exponent)
    return ldexp(1, max(-limit, min(limit, exponent - 1)))


cdef void widen_range(size rows, size n, const real* x, real* low, real* high) noexcept nogil:
    cdef size _, k
    for _ in range(rows):
        for k in range(n):
            low[k] = x[k] if x[k] < low[k] else low[k]
            high[k] = x[k] if x[k] > high[k] else high[k]
        x += n


cdef double usual_gap(const CodebookView* view, size n_rows, const char* rows) noexcept nogil:
    """The median distance within a few pairs of different rows; infinite if it finds none."""
    cdef const fnn_ops* ops = view.ops
    cdef double[GAUGED_PAIRS] gaps
    cdef double gap
    cdef size pair, first, i, found = 0, n = view.n_features, n_pairs = min(GAUGED_PAIRS, n_rows // 2)
    for pair in range(n_pairs):
        first = pair * (n_rows // 2) // n_pairs
        gap = ops.distance(
            FNN_MANHATTAN, n, at(ops, rows, first * n), at(ops, rows, (n_rows - 1 - first) * n),
            view.multiplier,
        )
        if gap > 0:
            i, found = found, found + 1
            while i and gaps[i - 1] > gap:
                gaps[i], i = gaps[i - 1], i - 1
            gaps[i] = gap
    return gaps[(found - 1) // 2] if found else INFINITY


cdef void choose_scales(
    CodebookView* view, const double* feature_weights, size n_others, const real* others
) noexcept nogil:
    """From the raw ranges in `low` and `high`, which it then rescales."""
    cdef real* origin = <real*> view.origin
    cdef real* lows = <real*> view.low
    cdef real* highs = <real*> view.high
    cdef size k
    cdef int wild_exponent = WILD_EXPONENT_32 if real is float else EXPONENT_64
    cdef double low, high, scale, spread = 0, magnitude = 0
    for k in range(view.n_features):
        low, high = lows[k], highs[k]
        view.multiplier[k] = 1 if feature_weights == NULL else feature_weights[k]
        if view.metric != FNN_MANHATTAN:
            view.multiplier[k] = sqrt(view.multiplier[k])
        if view.metric != FNN_COSINE:
            spread = max(spread, view.multiplier[k] * (high - low))
            if high - low <= 0.5 * min(fabs(low), fabs(high)):  # then x - low is exact (Sterbenz)
                origin[k] = lows[k]
        magnitude = max(magnitude, view.multiplier[k] * max(fabs(low), fabs(high)))
    # A wild value must not make the squares of the usual gaps vanish. Its own may overflow.
    if view.metric != FNN_COSINE and spread > 0:
        scale = ldexp(usual_gap(view, n_others, <const char*> others), SPREAD_EXPONENT)
        spread = min(spread, max(scale, ldexp(spread, -wild_exponent)))
    view.distance_unit = power_of_two(view.ops, spread or magnitude or 1)

    for k in range(view.n_features):
        low, high = <double> lows[k] - origin[k], <double> highs[k] - origin[k]
        view.multiplier[k] /= view.distance_unit
        scale = power_of_two(view.ops, view.multiplier[k] or 1 / (max(fabs(low), fabs(high)) or 1))
        (<real*> view.scale)[k] = <real> scale
        (<real*> view.factor)[k] = <real> (view.multiplier[k] / scale)
        (<real*> view.ones)[k] = 1
        lows[k], highs[k] = <real> (low * scale), <real> (high * scale)
    if view.metric != FNN_MANHATTAN:
        view.ops.multiply(view.n_features, view.factor, view.factor)
    if view.metric == FNN_COSINE:
        view.distance_unit = 1


cdef void widen_limits_to(CodebookView* view, const real* raw) noexcept nogil:
    cdef size k
    cdef real value
    for k in range(view.n_features):
        value = <real> ((<double> raw[k] - (<real*> view.origin)[k]) * (<real*> view.scale)[k])
        widen_range(1, 1, &value, <real*> view.low + k, <real*> view.high + k)


cdef void widen_limits(CodebookView* view, const char* raw) noexcept nogil:
    """Make `low` and `high`, which hold a Mexican hat's units, take in this row."""
    if view.ops.itemsize == 4:
        widen_limits_to(view, <const float*> raw)
    else:
        widen_limits_to(view, <const double*> raw)


cdef void measure_shortest(CodebookView* view, const real* weights) noexcept nogil:
    cdef size unit, n = view.n_features
    cdef double square
    view.shortest = INFINITY
    if view.metric == FNN_COSINE:
        for unit in range(view.n_units):
            square = view.ops.distance(
                FNN_EUCLIDEAN, n, weights + unit * n, view.origin, view.multiplier
            )
            view.shortest = min(view.shortest, square or INFINITY)


cdef void measure_from_zero(const CodebookView* view, real* out) noexcept nogil:
    """Fill `out`, which starts as zeros, as `from_zero` describes."""
    cdef real* gains = out + view.width
    cdef size unit
    for unit in range(view.n_units):
        out[unit] = <real> exact_distance(view, <char*> gains, unit)  # they are still a row of zeros
    view.ops.axpy(view.n_features, -2, view.scale, gains)
    view.ops.multiply(view.n_features, view.factor, gains)


cdef void convert_block(
    const CodebookView* view, size unit, size k, real* weights, real* block, bint to_panels
) noexcept nogil:
    """A vector's worth of units, and at most FEATURE_BLOCK features from k, by way of `block`."""
    cdef const fnn_ops* ops = view.ops
    cdef const real* origin = <real*> view.origin + k
    cdef const real* scale = <real*> view.scale + k
    cdef size i, j, n = view.n_features, run = min(FEATURE_BLOCK, n - k)
    cdef size count = min(ops.lanes, view.n_units - unit), stride = unit_stride(view, unit)
    cdef real* columns = <real*> unit_column(view, unit) + k * stride
    weights += unit * n + k
    if to_panels:
        for i in range(count):
            ops.standardize(run, weights + i * n, sizeof(real), origin, scale, block + i * FEATURE_BLOCK)
        ops.transpose(count, run, block, FEATURE_BLOCK, columns, stride)
        return
    ops.transpose(run, count, columns, stride, block, FEATURE_BLOCK)
    for i in range(count):
        for j in range(run):
            weights[i * n + j] = block[i * FEATURE_BLOCK + j] / scale[j] + origin[j]


cdef void convert(const CodebookView* view, real* weights, bint to_panels) noexcept nogil:
    cdef real[MAX_LANES * FEATURE_BLOCK] block
    cdef size run, unit = 0
    while unit < view.n_units:
        for run in range(ceil_div(view.n_features, FEATURE_BLOCK)):
            convert_block(view, unit, run * FEATURE_BLOCK, weights, block, to_panels)
        unit += view.ops.lanes


cdef void lay_out(
    CodebookView* view, const real* weights, size n_others, const real* others,
    const double* feature_weights,
) noexcept nogil:
    cdef size k, n = view.n_features
    for k in range(n):
        (<real*> view.low)[k], (<real*> view.high)[k] = INFINITY, -INFINITY
        (<real*> view.origin)[k] = 0
    widen_range(view.n_units, n, weights, <real*> view.low, <real*> view.high)
    widen_range(n_others, n, others, <real*> view.low, <real*> view.high)
    choose_scales(view, feature_weights, n_others, others)
    convert(view, <real*> weights, True)
    measure_shortest(view, weights)


cdef void fill_screen(CodebookView* view, const real* weights) noexcept nogil:
    """Units are centred on their mean, which keeps the scores small. A cosine's have length 1."""
    cdef size group, slot, unit, k, n = view.n_features
    cdef real* centre = <real*> view.centre
    cdef real* scale = centre + n
    cdef float* groups = <float*> (scale + n)
    cdef float* out
    cdef (const real*)[FNN_SCREEN_GROUP] rows
    cdef double[FNN_SCREEN_GROUP] gains
    cdef double middle, factor, square, shortest = INFINITY, second = INFINITY, longest = 0
    memset(centre, 0, n * sizeof(real))
    for k in range(n):
        scale[k] = <real> view.multiplier[k]
    if view.metric != FNN_COSINE:
        for unit in range(view.n_units):
            view.ops.axpy(n, 1.0 / view.n_units, weights + unit * n, centre)
    for group in range(ceil_div(view.n_units, FNN_SCREEN_GROUP)):
        out = groups + group * FNN_SCREEN_GROUP * (n + 1)
        for slot in range(FNN_SCREEN_GROUP):
            unit = group * FNN_SCREEN_GROUP + slot
            rows[slot], gains[slot], out[slot] = centre, -2, INFINITY
            if unit >= view.n_units:
                continue
            rows[slot] = weights + unit * n
            square = view.ops.distance(FNN_EUCLIDEAN, n, rows[slot], centre, view.multiplier)
            if view.metric == FNN_COSINE:
                gains[slot], square = -2 / sqrt(square) if square else 0, 1
            out[slot], longest = <float> square, max(longest, square)
            second, shortest = min(second, max(shortest, square)), min(shortest, square)
        for k in range(n):
            out += FNN_SCREEN_GROUP
            middle, factor = centre[k], view.multiplier[k]
            for slot in range(FNN_SCREEN_GROUP):
                out[slot] = <float> (gains[slot] * ((rows[slot][k] - middle) * factor))
    view.screen = ScreenUnits(view.n_units, n, groups, sqrt(longest), sqrt(second))


cdef void adopt(CodebookView* view, real* weights) noexcept nogil:
    convert(view, weights, False)
    convert(view, weights, True)  # the way back may have rounded
    measure_shortest(view, weights)
    view.boxes = NULL  # they no longer hold their units
    if view.screen.groups != NULL:
        fill_screen(view, weights)


cdef void adopt_panels(CodebookView* view) noexcept nogil:
    """Overwrite the weights with what the panels have learnt, so that they can be searched again."""
    if view.ops.itemsize == 4:
        adopt(view, <float*> view.weights)
    else:
        adopt(view, <double*> view.weights)


cdef const fnn_ops* screened_by = NULL
cdef ScreenFunction screen_in_use


cdef ScreenFunction screen_for(const fnn_ops* singles) except NULL:
    """For the table in use. A stream makes a codebook per call, so the last answer is kept."""
    global screened_by, screen_in_use
    if singles != screened_by:
        screen_in_use = <ScreenFunction> isa_function("fastnn.prototypes._kernels.screen", "screen")
        screened_by = singles
    return screen_in_use


cdef class Codebook:
    """Codebook(weights, metric="euclidean", feature_weights=None, others=None)

    `weights` has a finite row per unit, and must not change. A codebook that will learn also takes
    `others`, rows like those that it will meet, so that its scale suits them too.
    """

    def __cinit__(self, cnp.ndarray weights not None, str metric="euclidean", feature_weights=None,
                  cnp.ndarray others=None):
        cdef CodebookView* view = &self.view
        cdef const fnn_ops* ops = ops_for(weights.descr)
        cdef const double* factors = NULL
        cdef const char* other_rows = NULL
        cdef size n, n_others = 0
        if weights.ndim != 2 or not weights.size or len(weights) > MAX_UNITS:
            raise ValueError(f"Prototypes must form a matrix of 1 to {MAX_UNITS:,} rows.")
        view.ops, view.n_units, view.n_features = ops, weights.shape[0], weights.shape[1]
        n, view.width = view.n_features, round_up(view.n_units, ops.lanes)
        self.weights, view.weights = weights, buffer_of(weights, typenum_of(ops), view.n_units * n)
        view.metric, view.singles = METRICS[metric], ops_for(SINGLE)
        view.run_screen = screen_for(view.singles)
        view.plain = view.metric == FNN_EUCLIDEAN and feature_weights is None
        if feature_weights is not None:
            factors = <double*> buffer_of(feature_weights, cnp.NPY_FLOAT64, n)
        if others is not None:
            n_others = len(others)
            other_rows = buffer_of(others, typenum_of(ops), n_others * n)

        self.memory, self.multipliers = aligned((view.width + 6) * n, weights.descr, False), np.empty(n)
        view.multiplier = <double*> cnp.PyArray_DATA(self.multipliers)
        view.panels = cnp.PyArray_BYTES(self.memory)
        view.origin = at(ops, view.panels, view.width * n)
        view.scale, view.factor = at(ops, view.origin, n), at(ops, view.origin, 2 * n)
        view.ones, view.low = at(ops, view.origin, 3 * n), at(ops, view.origin, 4 * n)
        view.high = at(ops, view.origin, 5 * n)
        if ops.itemsize == 4:
            lay_out(view, <const float*> view.weights, n_others, <const float*> other_rows, factors)
        else:
            lay_out(view, <const double*> view.weights, n_others, <const double*> other_rows, factors)

    @property
    def origin(self):
        """The point from which `search.winner_sums` measures its rows."""
        return self.memory[self.view.width * self.view.n_features:][:self.view.n_features]

    def learnt_weights(self):
        """What the panels hold now, in the user's units."""
        cdef cnp.ndarray weights = np.empty_like(self.weights)
        if self.view.ops.itemsize == 4:
            convert(&self.view, <float*> cnp.PyArray_DATA(weights), False)
        else:
            convert(&self.view, <double*> cnp.PyArray_DATA(weights), False)
        return weights

    cdef int check(self, Rows rows) except -1:
        if rows.table.n_features != self.view.n_features:
            raise ValueError(
                f"The rows have {rows.table.n_features} features, "
                f"but the prototypes have {self.view.n_features}."
            )
        if rows.table.indices != NULL and SPARSE_COST * rows.entries_per_row < self.view.n_features:
            self._prepare_sparse()
        return 0

    def _prepare_sparse(self):
        cdef CodebookView* view = &self.view
        cdef cnp.ndarray memory = aligned(view.width + view.n_features, self.weights.dtype)
        cdef char* values = cnp.PyArray_BYTES(memory)
        if view.from_zero != NULL or view.metric != FNN_EUCLIDEAN:
            return
        if view.ops.itemsize == 4:
            measure_from_zero(view, <float*> values)
        else:
            measure_from_zero(view, <double*> values)
        self.sparse_memory, view.from_zero = memory, values

    cdef int prepare_screen(self) except -1:
        """It holds the GIL from the second test on, so threads that share a codebook are safe."""
        cdef CodebookView* view = &self.view
        # A lone unit would be proved the winner even of a row that has no direction.
        if view.screen.groups != NULL or view.metric == FNN_MANHATTAN or view.n_units == 1:
            return 0
        cdef cnp.ndarray memory = aligned(
            (view.n_units + FNN_SCREEN_GROUP + 4) * (view.n_features + 1), SINGLE, False
        )
        if view.screen.groups != NULL:
            return 0
        self.screen_memory, view.centre = memory, cnp.PyArray_BYTES(memory)
        if view.ops.itemsize == 4:
            fill_screen(view, <const float*> view.weights)
        else:
            fill_screen(view, <const double*> view.weights)
        return 0


cdef RowState mask_missing(const CodebookView* view, const real* raw, Query* query) noexcept nogil:
    cdef size k, n = view.n_features
    cdef real* x = <real*> query.scratch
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
    if view.plain:
        factor, present, whole = gate, count, n
    for k in range(0 if view.plain else n):
        factor[k] = (<real*> view.factor)[k] * gate[k]
        weight = view.multiplier[k] * view.distance_unit
        weight *= 1 if view.metric == FNN_MANHATTAN else weight
        whole, present = whole + weight, present + weight * gate[k]
    query.row.plain, query.row.factor, query.gate = False, factor, <char*> gate
    if view.metric != FNN_COSINE:
        query.present = present / whole
    return USABLE if present else BLANK


cdef RowState inspect_row(const CodebookView* view, const char* raw, Query* query) noexcept nogil:
    cdef const fnn_ops* ops = view.ops
    cdef RowState state = USABLE
    cdef double square
    if not ops.all_finite(1, view.n_features, raw, view.n_features):
        if ops.itemsize == 4:
            state = mask_missing(view, <const float*> raw, query)
        else:
            state = mask_missing(view, <const double*> raw, query)
    if state == USABLE and view.metric == FNN_COSINE:
        square = ops.distance(FNN_EUCLIDEAN, view.n_features, raw, view.origin, view.multiplier)
        if square == 0:
            return BLANK
        query.row.inverse_length = 1 / sqrt(square)
    return state
