"""Weight perturbation: learning from forward passes alone.

The batch stays on one tape. After a weight moves, only its panel and the layers above are redone.
"""

cimport numpy as cnp

from ..._core._kernels.rows cimport Rows, Table
from ..._core._kernels.simd cimport aligned, at, buffer_of, fnn_ops, fnn_units, real, size
from .backprop cimport forward_densely, output_deltas, potentials, propagate
from .network cimport (
    Layer,
    Net,
    Network,
    Tape,
    inputs,
    on_tape,
    panel_offset,
    panel_width,
    set_column,
)
from .tape cimport MAX_TILE, check_rows, dense_tape_size, load_targets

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
    cdef size width = panel_width(net, layer, column)
    cdef fnn_units changed = layer.units
    ops.product(
        batch.count, width, layer.n_in + 1, inputs(net, &batch.tape, layer), layer.in_stride, 1,
        at(ops, net.params, panel_offset(layer, column)), width, at(ops, z, column),
        layer.units.stride, False,
    )
    if depth + 1 < net.n_layers:
        changed.n = width
        ops.activate(&changed, batch.count, at(ops, z, column), at(ops, y, column))
        set_column(net, y, batch.count, layer.units.stride, layer.units.n, 1)
        depth, layer = depth + 1, layer + 1
        potentials(
            net, layer, batch.count, 0, layer.n_in + 1, &batch.tape,
            on_tape(net, &batch.tape, layer, layer.z),
        )
    propagate(net, depth, batch.start, batch.count, &batch.tape)
    return batch_loss(batch)


cdef void move_each(
    const Batch* batch, real* weights, size n_chosen, const size* picks, double loss, double rate,
    double beta, double alpha,
) noexcept nogil:
    """`loss` is the batch's loss at the weights as they are."""
    cdef const Net* net = batch.net
    cdef const Layer* layer
    cdef size k, index, depth, row, unit, column
    cdef double w, moved, slope
    for k in range(n_chosen):
        depth = net.n_layers - 1
        while picks[k] < net.layers[depth].compact_offset:
            depth -= 1
        layer = &net.layers[depth]
        row = (picks[k] - layer.compact_offset) // layer.units.n
        unit = (picks[k] - layer.compact_offset) % layer.units.n
        column = unit - unit % net.ops.panel
        index = panel_offset(layer, column) + row * panel_width(net, layer, column) + unit - column

        w = weights[index]
        weights[index] = <real> (w + beta)
        moved = weights[index]  # as rounded
        slope = (loss_after_change(batch, depth, column) - loss) / beta
        if row < layer.n_in:
            slope += 0.5 * alpha * batch.scale * (moved * moved - w * w) / beta
        weights[index] = <real> (w - rate * slope)
        loss = loss_after_change(batch, depth, column)


def perturb(
    Network network not None, Rows rows not None, size start, size stop, chosen,
    double rate, double beta, double alpha, double mean_weight,
):
    """On one batch, move each chosen weight (a compact index) by -rate (E(w + beta) - E(w)) / beta.

    Returns the batch's mean loss beforehand.
    """
    cdef const Net* net = &network.net
    cdef size n_chosen = len(chosen), count = stop - start
    cdef const size* picks = <size*> buffer_of(chosen, cnp.NPY_INTP, n_chosen)
    cdef double loss
    check_rows(net, rows, True)
    if not (0 <= start < stop <= rows.table.n and count <= MAX_TILE):
        raise ValueError("These positions are not a batch of the table.")
    if n_chosen and not 0 <= chosen.min() <= chosen.max() < network.n_weights:
        raise ValueError("The network has no such weight.")
    memory = aligned(dense_tape_size(net, count), network.dtype)
    cdef Batch batch = Batch(
        net, &rows.table, start, count, 1 / (count * mean_weight),
        Tape(cnp.PyArray_BYTES(memory), count, 0, NULL),
    )
    with nogil:
        forward_densely(net, batch.table, start, count, &batch.tape)
        loss = batch_loss(&batch)
        if net.ops.itemsize == 4:
            move_each(&batch, <float*> net.params, n_chosen, picks, loss, rate, beta, alpha)
        else:
            move_each(&batch, <double*> net.params, n_chosen, picks, loss, rate, beta, alpha)
    return loss
