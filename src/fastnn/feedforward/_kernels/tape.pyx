"""Setting up a pass: how large its tape is, and loading rows, targets and transposed weights."""

from ..._core._kernels.rows cimport (
    dense_row,
    prefetch_ahead,
    readable_in_place,
    row_at,
    standardize_row,
)
from ..._core._kernels.simd cimport at, ceil_div, fnn_ops, round_up, typenum_of
from .network cimport inputs, last_layer, on_tape, panel_offset, panel_width, set_column

cdef enum:
    LARGE_NETWORK = 100_000  # weights; with more, they no longer stay in the second-level cache
    LONG_ROW = 128  # features; a longer row takes long enough to hide the next one's prefetch
    SPARSE_ENTRY_WORK = 4  # a sparse entry costs as much as this many dense ones
    TAPE_WORK = 8  # activating and storing an element costs this many multiply-adds


cdef size tape_size(const Net* net, const Table* table, size capacity) noexcept nogil:
    """In elements, and whole cache lines."""
    if on_dense_inputs(net, table):
        return dense_tape_size(net, capacity)
    return round_up(net.tape_width * capacity, 32)


cdef size dense_tape_size(const Net* net, size capacity) noexcept nogil:
    return round_up((net.tape_width + net.layers[0].in_stride) * capacity, 32)


cdef size tile_rows(const Net* net) noexcept nogil:
    """Small networks keep a tile in cache; large ones spread the reading of their weights."""
    return MAX_TILE if net.n_params > LARGE_NETWORK else MAX_TILE // 2


cdef double row_work(const Net* net, Rows rows) noexcept:
    """The cost of one row's forward pass, in multiply-adds."""
    cdef const Layer* first = net.layers
    cdef double skipped = (first.n_in - SPARSE_ENTRY_WORK * rows.entries_per_row) * first.width
    cdef double work = net.n_params + TAPE_WORK * net.tape_width
    if net.table != NULL:
        return work - (first.n_in - 2 * SPARSE_ENTRY_WORK * net.lookup.n_features) * first.width
    return work if rows.table.indices == NULL else work - skipped


cdef int check_rows(const Net* net, Rows rows, bint supervised) except -1:
    cdef size n_out = last_layer(net).units.n
    if net.table != NULL:
        if rows.table.n_features != net.lookup.n_features or rows.table.ops.itemsize != 4:
            raise ValueError("The rows are not encoded for this network.")
    elif rows.table.n_features != net.layers[0].n_in:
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
    cdef bint together = table.order == NULL or (n < LONG_ROW and count > 1)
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
        set_column(net, x, count, layer.in_stride, n, 1)
    return table.targets != NULL or ops.all_finite(count, n, x, layer.in_stride)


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
        set_column(net, at(ops, t, i * stride), 1, 0, label if label >= 0 else n, 1)  # n is padding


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
