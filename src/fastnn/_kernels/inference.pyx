"""Passes that leave the network as it is: outputs, winners, the loss and input gradients."""

cimport numpy as cnp

import numpy as np

from .backprop cimport (
    backward,
    check_rows,
    forward,
    load_targets,
    output_deltas,
    pull_back,
    row_work,
    tape_size,
    tile_rows,
    transpose_layers,
)
from .network cimport Layer, Net, Network, Tape, last_layer, on_tape
from .rows cimport Rows, Table
from .simd cimport CACHE_LINE, aligned, at, ceil_div, fnn_ops, put, round_up, size, typenum_of
from .team cimport Team

cnp.import_array()


cdef struct Sweep:
    const Net* net
    const Table* table
    size tile
    char* tapes  # one per member
    size tape_size
    bint finite
    # What to do with each tile, in `visit`.
    void (*visit)(const Sweep* sweep, size start, size count, const Tape* tape) noexcept nogil
    const Layer* layer
    char* out
    double* losses  # one per tile
    size unit
    const char* transposed


cdef void sweep_task(void* job, size task, int member) noexcept nogil:
    cdef Sweep* sweep = <Sweep*> job
    cdef const Table* table = sweep.table
    cdef size start = task * sweep.tile, count = min(sweep.tile, table.n - start)
    cdef Tape tape = Tape(at(sweep.net.ops, sweep.tapes, member * sweep.tape_size), sweep.tile, 0)
    # Checking here, while the rows are in cache, spares predictions a pass over X.
    if not forward(sweep.net, table, start, count, &tape) and table.targets == NULL:
        sweep.finite = False
    sweep.visit(sweep, start, count, &tape)


cdef int run(Sweep* sweep, Network network, Rows rows, Team team, size spare=0) except -1:
    """`spare` asks for that many more elements per row at the end of each tape."""
    cdef const Net* net = &network.net
    check_rows(net, rows, False)
    sweep.net, sweep.table, sweep.finite = net, &rows.table, True
    sweep.tile = max(1, min(tile_rows(net), rows.table.n))
    sweep.tape_size = tape_size(net, sweep.table, sweep.tile) + spare * sweep.tile
    room = empty(1, team.members * sweep.tape_size + CACHE_LINE, typenum_of(net.ops))
    sweep.tapes = <char*> round_up(<size> cnp.PyArray_DATA(room), CACHE_LINE)
    team.run_sliced(
        sweep_task, sweep, ceil_div(rows.table.n, sweep.tile),
        sweep.tile * row_work(net, rows) * (2 if spare else 1),
    )
    if not sweep.finite:
        raise FloatingPointError("A standardised input is NaN or infinite.")
    return 0


def forward_work(Network network not None, Rows rows not None):
    return rows.table.n * row_work(&network.net, rows)


cdef cnp.ndarray empty(cnp.npy_intp rows, cnp.npy_intp columns, int typenum):
    cdef cnp.npy_intp[2] shape = [rows, columns]
    return cnp.PyArray_EMPTY(2, shape, typenum, False)


cdef void copy_values(const Sweep* sweep, size start, size count, const Tape* tape) noexcept nogil:
    cdef const Layer* layer = sweep.layer
    cdef size n = layer.units.n
    sweep.net.ops.copy_rows(
        count, n, on_tape(sweep.net, tape, layer, layer.y), layer.units.stride,
        at(sweep.net.ops, sweep.out, start * n), n,
    )


def layer_values(Network network not None, Rows rows not None, Team team not None, size depth=-1):
    """The outputs of one layer, by default the last, for each row."""
    cdef Sweep sweep
    sweep.visit, sweep.layer = copy_values, &network.net.layers[range(network.net.n_layers)[depth]]
    values = empty(rows.table.n, sweep.layer.units.n, typenum_of(network.net.ops))
    sweep.out = cnp.PyArray_BYTES(values)
    run(&sweep, network, rows, team)
    return values


cdef void pick_winners(const Sweep* sweep, size start, size count, const Tape* tape) noexcept nogil:
    cdef const Layer* layer = last_layer(sweep.net)
    sweep.net.ops.argmax_rows(
        count, layer.units.n, on_tape(sweep.net, tape, layer, layer.y), layer.units.stride,
        <size*> sweep.out + start,
    )


def winners(Network network not None, Rows rows not None, Team team not None):
    """The index of the largest output, for each row."""
    cdef Sweep sweep
    cdef cnp.npy_intp n = rows.table.n
    found = cnp.PyArray_EMPTY(1, &n, cnp.NPY_INTP, False)
    sweep.visit, sweep.out = pick_winners, cnp.PyArray_BYTES(found)
    run(&sweep, network, rows, team)
    return found


cdef void score_tile(const Sweep* sweep, size start, size count, const Tape* tape) noexcept nogil:
    if sweep.out != NULL:
        copy_values(sweep, start, count, tape)
    load_targets(sweep.net, sweep.table, start, count, tape)
    sweep.losses[start // sweep.tile] = output_deltas(sweep.net, sweep.table, start, count, 1, tape)


def summed_loss(
    Network network not None, Rows rows not None, Team team not None, bint with_outputs=False
):
    """The weighted sum of the rows' losses, without the penalty, and the outputs if asked for."""
    cdef Sweep sweep
    check_rows(&network.net, rows, True)
    sweep.visit, sweep.layer, sweep.out = score_tile, last_layer(&network.net), NULL
    losses, outputs = np.zeros(ceil_div(rows.table.n, tile_rows(&network.net))), None
    sweep.losses = <double*> cnp.PyArray_DATA(losses)
    if with_outputs:
        outputs = empty(rows.table.n, sweep.layer.units.n, typenum_of(network.net.ops))
        sweep.out = cnp.PyArray_BYTES(outputs)
    run(&sweep, network, rows, team)
    return float(losses.sum()), outputs


cdef void differentiate(const Sweep* sweep, size start, size count, const Tape* tape) noexcept nogil:
    cdef const Net* net = sweep.net
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* first = net.layers
    cdef const Layer* last = last_layer(net)
    cdef char* delta = on_tape(net, tape, last, last.delta)
    cdef char* slopes = at(ops, tape.base, tape_size(net, sweep.table, tape.capacity))
    cdef size i, j
    for i in range(count):
        for j in range(last.width):
            put(ops, delta, i * last.units.stride + j, j == sweep.unit)
    ops.chain_slope(
        &last.units, count, on_tape(net, tape, last, last.z), on_tape(net, tape, last, last.y), delta
    )
    backward(net, count, sweep.transposed, tape)
    pull_back(net, first, count, sweep.transposed, tape, slopes)
    ops.copy_rows(
        count, first.n_in, slopes, first.in_stride, at(ops, sweep.out, start * first.n_in),
        first.n_in,
    )


def input_slopes(Network network not None, Rows rows not None, Team team not None, size unit):
    """The derivatives of one output unit with respect to the standardised inputs, for each row."""
    cdef const Net* net = &network.net
    cdef const Layer* first = net.layers
    cdef Sweep sweep
    transposed = aligned(net.n_transposed + first.units.n * first.in_stride, network.dtype)
    transpose_layers(net, 0, cnp.PyArray_BYTES(transposed))
    slopes = empty(rows.table.n, first.n_in, typenum_of(net.ops))
    sweep.visit, sweep.unit = differentiate, unit
    sweep.out, sweep.transposed = cnp.PyArray_BYTES(slopes), cnp.PyArray_BYTES(transposed)
    run(&sweep, network, rows, team, first.in_stride)
    return slopes
