"""Passes that leave the network as it is: outputs, winners, the loss and input gradients.

Rows go through the network a tile at a time, each thread on a tape of its own. A `visit` function
then copies what is wanted from the tape into the result, which has a row for each of the table's.
"""

cimport numpy as cnp
from libc.string cimport memset

import numpy as np

from ..._core._kernels.rows cimport Rows, Table
from ..._core._kernels.simd cimport (
    CACHE_LINE,
    aligned,
    at,
    ceil_div,
    fnn_ops,
    round_up,
    size,
    typenum_of,
)
from ..._core._kernels.team cimport Team
from .backprop cimport backward, forward, output_deltas, pull_back
from .network cimport Layer, Net, Network, Tape, last_layer, on_tape, set_column
from .tape cimport MAX_TILE, check_rows, load_targets, row_work, tape_size, tile_rows, transpose_layers

cnp.import_array()


cdef struct InferencePass:
    const Net* net
    const Table* table
    size tile
    char* tapes  # one per member
    size tape_size
    bint finite
    # What to do with each tile, in `visit`.
    void (*visit)(const InferencePass* job, size start, size count, const Tape* tape) noexcept nogil
    const Layer* layer
    char* out
    double* losses  # one per tile
    size unit
    const char* transposed


cdef void tile_task(void* context, size task, int member) noexcept nogil:
    cdef InferencePass* job = <InferencePass*> context
    cdef const Table* table = job.table
    cdef size start = task * job.tile, count = min(job.tile, table.n - start)
    cdef Tape tape = Tape(at(job.net.ops, job.tapes, member * job.tape_size), job.tile, 0, NULL)
    # Checking here, while the rows are in cache, spares predictions a pass over X.
    if not forward(job.net, table, start, count, &tape) and table.targets == NULL:
        job.finite = False
    job.visit(job, start, count, &tape)


cdef int run(InferencePass* job, Network network, Rows rows, Team team, size spare=0) except -1:
    """`spare` asks for that many more elements per row at the end of each tape."""
    cdef const Net* net = &network.net
    check_rows(net, rows, False)
    job.net, job.table, job.finite = net, &rows.table, True
    job.tile = max(1, min(tile_rows(net), rows.table.n))
    job.tape_size = tape_size(net, job.table, job.tile) + spare * job.tile
    memory = empty(1, team.members * job.tape_size + CACHE_LINE, typenum_of(net.ops))
    job.tapes = <char*> round_up(<size> cnp.PyArray_DATA(memory), CACHE_LINE)
    team.run_sliced(
        tile_task, job, ceil_div(rows.table.n, job.tile),
        job.tile * row_work(net, rows) * (2 if spare else 1),
    )
    if not job.finite:
        raise FloatingPointError("A standardised input is NaN or infinite.")
    return 0


def forward_work(Network network not None, Rows rows not None):
    return rows.table.n * row_work(&network.net, rows)


cdef cnp.ndarray empty(cnp.npy_intp rows, cnp.npy_intp columns, int typenum):
    cdef cnp.npy_intp[2] shape = [rows, columns]
    return cnp.PyArray_EMPTY(2, shape, typenum, False)


cdef void copy_values(const InferencePass* job, size start, size count, const Tape* tape) noexcept nogil:
    cdef const Layer* layer = job.layer
    cdef size n = layer.units.n
    job.net.ops.copy_rows(
        count, n, on_tape(job.net, tape, layer, layer.y), layer.units.stride,
        at(job.net.ops, job.out, start * n), n,
    )


def layer_values(Network network not None, Rows rows not None, Team team not None, size depth=-1):
    """The outputs of one layer, by default the last, for each row."""
    cdef InferencePass job
    job.visit, job.layer = copy_values, &network.net.layers[range(network.net.n_layers)[depth]]
    values = empty(rows.table.n, job.layer.units.n, typenum_of(network.net.ops))
    job.out = cnp.PyArray_BYTES(values)
    run(&job, network, rows, team)
    return values


cdef void pick_winners(
    const InferencePass* job, size start, size count, const Tape* tape
) noexcept nogil:
    cdef const Layer* layer = last_layer(job.net)
    job.net.ops.argmax_rows(
        count, layer.units.n, on_tape(job.net, tape, layer, layer.y), layer.units.stride,
        <size*> job.out + start,
    )


def winners(Network network not None, Rows rows not None, Team team not None):
    """The index of the largest output, for each row."""
    cdef InferencePass job
    cdef cnp.npy_intp n = rows.table.n
    found = cnp.PyArray_EMPTY(1, &n, cnp.NPY_INTP, False)
    job.visit, job.out = pick_winners, cnp.PyArray_BYTES(found)
    run(&job, network, rows, team)
    return found


