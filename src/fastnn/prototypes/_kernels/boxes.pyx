"""Groups a large codebook's units into boxes, and hands rows to box_search_isa.pyx.

The boxes are the leaves of a tree that splits the units in two, again and again, so they need
no grid and do not mind a twisted one. Where the bounds save nothing, as on random rows, the search
gives up and leaves the next rows to the screen. Both find the same units.

    scratch    (box_scratch,)    float32: the arrays of a `Batch`, then room to place a panel of rows
"""

cimport numpy as cnp
from libc.float cimport FLT_EPSILON, FLT_MIN
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, uint64_t

import numpy as np

from ..._core._kernels.simd cimport (
    FNN_COSINE,
    FNN_SCREEN_GROUP,
    aligned,
    at,
    ceil_div,
    isa_function,
    round_up,
)
from .box_search cimport BOX_SIZE, SHORT_SUM, Batch, Boxes, BoxFunction, ByteRows, PlaceFunction
from .codebook cimport exact_distance
from .partition cimport principal_axes, sort_into_leaves
from .screen cimport ScreenUnits

cnp.import_array()


cdef extern from * nogil:
    int RELAXED "__ATOMIC_RELAXED"
    size atomic_load "__atomic_load_n"(size* value, int order)
    void atomic_store "__atomic_store_n"(size* value, size new, int order)


cdef enum:
    WIDEST_POINT = 128  # wider rows are projected
    WIDEST_BYTES = 32_000  # the squared distance of wider rows of bytes could overflow
    N_AXES = 60  # whole groups; on images, more would cost more than the few units that they rule out
    AXES_SAMPLE = 256  # units; the axes need only be near the principal ones
    POINT_PADDING = 16  # whole vectors on every instruction set
    OTHER_ROUNDINGS = 12  # outside the sums: centring, scaling and narrowing to float32
    ROW_WORK = 5000  # the upkeep of a row, in the screen's multiply-adds
    SKIPPED_BATCHES = 64  # for each that was given up, which so costs under 2%

cdef double LEAST_BYTE_RANGE = 1e-15  # which keeps `byte_gain` finite


cdef struct RawRows:
    const CodebookView* view
    const char* x
    size stride


cdef inline size point_stride(const CodebookView* view) noexcept nogil:
    return round_up(N_AXES + 1 if view.n_features > WIDEST_POINT else view.n_features, POINT_PADDING)


cdef inline size byte_words(const CodebookView* view) noexcept nogil:
    if not WIDEST_POINT < view.n_features <= WIDEST_BYTES:
        return 0
    return round_up(ceil_div(view.n_features, 4), POINT_PADDING)


cdef inline size placing_floats(const CodebookView* view) noexcept nogil:
    return view.singles.panel * (view.n_features + byte_words(view))


cdef void place_rows(
    const Boxes* boxes, const RawRows* rows, size first, const Batch* out, float* panel, float* z
) noexcept nogil:
    """Fill in a panel's worth of `out`, from row `first`. `z` has room for `placing_floats`."""
    cdef const CodebookView* view = rows.view
    cdef size n = view.n_features, width = view.singles.panel, count = min(width, out.n_rows - first)
    cdef float* words = z + n * width
    view.ops.screen_rows(
        count, n, at(view.ops, rows.x, first * rows.stride), rows.stride, view.centre,
        at(view.ops, view.centre, n), z,
    )
    boxes.place(boxes, z, panel, out.squares + first, words, out.bytes.errors + first)
    view.singles.transpose(
        boxes.n_coordinates, count, panel, width, out.points + first * boxes.stride, boxes.stride
    )
    view.singles.transpose(
        boxes.n_words, count, words, width, out.bytes.words + first * boxes.n_words, boxes.n_words
    )


cdef cnp.ndarray prepare_projection(Boxes* boxes, Codebook codebook):
    """For wide rows. Returns the axes, which `boxes` points into."""
    cdef const CodebookView* view = &codebook.view
    cdef size n = view.n_features
    sample = codebook.weights[np.linspace(0, view.n_units - 1, AXES_SAMPLE).astype(np.intp)]
    centre = codebook.screen_memory.view(np.uint8)[:sample[0].nbytes].view(sample.dtype)
    with np.errstate(all="ignore"):  # `place_units` refuses those that are out of range
        sample = (sample.astype(np.float64) - centre) * codebook.multipliers
        if boxes.cosine:
            sample /= np.linalg.norm(sample, axis=1, keepdims=True)
        largest = max(np.abs(sample).max(), LEAST_BYTE_RANGE)
        groups = principal_axes(sample / largest, N_AXES).reshape(-1, FNN_SCREEN_GROUP, n)
    cdef cnp.ndarray axes = np.ascontiguousarray(groups.swapaxes(1, 2), np.float32)
    boxes.axes, boxes.n_axes, boxes.n_coordinates = <float*> cnp.PyArray_DATA(axes), N_AXES, N_AXES + 1
    boxes.n_words, boxes.byte_gain = byte_words(view), 127 / largest
    # One sum for each axis, whose errors add up as the sides of a box do, and one for the length.
    cdef size roundings = SHORT_SUM + n // SHORT_SUM + OTHER_ROUNDINGS
    boxes.leftover_error = FLT_EPSILON * (sqrt(N_AXES) + 1) * roundings
    return axes


