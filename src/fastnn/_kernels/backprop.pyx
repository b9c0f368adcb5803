"""The forward and backward passes, on a tile of rows. `start` is a position in the table's order."""

from libc.string cimport memset

from .network cimport inputs, last_layer, on_tape, panel_offset, panel_width
from .rows cimport dense_row, prefetch_ahead, readable_in_place, row_at, standardize_row, weight_of
from .simd cimport FNN_IDENTITY, at, ceil_div, fnn_ops, get, put, round_up, typenum_of


cdef size tape_size(const Net* net, const Table* table, size capacity) noexcept nogil:
    """In elements, and whole cache lines. Sparse rows are read where they lie."""
    if table.indices == NULL:
        return dense_tape_size(net, capacity)
    return round_up(net.tape_width * capacity, 32)


cdef size dense_tape_size(const Net* net, size capacity) noexcept nogil:
    return round_up((net.tape_width + net.layers[0].in_stride) * capacity, 32)


cdef size tile_rows(const Net* net) noexcept nogil:
    """Small networks keep a tile in cache; large ones spread the reading of their weights."""
    return MAX_TILE if net.n_params > 100_000 else MAX_TILE // 2


cdef double row_work(const Net* net, Rows rows) noexcept:
    """The cost of one row's forward pass, in multiply-adds."""
    cdef const Layer* first = net.layers
    cdef double skipped = (first.n_in - 4 * rows.entries_per_row) * first.width
    return net.n_params + 8 * net.tape_width - (0 if rows.table.indices == NULL else skipped)


cdef int check_rows(const Net* net, Rows rows, bint supervised) except -1:
    cdef size n_out = last_layer(net).units.n
    if rows.table.n_features != net.layers[0].n_in:
        raise ValueError(
            f"X has {rows.table.n_features} features, but the network has "
            f"{net.layers[0].n_in} inputs."
        )
    if rows.table.indices != NULL and rows.table.ops.itemsize != net.ops.itemsize:
        raise ValueError("Sparse rows must have the network's dtype.")
    if supervised and (
        rows.targets is None
        or rows.targets.dtype.num != typenum_of(net.ops)
        or rows.targets.shape[1] != n_out
        or rows.top_label >= n_out
    ):
        raise ValueError(f"The targets do not match the network's {n_out} outputs.")
    return 0


cdef bint load_inputs(
    const Net* net, const Table* table, size start, size count, size first, size stop,
    const Tape* tape
) noexcept nogil:
    """Standardise inputs [first, stop) of dense rows onto the tape. Input n_in is the bias's 1.

    Returns whether they are finite. Rows that come with targets have been checked already.
    """
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* layer = net.layers
    cdef char* x = at(ops, inputs(net, tape, layer), first)
    cdef const char* shift = at(ops, net.shift, first)
    cdef const char* scale = at(ops, net.scale, first)
    cdef size i, n = min(stop, layer.n_in) - first
    # Shuffled rows that are long, or alone, do better with their prefetches spread among them.
    cdef bint together = table.order == NULL or (n < 128 and count > 1)
    if together and stop > layer.n_in and readable_in_place(ops, table):
        for i in range(0 if table.order == NULL else count):
            prefetch_ahead(table, start + i, first, n)
        return ops.standardize_tile(
            count, n, at(ops, dense_row(table, start if table.order == NULL else 0), first),
            table.row_bytes // ops.itemsize, NULL if table.order == NULL else table.order + start, shift,
            scale, x, layer.in_stride,
        )
    for i in range(count):
        prefetch_ahead(table, start + i, first, n)
        standardize_row(
            ops, table, row_at(table, start + i), first, n, shift, scale,
            at(ops, x, i * layer.in_stride),
        )
        if stop > layer.n_in:
            put(ops, x, i * layer.in_stride + n, 1)
    return table.targets != NULL or ops.all_finite(count, n, x, layer.in_stride)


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


cdef void propagate(const Net* net, size lowest, size count, const Tape* tape) noexcept nogil:
    """The forward pass, once the potentials of layer `lowest` are on the tape."""
    cdef const Layer* layer
    cdef char* z
    cdef char* y
    cdef size depth, i
    for depth in range(lowest, net.n_layers):
        layer = &net.layers[depth]
        z, y = on_tape(net, tape, layer, layer.z), on_tape(net, tape, layer, layer.y)
        if depth > lowest:
            potentials(net, layer, count, 0, layer.n_in + 1, tape, z)
        net.ops.activate(&layer.units, count, z, y)
        if depth + 1 < net.n_layers:
            for i in range(count):
                put(net.ops, y, i * layer.units.stride + layer.units.n, 1)