cdef void score_tile(const InferencePass* job, size start, size count, const Tape* tape) noexcept nogil:
    if job.out != NULL:
        copy_values(job, start, count, tape)
    load_targets(job.net, job.table, start, count, tape)
    job.losses[start // job.tile] = output_deltas(job.net, job.table, start, count, 1, tape)


def summed_loss(
    Network network not None, Rows rows not None, Team team not None, bint with_outputs=False
):
    """The weighted sum of the rows' losses, without the penalty, and the outputs if asked for."""
    cdef InferencePass job
    check_rows(&network.net, rows, True)
    job.visit, job.layer, job.out = score_tile, last_layer(&network.net), NULL
    losses, outputs = np.zeros(ceil_div(rows.table.n, tile_rows(&network.net))), None
    job.losses = <double*> cnp.PyArray_DATA(losses)
    if with_outputs:
        outputs = empty(rows.table.n, job.layer.units.n, typenum_of(network.net.ops))
        job.out = cnp.PyArray_BYTES(outputs)
    run(&job, network, rows, team)
    return float(losses.sum()), outputs


cdef struct EnsemblePass:
    const Net** nets
    size n_nets, tile, tape_size
    const Table* table
    char* tapes  # one per member, each followed by space for the sums
    char* out


cdef void ensemble_task(void* context, size task, int member) noexcept nogil:
    cdef const EnsemblePass* job = <EnsemblePass*> context
    cdef const Net* net = job.nets[0]
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* last = last_layer(net)
    cdef size i, start = task * job.tile, count = min(job.tile, job.table.n - start)
    cdef size n_sums = job.tile * last.units.stride
    cdef Tape tape = Tape(at(ops, job.tapes, member * (job.tape_size + n_sums)), job.tile, 0, NULL)
    cdef char* sums = at(ops, tape.base, job.tape_size)
    memset(sums, 0, n_sums * ops.itemsize)
    for i in range(job.n_nets):
        forward(job.nets[i], job.table, start, count, &tape)
        ops.axpy(count * last.units.stride, 1.0 / job.n_nets, on_tape(net, &tape, last, last.z), sums)
    ops.activate(&last.units, count, sums, sums)
    ops.copy_rows(
        count, last.units.n, sums, last.units.stride, at(ops, job.out, start * last.units.n),
        last.units.n,
    )


cdef class Ensemble:
    """Ensemble(networks), all of one shape. A call gives the outputs at their mean potentials."""

    cdef tuple networks
    cdef cnp.ndarray nets

    def __cinit__(self, networks):
        cdef Network network, first = networks[0]
        self.networks, self.nets = tuple(networks), np.zeros(len(networks), np.intp)
        for i, network in enumerate(self.networks):
            if network.sizes != first.sizes or network.net.ops != first.net.ops:
                raise ValueError("The networks of an ensemble must be alike.")
            self.nets[i] = <size> &network.net

    def work(self, Rows rows not None):
        return len(self.networks) * forward_work(self.networks[0], rows)

    def __call__(self, Rows rows not None, Team team not None):
        cdef EnsemblePass job
        job.nets, job.n_nets = <const Net**> cnp.PyArray_DATA(self.nets), len(self.networks)
        cdef const Net* net = job.nets[0]
        check_rows(net, rows, False)
        job.table, job.tile = &rows.table, max(1, min(MAX_TILE, rows.table.n))
        job.tape_size = tape_size(net, job.table, job.tile)
        memory = aligned(
            team.members * (job.tape_size + job.tile * last_layer(net).units.stride),
            self.networks[0].dtype,
        )
        outputs = empty(rows.table.n, last_layer(net).units.n, typenum_of(net.ops))
        job.tapes, job.out = cnp.PyArray_BYTES(memory), cnp.PyArray_BYTES(outputs)
        team.run_sliced(
            ensemble_task, &job, ceil_div(rows.table.n, job.tile),
            job.n_nets * job.tile * row_work(net, rows),
        )
        return outputs


cdef void differentiate(
    const InferencePass* job, size start, size count, const Tape* tape
) noexcept nogil:
    cdef const Net* net = job.net
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* first = net.layers
    cdef const Layer* last = last_layer(net)
    cdef char* delta = on_tape(net, tape, last, last.delta)
    cdef char* slopes = at(ops, tape.base, tape_size(net, job.table, tape.capacity))
    memset(delta, 0, count * last.units.stride * ops.itemsize)
    set_column(net, delta, count, last.units.stride, job.unit, 1)
    ops.chain_slope(
        &last.units, count, on_tape(net, tape, last, last.z), on_tape(net, tape, last, last.y), delta
    )
    backward(net, start, count, job.transposed, tape)
    pull_back(net, first, count, job.transposed, tape, slopes)
    ops.copy_rows(
        count, first.n_in, slopes, first.in_stride, at(ops, job.out, start * first.n_in),
        first.n_in,
    )


def input_slopes(Network network not None, Rows rows not None, Team team not None, size unit):
    """The derivatives of one output unit with respect to the standardised inputs, for each row."""
    cdef const Net* net = &network.net
    cdef const Layer* first = net.layers
    cdef InferencePass job
    transposed = aligned(net.n_transposed + first.units.n * first.in_stride, network.dtype)
    transpose_layers(net, 0, cnp.PyArray_BYTES(transposed))
    slopes = empty(rows.table.n, first.n_in, typenum_of(net.ops))
    job.visit, job.unit = differentiate, unit
    job.out, job.transposed = cnp.PyArray_BYTES(slopes), cnp.PyArray_BYTES(transposed)
    run(&job, network, rows, team, first.in_stride)
    return slopes