cdef tuple place_units(Boxes* boxes, const CodebookView* view):
    """Their points and the memory of `boxes.bytes`; None if a unit has no point."""
    cdef size first = 0, panel = view.singles.panel, padded = round_up(view.n_units, panel)
    cdef float[::1] room = aligned(boxes.stride * panel + placing_floats(view), np.float32, False)
    cdef float[::1] squares = np.empty(padded, np.float32)
    cdef float[::1] rounded = aligned(padded * (boxes.n_words + 1), np.float32, False)
    cdef float[:, ::1] points = aligned(view.n_units * boxes.stride, "f4").reshape(view.n_units, -1)
    cdef RawRows units = RawRows(view, view.weights, view.n_features)
    cdef Batch out
    out.n_rows, out.points, out.squares = view.n_units, &points[0, 0], &squares[0]
    boxes.bytes = out.bytes = ByteRows(&rounded[0], &rounded[padded * boxes.n_words])
    while first < view.n_units:
        place_rows(boxes, &units, first, &out, &room[0], &room[boxes.stride * panel])
        first += panel
    boxes.centres.longest = sqrt(np.max(squares)) * (1 + boxes.error)
    return None if np.isnan(squares).any() else (points, rounded)


cdef void fill_box(
    const Boxes* boxes, const float* points, size count, const int32_t* units,
    float* out, float* centre, float* sides,
) noexcept nogil:
    """One box of `Boxes.points` and `Boxes.sides`, and its column of `Boxes.centres`."""
    cdef size i, k, n = boxes.n_coordinates
    cdef float[WIDEST_POINT] low, high, total
    cdef const float* point
    for k in range(n):
        low[k], high[k], total[k] = INFINITY, -INFINITY, 0
    for i in range(BOX_SIZE):
        out[i] = 0 if i < count else INFINITY
    for i in range(count):
        point = points + units[i] * boxes.stride
        for k in range(n):
            low[k], high[k] = min(low[k], point[k]), max(high[k], point[k])
            total[k] += point[k]
        for k in range(n):
            out[(1 + k) * BOX_SIZE + i] = -2 * point[k]
    centre[0] = 0
    for k in range(n):
        for i in range(BOX_SIZE):
            out[i] += out[(1 + k) * BOX_SIZE + i] * out[(1 + k) * BOX_SIZE + i] / 4
        sides[2 * k], sides[2 * k + 1] = low[k], high[k]
        centre[0] += (total[k] / count) * (total[k] / count)
        centre[(1 + k) * FNN_SCREEN_GROUP] = -2 * total[k] / count


