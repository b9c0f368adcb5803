"""Back-propagation on a tile of rows: the forward pass, the backward pass and the gradient.

For a layer with n_in inputs and n units, and a tile of `count` rows, all on a `Tape`:

    forward    z (count x n) = x (count x n_in + 1) W,  y = f(z)     x ends with the bias's 1
    backward   delta below (count x n_in) = (delta W') f'(z below)
    gradient   G (n_in + 1 x n) += x' delta

A layer's y is the next one's x. W lies in panels of columns, so each product is one call of a
primitive per panel, and nothing is packed. `start` is a position in the table's order.
"""

from libc.string cimport memset

from ..._core._kernels.rows cimport row_at, weight_of
from ..._core._kernels.simd cimport FNN_IDENTITY, at, ceil_div, fnn_ops, fnn_units, real, round_up
from .lookup_layer cimport add_lookup_gradient, fold_lookup_gradient, lookup_potentials
from .network cimport inputs, last_layer, on_tape, panel_offset, panel_width, set_column
from .sparse_layer cimport add_sparse_gradient, add_zero_row, expand_row, sparse_potentials
from .tape cimport MAX_TILE, load_inputs, load_targets, on_dense_inputs


cdef void potentials(
    const Net* net, const Layer* layer, size count, size first, size stop, const Tape* tape, char* z
) noexcept nogil:
    """z (count x units) = x (count x inputs) W, over inputs [first, stop)."""
    cdef const fnn_ops* ops = net.ops
    cdef const char* x = at(ops, inputs(net, tape, layer), first)
    cdef size width, column = 0
    while column < layer.width:
        width = panel_width(net, layer, column)
        ops.product(
            count, width, stop - first, x, layer.in_stride, 1,
            at(ops, net.params, panel_offset(layer, column) + first * width), width,
            at(ops, z, column), layer.units.stride, False,
        )
        column += width


cdef inline fnn_units dropped(
    const Net* net, size depth, size start, size count, const Tape* tape, char* values
) noexcept nogil:
    """Apply any dropout to a hidden layer's outputs or their deltas. Returns its units, marked so."""
    cdef fnn_units units = net.layers[depth].units
    if tape.dropout != NULL:
        units.dropped = tape.dropout.share
        net.ops.drop(&units, count, tape.dropout.key + <unsigned> depth, start, values)
    return units


cdef void propagate(
    const Net* net, size lowest, size start, size count, const Tape* tape
) noexcept nogil:
    """The forward pass, once the potentials of layer `lowest` are on the tape."""
    cdef const Layer* layer
    cdef char* z
    cdef char* y
    cdef size depth
    for depth in range(lowest, net.n_layers):
        layer = &net.layers[depth]
        z, y = on_tape(net, tape, layer, layer.z), on_tape(net, tape, layer, layer.y)
        if depth > lowest:
            potentials(net, layer, count, 0, layer.n_in + 1, tape, z)
        net.ops.activate(&layer.units, count, z, y)
        if depth + 1 < net.n_layers:
            dropped(net, depth, start, count, tape, y)
            set_column(net, y, count, layer.units.stride, layer.units.n, 1)


cdef bint forward(
    const Net* net, const Table* table, size start, size count, const Tape* tape
) noexcept nogil:
    """Returns what `load_inputs` does."""
    cdef bint finite = True
    cdef const Layer* first = net.layers
    cdef char* z = on_tape(net, tape, first, first.z)
    if net.table != NULL:
        lookup_potentials(net, table, start, count, z)
    elif table.indices == NULL:
        finite = load_inputs(net, table, start, count, 0, first.n_in + 1, tape)
        potentials(net, first, count, 0, first.n_in + 1, tape, z)
    else:
        sparse_potentials(net, table, start, count, z)
    propagate(net, 0, start, count, tape)
    return finite


cdef void forward_densely(
    const Net* net, const Table* table, size start, size count, const Tape* tape
) noexcept nogil:
    """As `forward`, but sparse rows too are left on the tape, which needs `dense_tape_size`."""
    cdef const Layer* first = net.layers
    cdef char* x = inputs(net, tape, first)
    cdef size i
    if table.indices == NULL:
        load_inputs(net, table, start, count, 0, first.n_in + 1, tape)
    else:
        for i in range(count):
            expand_row(net, table, row_at(table, start + i), at(net.ops, x, i * first.in_stride))
    potentials(net, first, count, 0, first.n_in + 1, tape, on_tape(net, tape, first, first.z))
    propagate(net, 0, start, count, tape)


cdef inline void load_weights(
    const Table* table, size start, size count, double scale, real* out
) noexcept nogil:
    cdef size i
    for i in range(count):
        out[i] = <real> (scale * weight_of(table, row_at(table, start + i)))


