"""The principal axes of a codebook's units, and a tree that splits them by two means at a time.

Both are rough, because a batch map makes them anew in each epoch, and only the speed of the search
depends on them. Neither calls BLAS, whose threads would compete with the team's.
"""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t
from libc.string cimport memcpy

import numpy as np

from ..._core._kernels.simd cimport ceil_div, ops_for, round_up, wide_product

cnp.import_array()

cdef enum:
    PADDING = 8  # whole vectors of doubles on every instruction set
    POWER_STEPS = 2
    SPLIT_SAMPLE = 64  # points that choose a split
    LLOYD_STEPS = 3
    MOST_UNEVEN = 8  # the smaller side of a split has at least one part in this many

# A row that has less than this share of its length outside the earlier ones adds no direction.
cdef double LEAST_NEW_SHARE = 1e-9


cdef cnp.ndarray product(const fnn_ops* ops, cnp.ndarray a, cnp.ndarray b):
    cdef cnp.ndarray out = np.empty((a.shape[0], b.shape[1]))
    wide_product(
        ops, a.shape[0], b.shape[1], a.shape[1], cnp.PyArray_BYTES(a), a.shape[1], cnp.PyArray_BYTES(b),
        b.shape[1], cnp.PyArray_BYTES(out), b.shape[1], False,
    )
    return out


cdef void orthonormalize(const fnn_ops* ops, double[:, ::1] rows) noexcept nogil:
    """Gram-Schmidt, twice over for accuracy. A row that adds no direction becomes zero."""
    cdef size i, j, _, n = rows.shape[1]
    cdef double before, length, gain
    cdef double* row
    for i in range(rows.shape[0]):
        row = &rows[i, 0]
        before = sqrt(ops.dot(n, row, row))
        for _ in range(2):
            for j in range(i):
                ops.axpy(n, -ops.dot(n, row, &rows[j, 0]), &rows[j, 0], row)
        length = sqrt(ops.dot(n, row, row))
        gain = 1 / length if length > LEAST_NEW_SHARE * max(before, LEAST_NEW_SHARE) else 0
        for j in range(n):
            row[j] *= gain


