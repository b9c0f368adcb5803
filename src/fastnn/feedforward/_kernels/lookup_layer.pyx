"""The first layer on a table's encoded rows, at a cost that follows the features.

The layer's inputs are a number's trend and ramps, and a category's flags, but they are never
formed. Ramps times their weights are an interpolation between running sums of the weights, and a
flag picks one row of them. So after each step the weights become a lookup table, with a row for
each knot or level. A data row is a float32 position per feature, and reads two table rows for a
number and one for a category. The gradient is gathered in the same way, then folded back.
"""

cimport numpy as cnp

import numpy as np

from ..._core._kernels.rows cimport dense_row, prefetch_ahead, row_at
from ..._core._kernels.simd cimport at, fnn_ops, real
from .network cimport Layer, Network, panel_offset, panel_width
from .tape cimport MAX_TILE

cnp.import_array()


cdef inline void find_rows(
    const Table* table, size start, size count, const float** rows
) noexcept nogil:
    cdef size i
    for i in range(count):
        rows[i] = <const float*> dense_row(table, row_at(table, start + i))


cdef void lookup_potentials(
    const Net* net, const Table* table, size start, size count, char* z
) noexcept nogil:
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* layer = net.layers
    cdef (const float*)[MAX_TILE] rows
    cdef size i, width, offset, column = 0
    find_rows(table, start, count, rows)
    for i in range(count):  # the next tile's
        prefetch_ahead(table, start + count + i - table.lookahead, 0, table.n_features)
    while column < layer.width:
        width, offset = panel_width(net, layer, column), panel_offset(layer, column)
        ops.look_up(
            &net.lookup, count, rows, width, at(ops, net.table, offset),
            at(ops, net.params, offset + layer.n_in * width), at(ops, z, column), layer.units.stride,
        )
        column += width


cdef void add_lookup_gradient(
    const Net* net, const Table* table, size start, size count, size column, const char* delta,
    char* panel
) noexcept nogil:
    """One panel of the table's gradient and the biases'; `fold_lookup_gradient` completes it."""
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* layer = net.layers
    cdef (const float*)[MAX_TILE] rows
    cdef size width = panel_width(net, layer, column)
    find_rows(table, start, count, rows)
    ops.scatter(&net.lookup, count, rows, width, delta, layer.units.stride, panel)
    ops.product(
        1, width, count, at(ops, net.zero_row, layer.n_in), 0, 0, delta, layer.units.stride,
        at(ops, panel, layer.n_in * width), 0, True,
    )


cdef void fold_lookup_gradient(const Net* net, char* gradient) noexcept nogil:
    cdef const Layer* layer = net.layers
    cdef size width, column = 0
    while column < layer.width:
        width = panel_width(net, layer, column)
        net.ops.fold_table(&net.lookup, width, at(net.ops, gradient, panel_offset(layer, column)))
        column += width


def squared_norms(Network network not None):
    """Two rows: the squared length of each input's weights, and of its row of the table."""
    cdef const Net* net = &network.net
    cdef const Layer* layer = net.layers
    cdef const char* row
    cdef size i, width, offset, column = 0
    if net.table == NULL:
        raise ValueError("The network has no lookup table.")
    result = np.zeros((2, layer.n_in))
    cdef double[:, ::1] norms = result
    with nogil:
        while column < layer.width:
            width, offset = panel_width(net, layer, column), panel_offset(layer, column)
            for i in range(layer.n_in):
                row = at(net.ops, net.params, offset + i * width)
                norms[0, i] += net.ops.dot(width, row, row)
                row = at(net.ops, net.table, offset + i * width)
                norms[1, i] += net.ops.dot(width, row, row)
            column += width
    return result


def rescale_inputs(Network network not None, const real[::1] scale):
    """Give the inputs these positive scales, and change the weights so that the function stays."""
    cdef const Net* net = &network.net
    cdef const Layer* layer = net.layers
    cdef real* weights
    cdef real ratio
    cdef size i, j, width, column = 0
    if scale.shape[0] != layer.n_in or sizeof(real) != net.ops.itemsize:
        raise ValueError("The scales do not go with the network.")
    with nogil:
        while column < layer.width:
            width = panel_width(net, layer, column)
            for i in range(layer.n_in):
                weights = <real*> net.params + panel_offset(layer, column) + i * width
                ratio = (<real*> net.scale)[i] / scale[i]
                for j in range(width):
                    weights[j] *= ratio
            column += width
        for i in range(layer.n_in):
            (<real*> net.scale)[i] = scale[i]
