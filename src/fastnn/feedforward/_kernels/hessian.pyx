"""The exact Hessian of the rows' weighted loss, or its diagonal, in the compact order.

Moving the weight from input i to unit j moves only that unit's potential, by x_i. So one pass of
Pearlmutter's R-operator per unit, not per weight, gives all of that unit's rows of the Hessian.
Only the unit's own layer and those above it are visited; symmetry gives the rest.
"""

cimport numpy as cnp
from libc.string cimport memcpy, memset

import numpy as np

from ..._core._kernels.rows cimport Rows, Table, row_at, weight_of
from ..._core._kernels.simd cimport (
    FNN_SQUARED_ERROR,
    aligned,
    at,
    ceil_div,
    fnn_ops,
    real,
    round_up,
    size,
)
from ..._core._kernels.team cimport Team
from .backprop cimport forward_densely, output_deltas, potentials, pull_back
from .network cimport (
    Layer,
    Net,
    Network,
    Tape,
    inputs,
    last_layer,
    on_tape,
    require_curvature,
    set_column,
)
from .tape cimport MAX_TILE, check_rows, dense_tape_size, load_targets, transpose_layers

cnp.import_array()


cdef struct HessianPass:
    const Net* net
    const Table* table
    size start, count
    Tape values  # the ordinary passes
    Tape extras  # dE/dy in place of the deltas, and squares in place of the inputs
    char* transposed
    char* scratch  # per member: two tapes for the changes, and the gradient's change per row
    size scratch_size
    bint diagonal
    char* out
    size stride


cdef inline char* deltas(const Net* net, const Tape* tape, const Layer* layer) noexcept nogil:
    return on_tape(net, tape, layer, layer.delta)


cdef void times_slope(const HessianPass* job, const Layer* layer, char* values) noexcept nogil:
    job.net.ops.chain_slope(
        &layer.units, job.count, on_tape(job.net, &job.values, layer, layer.z),
        on_tape(job.net, &job.values, layer, layer.y), values,
    )


cdef inline size tile_bytes(const HessianPass* job, const Layer* layer) noexcept nogil:
    return job.count * layer.units.stride * job.net.ops.itemsize


cdef void weighted_errors(const HessianPass* job, real* out) noexcept nogil:
    """dE/dy of the squared error, from loaded targets. The other losses do not read it."""
    cdef const Layer* last = last_layer(job.net)
    cdef const real* y = <real*> on_tape(job.net, &job.values, last, last.y)
    cdef const real* targets = <real*> deltas(job.net, &job.values, last)
    cdef size i, j
    cdef double weight
    for i in range(job.count):
        weight = weight_of(job.table, row_at(job.table, job.start + i))
        for j in range(i * last.units.stride, i * last.units.stride + last.units.n):
            out[j] = <real> (weight * (<double> y[j] - targets[j]))


cdef void prepare_tile(const HessianPass* job) noexcept nogil:
    cdef const Net* net = job.net
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* layer = last_layer(net)
    cdef char* e = deltas(net, &job.extras, layer)
    cdef size depth
    forward_densely(net, job.table, job.start, job.count, &job.values)
    load_targets(net, job.table, job.start, job.count, &job.values)
    if ops.itemsize == 4:
        weighted_errors(job, <float*> e)
    else:
        weighted_errors(job, <double*> e)
    output_deltas(net, job.table, job.start, job.count, 1, &job.values)
    for depth in range(net.n_layers - 1, -1, -1):
        layer = &net.layers[depth]
        if job.diagonal:
            e = inputs(net, &job.extras, layer)
            memcpy(e, inputs(net, &job.values, layer), job.count * layer.in_stride * ops.itemsize)
            ops.multiply(job.count * layer.in_stride, inputs(net, &job.values, layer), e)
        if depth > 0:
            e = deltas(net, &job.extras, layer - 1)
            pull_back(net, layer, job.count, job.transposed, &job.values, e)
            memcpy(deltas(net, &job.values, layer - 1), e, tile_bytes(job, layer - 1))
            times_slope(job, layer - 1, deltas(net, &job.values, layer - 1))


cdef void find_changes(
    const HessianPass* job, const Layer* own, size unit, const Tape* change, const Tape* dz
) noexcept nogil:
    """Per unit of change in one potential: the outputs' and deltas' on `change`, and the
    potentials' in place of the deltas on `dz`."""
    cdef const Net* net = job.net
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* last = last_layer(net)
    cdef const Layer* layer = own
    cdef char* dy
    cdef size i
    memset(deltas(net, dz, own), 0, tile_bytes(job, own))
    set_column(net, deltas(net, dz, own), job.count, own.units.stride, unit, 1)
    while True:
        dy = on_tape(net, change, layer, layer.y)
        memcpy(dy, deltas(net, dz, layer), tile_bytes(job, layer))
        times_slope(job, layer, dy)
        if layer == last:
            break
        layer += 1
        potentials(
            net, layer, job.count, unit if layer == own + 1 else 0,
            unit + 1 if layer == own + 1 else layer.n_in, change, deltas(net, dz, layer),
        )

    memset(deltas(net, change, last), 0, tile_bytes(job, last))
    for i in range(job.count):
        ops.axpy(
            last.width,
            weight_of(job.table, row_at(job.table, job.start + i))
            * (1 if net.loss == FNN_SQUARED_ERROR else last.units.steepness),
            at(ops, dy, i * last.units.stride),
            at(ops, deltas(net, change, last), i * last.units.stride),
        )
    while True:
        if layer != last or net.loss == FNN_SQUARED_ERROR:  # the other losses cancel the slope
            times_slope(job, layer, deltas(net, change, layer))
            ops.add_curvature(
                &layer.units, job.count, on_tape(net, &job.values, layer, layer.z),
                on_tape(net, &job.values, layer, layer.y), deltas(net, &job.extras, layer),
                deltas(net, dz, layer), deltas(net, change, layer),
            )
        if layer == own:
            break
        pull_back(net, layer, job.count, job.transposed, change, deltas(net, change, layer - 1))
        layer -= 1