cdef cnp.ndarray principal_axes(cnp.ndarray sample, size count):
    """Orthonormal or zero rows that span about the first `count` axes of a centred float64 sample,
    whose length is a multiple of PADDING and whose values are at most 1.

    It is the power method, from some of the rows.
    """
    cdef const fnn_ops* ops = ops_for(sample.descr)
    cdef size _, n = sample.shape[1]
    rows = np.zeros((len(sample), round_up(n, PADDING)))
    rows[:, :n] = sample
    columns, axes = rows.T.copy(), rows[::len(sample) // count][:count].copy()
    for _ in range(POWER_STEPS):
        axes = product(ops, product(ops, axes, columns), rows)
        orthonormalize(ops, axes)
    return axes[:, :n]


cdef struct Keyed:
    float key
    int32_t point

cdef struct Tree:
    const fnn_ops* ops
    const float* points
    size width, leaf_size
    float* sample  # (SPLIT_SAMPLE, width)
    float* mean
    float* direction


cdef inline const float* point_of(const Tree* tree, Keyed item) noexcept nogil:
    return tree.points + item.point * tree.width


cdef inline void combine(const Tree* tree, const float* shares, float* out) noexcept nogil:
    """The sum of the sample's points, each times its share."""
    wide_product(
        tree.ops, 1, tree.width, SPLIT_SAMPLE, <char*> shares, 0, <char*> tree.sample, tree.width,
        <char*> out, tree.width, False,
    )


cdef float choose_cut(const Tree* tree, const Keyed* items, size count, float* direction) noexcept nogil:
    """The plane between two means of a sample: its `direction`, and how far along that it lies."""
    cdef const fnn_ops* ops = tree.ops
    cdef size i, _, n_above, n = tree.width
    cdef float[SPLIT_SAMPLE] along, shares
    cdef float above, below, cut = 0
    for i in range(SPLIT_SAMPLE):
        memcpy(tree.sample + i * n, point_of(tree, items[i * count // SPLIT_SAMPLE]), n * sizeof(float))
        shares[i] = 1.0 / SPLIT_SAMPLE
    combine(tree, shares, tree.mean)
    for i in range(SPLIT_SAMPLE):
        ops.axpy(n, -1, tree.mean, tree.sample + i * n)
        along[i] = <float> -ops.dot(n, tree.sample + i * n, tree.sample + i * n)
    memcpy(direction, tree.sample + ops.smallest(SPLIT_SAMPLE, along) * n, n * sizeof(float))
    ops.dots(SPLIT_SAMPLE, n, tree.sample, direction, along)  # towards the point that is farthest out
    for _ in range(LLOYD_STEPS):
        n_above = 0
        for i in range(SPLIT_SAMPLE):
            n_above += along[i] > cut
        above, below = 1.0 / max(1, n_above), 1.0 / max(1, SPLIT_SAMPLE - n_above)
        for i in range(SPLIT_SAMPLE):
            shares[i] = above if along[i] > cut else -below
        combine(tree, shares, direction)
        ops.dots(SPLIT_SAMPLE, n, tree.sample, direction, along)
        for i in range(SPLIT_SAMPLE):
            shares[i] = abs(shares[i]) / 2
        cut = <float> ops.dot(SPLIT_SAMPLE, shares, along)
    return cut + <float> ops.dot(n, tree.mean, direction)


cdef inline size move_ahead(Keyed* items, size count, float pivot, bint or_equal) noexcept nogil:
    """Put the keys below the pivot first, with no branch on them, and count them."""
    cdef size i, below = 0
    cdef Keyed item
    for i in range(count):
        item = items[i]
        items[i] = items[below]
        items[below] = item
        below += not item.key > pivot if or_equal else item.key < pivot
    return below


cdef void select_lowest(Keyed* items, size count, size wanted) noexcept nogil:
    """Quickselect: put the `wanted` lowest keys first."""
    cdef size below
    cdef float a, b, c, pivot
    while 0 < wanted < count:
        a, b, c = items[count // 4].key, items[count // 2].key, items[3 * count // 4].key
        pivot = max(min(a, b), min(max(a, b), c))
        below = move_ahead(items, count, pivot, False)
        if below == 0:
            below = min(wanted, move_ahead(items, count, pivot, True))
        if below > wanted:
            count = below
        else:
            items, count, wanted = items + below, count - below, wanted - below


cdef void split(const Tree* tree, Keyed* items, size count) noexcept nogil:
    if count <= tree.leaf_size:
        return
    cdef size i, below = 0, n_leaves = ceil_div(count, tree.leaf_size)
    cdef float cut = choose_cut(tree, items, count, tree.direction)
    for i in range(count):
        items[i].key = <float> tree.ops.dot(tree.width, point_of(tree, items[i]), tree.direction)
        below += items[i].key < cut
    # The cut moves to leave whole leaves before it, and enough on each side for a shallow tree.
    cdef size least = ceil_div(n_leaves, MOST_UNEVEN)
    cdef size leaves = (below + tree.leaf_size // 2) // tree.leaf_size
    cdef size half = max(least, min(leaves, n_leaves - least)) * tree.leaf_size
    select_lowest(items, count, half)
    split(tree, items, half)
    split(tree, items + half, count - half)


cdef cnp.ndarray sort_into_leaves(const fnn_ops* singles, float[:, ::1] points, size leaf_size):
    """The numbers of the points, as int32, so that each run of `leaf_size` lies close together.
    The points are padded with zeros to whole vectors."""
    cdef float[:, ::1] sample = np.empty((SPLIT_SAMPLE + 2, points.shape[1]), np.float32)
    cdef Tree tree = Tree(
        singles, &points[0, 0], points.shape[1], leaf_size, &sample[0, 0], &sample[SPLIT_SAMPLE, 0],
        &sample[SPLIT_SAMPLE + 1, 0],
    )
    cdef cnp.ndarray items = np.arange(points.shape[0], dtype=np.int32).repeat(2)
    split(&tree, <Keyed*> cnp.PyArray_DATA(items), points.shape[0])
    return items[1::2].copy()
