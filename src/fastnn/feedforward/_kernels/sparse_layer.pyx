"""The first layer on sparse rows, at a cost that follows their entries.

Centring would fill a sparse row in. But a standardised row is its scaled entries plus one fixed
vector, `zero_row`. So potentials start from those of `zero_row`, and its share of the gradient is
added once per block.
"""

from ..._core._kernels.rows cimport row_at
from ..._core._kernels.simd cimport at, fnn_ops, real
from .network cimport Layer, panel_offset, panel_width


cdef void sparse_potentials(
    const Net* net, const Table* table, size start, size count, char* z
) noexcept nogil:
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* layer = net.layers
    cdef size i, row, first, width, column = 0
    while column < layer.width:
        width = panel_width(net, layer, column)
        for i in range(count):
            row = row_at(table, start + i)
            first = table.indptr[row]
            ops.sparse_product(
                table.indptr[row + 1] - first, table.indices + first, at(ops, table.values, first),
                net.scale, width, at(ops, net.params, panel_offset(layer, column)),
                at(ops, net.zero_potentials, column), at(ops, z, i * layer.units.stride + column),
            )
        column += width


cdef inline void scale_entries(const Net* net, const Table* table, size row, real* x) noexcept nogil:
    cdef const real* values = <real*> table.values
    cdef size entry, j
    for entry in range(table.indptr[row], table.indptr[row + 1]):
        j = table.indices[entry]
        x[j] = <real> ((<double> values[entry] - (<real*> net.shift)[j]) * (<real*> net.scale)[j])


cdef void expand_row(const Net* net, const Table* table, size row, char* x) noexcept nogil:
    """Write the standardised row densely, with the bias's 1."""
    net.ops.copy_rows(1, net.layers.n_in + 1, net.zero_row, 0, x, 0)
    if net.ops.itemsize == 4:
        scale_entries(net, table, row, <float*> x)
    else:
        scale_entries(net, table, row, <double*> x)


cdef void add_sparse_gradient(
    const Net* net, const Table* table, size start, size count, size column, const char* delta,
    char* panel
) noexcept nogil:
    """The part of the stored entries and the bias; `add_zero_row` completes it."""
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* layer = net.layers
    cdef size i, row, first, width = panel_width(net, layer, column)
    for i in range(count):
        row = row_at(table, start + i)
        first = table.indptr[row]
        ops.sparse_outer(
            table.indptr[row + 1] - first, table.indices + first, at(ops, table.values, first),
            net.scale, width, at(ops, delta, i * layer.units.stride), panel,
        )
    ops.product(
        1, width, count, at(ops, net.zero_row, layer.n_in), 0, 0, delta, layer.units.stride,
        at(ops, panel, layer.n_in * width), 0, True,
    )


cdef void add_zero_row(const Net* net, char* gradient) noexcept nogil:
    """Centring adds the same vector to every sparse row, and the biases hold the deltas' sum."""
    cdef const Layer* layer = net.layers
    cdef char* panel
    cdef size width, column = 0
    while column < layer.width:
        width = panel_width(net, layer, column)
        panel = at(net.ops, gradient, panel_offset(layer, column))
        net.ops.product(
            layer.n_in, width, 1, net.zero_row, 1, 0, at(net.ops, panel, layer.n_in * width), 0,
            panel, width, True,
        )
        column += width