cdef void add_product(
    const HessianPass* job, size m, size n, const char* a, size a_step, const char* b, size ldb, char* c,
    size ldc
) noexcept nogil:
    """c (m x n) += a' b, summed over the tile's rows."""
    cdef const fnn_ops* ops = job.net.ops
    cdef size column = 0
    while column < n:
        ops.product(
            m, min(ops.panel, round_up(n - column, ops.lanes)), job.count, a, 1, a_step,
            at(ops, b, column), ldb, at(ops, c, column), ldc, True,
        )
        column += ops.panel


cdef void unit_task(void* context, size task, int member) noexcept nogil:
    cdef const HessianPass* job = <HessianPass*> context
    cdef const Net* net = job.net
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* own = net.layers
    cdef const Layer* layer
    cdef size i, unit = task, capacity = job.values.capacity, before = 0
    while unit >= own.units.n:
        unit, before, own = unit - own.units.n, before + own.units.n * own.in_stride, own + 1
    cdef Tape change = Tape(at(ops, job.scratch, member * job.scratch_size), capacity, 0, NULL)
    cdef Tape dz = Tape(at(ops, change.base, net.tape_width * capacity), capacity, 0, NULL)
    cdef char* rows = at(ops, dz.base, net.tape_width * capacity)
    find_changes(job, own, unit, &change, &dz)

    if job.diagonal:
        add_product(
            job, 1, own.n_in + 1, at(ops, deltas(net, &change, own), unit), own.units.stride,
            inputs(net, &job.extras, own), own.in_stride,
            at(ops, job.out, before + unit * own.in_stride), 0,
        )
        return
    layer = own
    while layer <= last_layer(net):  # a layer's gradient is x delta', and both may change
        for i in range(job.count):
            ops.outer(
                layer.n_in + 1, layer.units.n,
                at(ops, inputs(net, &job.values, layer), i * layer.in_stride),
                at(ops, deltas(net, &change, layer), i * layer.units.stride),
                NULL if layer == own else at(ops, inputs(net, &change, layer), i * layer.in_stride),
                at(ops, deltas(net, &job.values, layer), i * layer.units.stride),
                at(ops, rows, i * job.stride + layer.compact_offset),
            )
        layer += 1
    layer -= 1
    add_product(
        job, own.n_in + 1, layer.compact_offset + (layer.n_in + 1) * layer.units.n - own.compact_offset,
        inputs(net, &job.values, own), own.in_stride, at(ops, rows, own.compact_offset), job.stride,
        at(ops, job.out, (own.compact_offset + unit) * job.stride + own.compact_offset),
        own.units.n * job.stride,
    )


def hessian(Network network not None, Rows rows not None, Team team not None, bint diagonal=False):
    """Returns the diagonal, or else a matrix of which only the lower triangle counts."""
    cdef const Net* net = &network.net
    cdef const Layer* layer
    cdef HessianPass job
    cdef size depth, n = network.n_weights, n_units = sum(network.sizes[1:]), area = 0
    cdef size tile = min(MAX_TILE, rows.table.n), tape = dense_tape_size(net, tile)
    check_rows(net, rows, True)
    require_curvature(network)
    job.net, job.table, job.diagonal = net, &rows.table, diagonal
    job.stride = (ceil_div(n + net.ops.lanes, 16) | 1) * 16
    job.scratch_size = round_up((2 * net.tape_width + (0 if diagonal else job.stride)) * tile, 32)
    for depth in range(net.n_layers):
        area += net.layers[depth].units.n * net.layers[depth].in_stride
    out = aligned(area if diagonal else n * job.stride, network.dtype)
    memory = aligned(2 * tape + team.members * job.scratch_size + net.n_transposed, network.dtype)
    job.out = cnp.PyArray_BYTES(out)
    job.values = Tape(cnp.PyArray_BYTES(memory), tile, 0, NULL)
    job.extras = Tape(at(net.ops, job.values.base, tape), tile, 0, NULL)
    job.scratch = at(net.ops, job.extras.base, tape)
    job.transposed = at(net.ops, job.scratch, team.members * job.scratch_size)
    transpose_layers(net, 1, job.transposed)

    cdef double work = tile * (3.0 * net.n_params + (0 if diagonal else <double> n * n / n_units))
    for start in range(0, rows.table.n, tile):
        job.start = start
        job.count = min(tile, rows.table.n - job.start)
        prepare_tile(&job)
        team.run_sliced(unit_task, &job, n_units, work)

    if not diagonal:
        return np.asarray(out.reshape(n, -1)[:, :n].T, np.float64)
    parts = []
    for depth in range(net.n_layers):
        layer = &net.layers[depth]
        part, out = np.split(out, [layer.units.n * layer.in_stride])
        parts.append(part.reshape(layer.units.n, -1)[:, :layer.n_in + 1].T.ravel())
    return np.concatenate(parts, dtype=np.float64)