cdef tuple fill_boxes(Boxes* boxes, const CodebookView* view, float[:, ::1] points):
    """Returns the arrays that `boxes` points into."""
    cdef size box, first, n = boxes.n_coordinates, n_boxes = ceil_div(view.n_units, BOX_SIZE)
    cdef size n_groups = ceil_div(n_boxes, FNN_SCREEN_GROUP)
    cdef int32_t[::1] units = sort_into_leaves(view.singles, points, BOX_SIZE)
    cdef float[::1] out = aligned(n_boxes * (1 + n) * BOX_SIZE, np.float32)
    cdef float[:, :, ::1] centres = np.zeros((n_groups, 1 + n, FNN_SCREEN_GROUP), np.float32)
    cdef float[::1] sides = np.empty(n_boxes * n * 2, np.float32)
    centres[n_groups - 1, 0, :] = INFINITY
    for box in range(n_boxes):
        first = box * BOX_SIZE
        fill_box(
            boxes, &points[0, 0], min(BOX_SIZE, view.n_units - first), &units[first],
            &out[first * (1 + n)], &centres[box // FNN_SCREEN_GROUP, 0, box % FNN_SCREEN_GROUP],
            &sides[box * n * 2],
        )
    boxes.centres = ScreenUnits(n_boxes, n, &centres[0, 0, 0], boxes.centres.longest, 0)
    boxes.sides, boxes.points, boxes.units = &sides[0], &out[0], &units[0]
    return units, out, centres, sides


cdef int prepare_boxes(Codebook codebook) except -1:
    """If they suit the codebook, and only once: a thread that comes meanwhile uses the screen."""
    cdef CodebookView* view = &codebook.view
    cdef size k, n = view.n_features
    codebook.prepare_screen()
    if codebook.box_memory is not None or view.screen.groups == NULL or not suits_boxes(view):
        return 0
    codebook.box_memory = ()
    for k in range(n):
        if 0 < view.multiplier[k] < FLT_MIN:  # `screen_rows` would round it by more than is allowed for
            return 0
    cdef cnp.ndarray axes = None, memory = np.zeros(sizeof(Boxes), np.uint8)
    cdef Boxes* boxes = <Boxes*> cnp.PyArray_DATA(memory)
    boxes.place = <PlaceFunction> isa_function("fastnn.prototypes._kernels.box_search", "place")
    boxes.search = <BoxFunction> isa_function("fastnn.prototypes._kernels.box_search", "search")
    boxes.n_features = boxes.n_coordinates = n
    boxes.stride, boxes.cosine = point_stride(view), view.metric == FNN_COSINE
    if n > WIDEST_POINT:
        axes = prepare_projection(boxes, codebook)
    boxes.error = 2 * boxes.leftover_error + FLT_EPSILON * (1.5 * boxes.n_coordinates + OTHER_ROUNDINGS)
    placed = place_units(boxes, view)
    if placed is not None:
        codebook.box_memory = memory, axes, placed[1], fill_boxes(boxes, view, placed[0])
        view.boxes = boxes
    return 0


def rows_skipping_boxes(Codebook codebook not None):
    """How many of the next rows are left to the screen; None if the codebook has no boxes."""
    cdef const Boxes* boxes = <Boxes*> codebook.view.boxes
    return None if boxes == NULL else max(0, boxes.rows_to_skip)


cdef size box_scratch(const CodebookView* view) noexcept nogil:
    """The floats of working space that `search_boxes` needs, even if the boxes are yet to come."""
    if not suits_boxes(view):
        return 0
    cdef size per_row = 2 * point_stride(view) + byte_words(view) + 2 + sizeof(Verdict) // sizeof(float)
    return batch_rows(view) * per_row + visit_floats(view) + placing_floats(view)


cdef inline size visit_floats(const CodebookView* view) noexcept nogil:
    cdef size n_boxes = ceil_div(view.n_units, BOX_SIZE)
    return round_up(n_boxes * batch_rows(view) // (8 * sizeof(float)), POINT_PADDING)


cdef double measure(const void* context, size row, size unit) noexcept nogil:
    cdef const RawRows* rows = <const RawRows*> context
    return exact_distance(rows.view, at(rows.view.ops, rows.x, row * rows.stride), unit)


cdef const Verdict* search_boxes(
    const CodebookView* view, size count, const char* x, size stride, bint want_pairs, float* scratch
) noexcept nogil:
    """A verdict on each of at most `batch_rows` rows, or NULL if the screen would be faster."""
    cdef Boxes* boxes = <Boxes*> view.boxes
    cdef size skip = atomic_load(&boxes.rows_to_skip, RELAXED)
    if skip > 0:
        atomic_store(&boxes.rows_to_skip, skip - count, RELAXED)
        return NULL
    cdef size rows, first = 0, n = boxes.n_coordinates, most = batch_rows(view)
    cdef RawRows raw = RawRows(view, x, stride)
    cdef Batch batch
    batch.n_rows, batch.want_pairs, batch.measure, batch.context = count, want_pairs, measure, &raw
    batch.panels, batch.points = scratch, scratch + most * boxes.stride
    batch.squares = batch.points + most * boxes.stride
    batch.bytes = ByteRows(batch.squares + 2 * most, batch.squares + most)
    batch.verdicts = <Verdict*> (batch.bytes.words + most * boxes.n_words)
    batch.visits = <uint64_t*> (batch.verdicts + most)
    cdef float* room = <float*> batch.visits + visit_floats(view)
    batch.budget = count * (
        view.n_units * (view.n_features + 2.0)
        - (ROW_WORK + boxes.n_axes * view.n_features + 3 * boxes.centres.n_units * (n + 2))
    )
    while first < count:
        rows = min(view.singles.panel, count - first)
        place_rows(boxes, &raw, first, &batch, batch.panels + first * n, room)
        view.run_screen(&boxes.centres, False, rows, batch.panels + first * n, batch.verdicts + first)
        first += rows
    if boxes.search(boxes, &batch):
        return batch.verdicts
    atomic_store(&boxes.rows_to_skip, SKIPPED_BATCHES * count, RELAXED)
    return NULL
