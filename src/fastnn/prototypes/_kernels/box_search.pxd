# What box_search_isa.pyx takes and gives. It is compiled once per instruction set, so its callers
# hold pointers to its functions.
from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int32_t, uint64_t

from .screen cimport ScreenUnits, Verdict

cdef enum:
    BOX_SIZE = 64  # units: four of the widest vectors, and a bit each in a word
    MAX_BATCH = 1024  # rows that are searched together, so that they share each load of a box
    # A wide row's sums are taken this many terms at a time. Its leftover is the root of a difference
    # of such sums, so their rounding weighs heavily.
    SHORT_SUM = 32


# Wide rows or units, rounded to a byte per feature.
cdef struct ByteRows:
    float* words  # (n_rows, n_words), four bytes each
    float* errors  # the length of what rounding changed, in steps of a byte

cdef struct Boxes
cdef struct Batch

ctypedef void (*PlaceFunction)(
    const Boxes* boxes, float* z, float* panel, float* squares, float* words, float* errors
) noexcept nogil
ctypedef bint (*BoxFunction)(const Boxes* boxes, const Batch* batch) noexcept nogil

cdef struct Boxes:
    size n_features
    size n_axes  # that rows are projected on, in whole groups; 0 if they are taken as they are
    const float* axes  # (n_axes / FNN_SCREEN_GROUP, n_features, FNN_SCREEN_GROUP), orthonormal
    size n_coordinates  # of a point
    size stride  # between points
    bint cosine
    float leftover_error, error  # the most that rounding changes a squared length, as shares of it
    ScreenUnits centres  # the mean point of each box; `longest` is that of all the units' points
    const float* sides  # (n_boxes, n_coordinates, 2): the low and the high end
    # (n_boxes, 1 + n_coordinates, BOX_SIZE): |q|^2, then -2q. Padding has an infinite |q|^2.
    const float* points
    const int32_t* units  # (n_boxes, BOX_SIZE): the number of each point's unit
    size n_words  # of a row of bytes; 0 if there are none
    float byte_gain  # steps of a byte in a length of 1
    ByteRows bytes  # of the units
    size rows_to_skip  # after a batch on which the bounds saved nothing; threads share it
    PlaceFunction place
    BoxFunction search

# The rows in hand. Each array is padded to whole panels.
cdef struct Batch:
    size n_rows
    bint want_pairs
    float* panels  # (n_panels, n_coordinates, PANEL): their points, for the centres
    float* points  # (n_rows, stride): the same, for the units
    float* squares  # the points' squared lengths; NaN for a row that has no point
    ByteRows bytes
    Verdict* verdicts  # on entry, `winner` is the box with the nearest centre
    uint64_t* visits  # (n_boxes, n_rows in whole words): a bit per box and row
    double budget  # in multiply-adds
    # The true distance from a row to a unit: squared, or 1 - cos.
    double (*measure)(const void* context, size row, size unit) noexcept nogil
    const void* context