cdef double output_deltas(
    const Net* net, const Table* table, size start, size count, double scale, const Tape* tape
) noexcept nogil:
    """Turn loaded targets into deltas, and return the loss. Rows count `scale` times their weight."""
    cdef const Layer* layer = last_layer(net)
    cdef double[MAX_TILE] weights
    if net.ops.itemsize == 4:
        load_weights(table, start, count, scale, <float*> weights)
    else:
        load_weights(table, start, count, scale, <double*> weights)
    return net.ops.loss(
        net.loss, net.loss_parameter, &layer.units, count, on_tape(net, tape, layer, layer.z),
        on_tape(net, tape, layer, layer.y), weights, on_tape(net, tape, layer, layer.delta),
    )


cdef void pull_back(
    const Net* net, const Layer* layer, size count, const char* transposed, const Tape* tape,
    char* out
) noexcept nogil:
    """out (count x inputs) = delta (count x units) W'. Few rows do better with `transposed` NULL."""
    cdef const fnn_ops* ops = net.ops
    cdef const char* delta = on_tape(net, tape, layer, layer.delta)
    cdef size i, width, column = 0
    if transposed == NULL:
        while column < layer.width:
            width = panel_width(net, layer, column)
            for i in range(count):
                ops.row_dots(
                    layer.n_in, width, at(ops, net.params, panel_offset(layer, column)),
                    at(ops, delta, i * layer.units.stride + column),
                    at(ops, out, i * layer.in_stride), column > 0,
                )
            column += width
        return
    while column < layer.n_in:
        width = min(ops.panel, round_up(layer.n_in - column, ops.lanes))
        ops.product(
            count, width, layer.units.n, delta, layer.units.stride, 1,
            at(ops, transposed, layer.transposed_offset + column * layer.units.n), width,
            at(ops, out, column), layer.in_stride, False,
        )
        column += width


cdef void backward(
    const Net* net, size start, size count, const char* transposed, const Tape* tape
) noexcept nogil:
    """Carry the last layer's deltas down to the first layer."""
    cdef const Layer* below
    cdef fnn_units units
    cdef char* delta
    cdef size depth
    for depth in range(net.n_layers - 1, 0, -1):
        below = &net.layers[depth - 1]
        delta = on_tape(net, tape, below, below.delta)
        pull_back(net, &net.layers[depth], count, transposed, tape, delta)
        units = dropped(net, depth - 1, start, count, tape, delta)
        if units.activation != FNN_IDENTITY:
            net.ops.chain_slope(
                &units, count, on_tape(net, tape, below, below.z),
                on_tape(net, tape, below, below.y), delta,
            )


cdef void add_gradient(
    const Net* net, const Table* table, size start, size count, const Tape* tape, char* gradient,
    bint accumulate
) noexcept nogil:
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* layer
    cdef const char* delta
    cdef char* panel
    cdef size depth, column, width
    for depth in range(net.n_layers):
        layer, column = &net.layers[depth], 0
        while column < layer.width:  # G (inputs + 1 x units) += x' delta
            width = panel_width(net, layer, column)
            delta = at(ops, on_tape(net, tape, layer, layer.delta), column)
            panel = at(ops, gradient, panel_offset(layer, column))
            if depth == 0 and not on_dense_inputs(net, table):
                if not accumulate:
                    memset(panel, 0, (layer.n_in + 1) * width * ops.itemsize)
                if net.table != NULL:
                    add_lookup_gradient(net, table, start, count, column, delta, panel)
                else:
                    add_sparse_gradient(net, table, start, count, column, delta, panel)
            else:
                ops.product(
                    layer.n_in + 1, width, count, inputs(net, tape, layer), 1, layer.in_stride,
                    delta, layer.units.stride, panel, width, accumulate,
                )
            column += width


cdef double block_gradient(
    const Net* net, const Table* table, size start, size stop, double scale,
    const char* transposed, const Tape* tape, char* gradient
) noexcept nogil:
    """Write the gradient of a non-empty block of rows, without the penalty, and return its loss."""
    cdef size count, first = start
    cdef double loss = 0
    while start < stop:
        count = ceil_div(stop - start, ceil_div(stop - start, tape.capacity))  # even tiles
        load_targets(net, table, start, count, tape)
        forward(net, table, start, count, tape)
        loss += output_deltas(net, table, start, count, scale, tape)
        backward(net, start, count, transposed, tape)
        add_gradient(net, table, start, count, tape, gradient, start > first)
        start += count
    if net.table != NULL:
        fold_lookup_gradient(net, gradient)
    elif table.indices != NULL:
        add_zero_row(net, gradient)
    return loss
