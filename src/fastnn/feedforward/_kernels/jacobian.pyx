"""J'J, the Gauss-Newton matrix of a network, in the compact order of its weights.

J has a row for each sample and output unit, and a column per weight. One backward pass per output
unit gives a tile of its rows, which `Gram` adds to J'J at once, so J is never held.
"""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.string cimport memset

from ..._core._kernels.gram cimport Gram
from ..._core._kernels.rows cimport Rows, Table, row_at, weight_of
from ..._core._kernels.simd cimport (
    FNN_LOGISTIC,
    FNN_SOFTMAX,
    FNN_SQUARED_ERROR,
    aligned,
    at,
    fnn_ops,
    real,
    size,
)
from ..._core._kernels.team cimport Team
from .backprop cimport backward, forward_densely
from .network cimport Layer, Net, Network, Tape, inputs, last_layer, on_tape, require_curvature
from .tape cimport MAX_TILE, check_rows, dense_tape_size, transpose_layers

cnp.import_array()


cdef struct JacobianPass:
    const Net* net
    const Table* table
    char* tapes
    char* transposed


cdef void seed_output(
    const JacobianPass* job, size start, size count, size unit, const Tape* tape, real* delta
) noexcept nogil:
    """Set the output deltas to one row of a square root of the loss's Gauss-Newton matrix."""
    cdef const Net* net = job.net
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* last = last_layer(net)
    cdef const real* y = <real*> on_tape(net, tape, last, last.y)
    cdef size i, j, stride = last.units.stride
    cdef double root, value
    memset(delta, 0, count * stride * ops.itemsize)
    for i in range(count):
        root = weight_of(job.table, row_at(job.table, start + i))
        if net.loss != FNN_SQUARED_ERROR:
            value = y[i * stride + unit]
            root *= value * (1 - value if last.units.activation == FNN_LOGISTIC else 1)
            root *= last.units.steepness * last.units.steepness
        root = 1 if root == 1 else sqrt(root)
        delta[i * stride + unit] = <real> root
        if net.loss != FNN_SQUARED_ERROR and last.units.activation == FNN_SOFTMAX:
            for j in range(last.units.n):
                delta[i * stride + j] = <real> (root * ((j == unit) - <double> y[i * stride + j]))
    if net.loss == FNN_SQUARED_ERROR:
        ops.chain_slope(&last.units, count, on_tape(net, tape, last, last.z), y, delta)


cdef void fill_jacobian(
    void* context, size start, size count, char* out, size stride, int member
) noexcept nogil:
    cdef const JacobianPass* job = <JacobianPass*> context
    cdef const Net* net = job.net
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* layer
    cdef Tape tape = Tape(at(ops, job.tapes, member * dense_tape_size(net, MAX_TILE)), MAX_TILE, 0, NULL)
    cdef char* delta = on_tape(net, &tape, last_layer(net), last_layer(net).delta)
    cdef size unit, i, depth
    forward_densely(net, job.table, start, count, &tape)
    for unit in range(last_layer(net).units.n):
        if ops.itemsize == 4:
            seed_output(job, start, count, unit, &tape, <float*> delta)
        else:
            seed_output(job, start, count, unit, &tape, <double*> delta)
        backward(net, start, count, job.transposed, &tape)
        for depth in range(net.n_layers):
            layer = &net.layers[depth]
            for i in range(count):
                ops.outer(
                    layer.n_in + 1, layer.units.n,
                    at(ops, inputs(net, &tape, layer), i * layer.in_stride),
                    at(ops, on_tape(net, &tape, layer, layer.delta), i * layer.units.stride),
                    NULL, NULL, at(ops, out, (unit * count + i) * stride + layer.compact_offset),
                )


cdef class GaussNewton:
    """GaussNewton(network, rows, team). A call gives the lower triangle of the rows' weighted sum."""

    cdef JacobianPass job
    cdef Gram gram
    cdef object owned

    def __cinit__(self, Network network not None, Rows rows not None, Team team not None):
        cdef const Net* net = &network.net
        check_rows(net, rows, False)
        require_curvature(network)
        tapes = aligned(team.members * dense_tape_size(net, MAX_TILE), network.dtype)
        transposed = aligned(net.n_transposed, network.dtype)
        self.owned = network, rows, tapes, transposed
        self.job = JacobianPass(
            net, &rows.table, cnp.PyArray_BYTES(tapes), cnp.PyArray_BYTES(transposed)
        )
        self.gram = Gram(network.n_weights, last_layer(net).units.n, network.dtype, team)

    def __call__(self):
        transpose_layers(self.job.net, 1, self.job.transposed)
        return self.gram.sum(fill_jacobian, &self.job, self.job.table.n)
