"""Weight perturbation: learning from forward passes alone."""

cimport numpy as cnp

from .backprop cimport (
    MAX_TILE,
    check_rows,
    dense_tape_size,
    forward_densely,
    load_targets,
    output_deltas,
    potentials,
    propagate,
)
from .network cimport Layer, Net, Network, Tape, inputs, on_tape, panel_offset, panel_width
from .rows cimport Rows, Table
from .simd cimport aligned, at, buffer_of, fnn_ops, fnn_units, get, put, size

cnp.import_array()

MAX_BATCH = MAX_TILE


cdef struct Batch:
    const Net* net
    const Table* table
    size start, count
    double scale
    Tape tape


cdef double batch_loss(const Batch* batch) noexcept nogil:
    load_targets(batch.net, batch.table, batch.start, batch.count, &batch.tape)
    return output_deltas(batch.net, batch.table, batch.start, batch.count, batch.scale, &batch.tape)


cdef double loss_after_change(const Batch* batch, size depth, size column) noexcept nogil:
    """Redo the forward pass from the one panel that changed."""
    cdef const Net* net = batch.net
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* layer = &net.layers[depth]
    cdef char* z = on_tape(net, &batch.tape, layer, layer.z)
    cdef char* y = on_tape(net, &batch.tape, layer, layer.y)
    cdef size i, width = panel_width(net, layer, column)
    cdef fnn_units changed = layer.units
    ops.product(
        batch.count, width, layer.n_in + 1, inputs(net, &batch.tape, layer), layer.in_stride, 1,
        at(ops, net.params, panel_offset(layer, column)), width, at(ops, z, column),
        layer.units.stride, False,
    )
    if depth + 1 < net.n_layers:
        changed.n = width
        ops.activate(&changed, batch.count, at(ops, z, column), at(ops, y, column))
        for i in range(batch.count):
            put(ops, y, i * layer.units.stride + layer.units.n, 1)
        depth, layer = depth + 1, layer + 1
        potentials(
            net, layer, batch.count, 0, layer.n_in + 1, &batch.tape,
            on_tape(net, &batch.tape, layer, layer.z),
        )
    propagate(net, depth, batch.count, &batch.tape)
    return batch_loss(batch)


def perturb(
    Network network not None, Rows rows not None, size start, size stop, chosen,
    double rate, double beta, double alpha, double mean_weight,
):
    """On one batch, move each chosen weight (a compact index) by -rate (E(w + beta) - E(w)) / beta.

    Returns the batch's mean loss beforehand.
    """
    cdef const Net* net = &network.net
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* layer
    cdef size k, index, depth, row, unit, column, n_chosen = len(chosen), count = stop - start
    cdef const size* picks = <size*> buffer_of(chosen, cnp.NPY_INTP, n_chosen)
    cdef double first_loss, loss, w, moved, slope
    check_rows(net, rows, True)
    if not (0 <= start < stop <= rows.table.n and count <= MAX_TILE):
        raise ValueError("These positions are not a batch of the table.")
    if n_chosen and not 0 <= chosen.min() <= chosen.max() < network.n_weights:
        raise ValueError("The network has no such weight.")
    memory = aligned(dense_tape_size(net, count), network.dtype)
    cdef Batch batch = Batch(
        net, &rows.table, start, count, 1 / (count * mean_weight),
        Tape(cnp.PyArray_BYTES(memory), count, 0),
    )
    with nogil:
        forward_densely(net, batch.table, start, count, &batch.tape)
        first_loss = loss = batch_loss(&batch)
        for k in range(n_chosen):
            depth = net.n_layers - 1
            while picks[k] < net.layers[depth].compact_offset:
                depth -= 1
            layer = &net.layers[depth]
            row = (picks[k] - layer.compact_offset) // layer.units.n
            unit = (picks[k] - layer.compact_offset) % layer.units.n
            column = unit - unit % ops.panel
            index = panel_offset(layer, column) + row * panel_width(net, layer, column) + unit - column

            w = get(ops, net.params, index)
            put(ops, net.params, index, w + beta)
            moved = get(ops, net.params, index)  # as rounded
            slope = (loss_after_change(&batch, depth, column) - loss) / beta
            if row < layer.n_in:
                slope += 0.5 * alpha * batch.scale * (moved * moved - w * w) / beta
            put(ops, net.params, index, w - rate * slope)
            loss = loss_after_change(&batch, depth, column)
    return first_loss