cdef bint forward(
    const Net* net, const Table* table, size start, size count, const Tape* tape
) noexcept nogil:
    """Returns what `load_inputs` does."""
    cdef bint finite = True
    cdef const Layer* first = net.layers
    cdef char* z = on_tape(net, tape, first, first.z)
    if table.indices == NULL:
        finite = load_inputs(net, table, start, count, 0, first.n_in + 1, tape)
        potentials(net, first, count, 0, first.n_in + 1, tape, z)
    else:
        sparse_potentials(net, table, start, count, z)
    propagate(net, 0, count, tape)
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
    propagate(net, 0, count, tape)


cdef void expand_row(const Net* net, const Table* table, size row, char* x) noexcept nogil:
    cdef const fnn_ops* ops = net.ops
    cdef size entry, j
    ops.copy_rows(1, net.layers.n_in + 1, net.zero_row, 0, x, 0)
    for entry in range(table.indptr[row], table.indptr[row + 1]):
        j = table.indices[entry]
        put(ops, x, j, (get(ops, table.values, entry) - get(ops, net.shift, j)) * get(ops, net.scale, j))


cdef void load_targets(
    const Net* net, const Table* table, size start, size count, const Tape* tape
) noexcept nogil:
    """Put the rows' targets where the last layer's deltas will be."""
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* layer = last_layer(net)
    cdef char* t = on_tape(net, tape, layer, layer.delta)
    cdef size i, label, n = layer.units.n, stride = layer.units.stride
    if table.labels == NULL:
        for i in range(count):
            ops.copy_rows(
                1, n, at(ops, table.targets, row_at(table, start + i) * table.target_stride), 0,
                at(ops, t, i * stride), 0,
            )
        return
    ops.copy_rows(count, n, table.targets, 0, t, stride)
    for i in range(count):
        label = table.labels[row_at(table, start + i)]
        put(ops, t, i * stride + (label if label >= 0 else n), 1)  # column n is padding


cdef double output_deltas(
    const Net* net, const Table* table, size start, size count, double scale, const Tape* tape
) noexcept nogil:
    """Turn loaded targets into deltas, and return the loss. Rows count `scale` times their weight."""
    cdef const Layer* layer = last_layer(net)
    cdef double[MAX_TILE] weights
    cdef size i
    for i in range(count):
        put(net.ops, weights, i, scale * weight_of(table, row_at(table, start + i)))
    return net.ops.loss(
        net.loss, &layer.units, count, on_tape(net, tape, layer, layer.z),
        on_tape(net, tape, layer, layer.y), weights, on_tape(net, tape, layer, layer.delta),
    )


cdef void transpose_panel(
    const Net* net, const Layer* layer, size first_input, char* transposed
) noexcept nogil:
    """Fill one panel of the layer's transposed weights (units x inputs, without the biases)."""
    cdef const fnn_ops* ops = net.ops
    cdef size n_inputs = min(ops.panel, layer.n_in - first_input)
    cdef size ld = round_up(n_inputs, ops.lanes), column = 0, width
    cdef char* panel = at(ops, transposed, layer.transposed_offset + first_input * layer.units.n)
    while column < layer.width:
        width = panel_width(net, layer, column)
        ops.transpose(
            n_inputs, min(width, layer.units.n - column),
            at(ops, net.params, panel_offset(layer, column) + first_input * width), width,
            at(ops, panel, column * ld), ld,
        )
        column += width


cdef void transpose_layers(const Net* net, size lowest, char* transposed) noexcept nogil:
    cdef size depth, i
    for depth in range(lowest, net.n_layers):
        for i in range(ceil_div(net.layers[depth].n_in, net.ops.panel)):
            transpose_panel(net, &net.layers[depth], i * net.ops.panel, transposed)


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
    const Net* net, size count, const char* transposed, const Tape* tape
) noexcept nogil:
    """Carry the last layer's deltas down to the first layer."""
    cdef const Layer* below
    cdef char* delta
    cdef size depth
    for depth in range(net.n_layers - 1, 0, -1):
        below = &net.layers[depth - 1]
        delta = on_tape(net, tape, below, below.delta)
        pull_back(net, &net.layers[depth], count, transposed, tape, delta)
        if below.units.activation != FNN_IDENTITY:
            net.ops.chain_slope(
                &below.units, count, on_tape(net, tape, below, below.z),
                on_tape(net, tape, below, below.y), delta,
            )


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
            if depth == 0 and table.indices != NULL:
                if not accumulate:
                    memset(panel, 0, (layer.n_in + 1) * width * ops.itemsize)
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
        backward(net, count, transposed, tape)
        add_gradient(net, table, start, count, tape, gradient, start > first)
        start += count
    if table.indices != NULL:
        add_zero_row(net, gradient)
    return loss
