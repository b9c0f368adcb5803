"""Row-by-row learning in one layer of neurons, which all see each row in the same pass.

For each row: standardise it, take its dot product with each unit's weights, and add to them the
multiple of the row that the rule asks for. Dense rows have the weights as units x (inputs + 1), so
that both are whole vectors. Sparse rows have them transposed, so that an entry touches one run.
"""

cimport numpy as cnp
from libc.stdint cimport uint64_t

import numpy as np

from ..._core._kernels.rows cimport (
    Rows,
    Table,
    dense_row,
    prefetch_ahead,
    readable_in_place,
    row_at,
    standardize_row,
    weight_of,
)
from ..._core._kernels.simd cimport (
    FNN_LOGISTIC,
    activation_named,
    aligned,
    fnn_flush_denormals,
    fnn_ops,
    fnn_set_fp_mode,
    fnn_units,
    real,
    round_up,
    size,
)
from .network cimport Net, Network
from .tape cimport check_rows

cnp.import_array()

cdef enum:
    LOGISTIC_GAIN = 16  # its slope is at most 1/4, which shrinks both the step and its effect
    SHORT_ROW = 64  # features

cdef enum LearningRule:
    ROSENBLATT, WIDROW, HEBB, DELTA

cdef dict RULES = {"rosenblatt": ROSENBLATT, "widrow": WIDROW, "hebb": HEBB, "delta": DELTA}


cdef struct NeuronPass:
    const Net* net
    const Table* table
    LearningRule rule
    fnn_units units  # for the delta rule
    double rate
    bint capped  # whether a delta step stops at the size that would fit its row exactly
    size n_units, width
    void* changed  # where the updates go: the weights themselves, or Widrow's sum
    void* rows  # space for x, then potentials, outputs and steps
    double error


cdef inline bint find_steps(
    NeuronPass* job, size row, real* potentials, real* outputs, real* steps, double square_norm
) noexcept nogil:
    """How much of the row to add to each unit's weights. Returns whether any is not zero."""
    cdef const Table* table = job.table
    cdef const fnn_ops* ops = job.net.ops
    cdef size k, label = table.labels[row]
    cdef double weight = weight_of(table, row), rate = job.rate * weight, miss
    cdef bint fired, moving = False
    if job.rule != DELTA:
        for k in range(job.n_units):
            fired, steps[k] = potentials[k] >= 0, 0
            if fired != (k == label):
                job.error += weight
            if fired if job.rule == HEBB else fired != (k == label):
                steps[k], moving = <real> (rate if k == label else -rate), True
        return moving
    if job.capped:
        rate = min(rate, (LOGISTIC_GAIN if job.units.activation == FNN_LOGISTIC else 1) / square_norm)
    ops.activate(&job.units, 1, potentials, outputs)
    for k in range(job.n_units):
        miss = (1 if k == label else (<real*> table.targets)[k]) - outputs[k]
        job.error += 0.5 * weight * miss * miss
        steps[k] = <real> (rate * miss)
    ops.chain_slope(&job.units, 1, potentials, outputs, steps)
    return True


cdef void dense_pass(NeuronPass* job, real* w, size start, size stop) noexcept nogil:
    """w is units x (inputs + 1), padded."""
    cdef const Net* net = job.net
    cdef const fnn_ops* ops = net.ops
    cdef const Table* table = job.table
    cdef size k, row, position, n = table.n_features, stride = net.layers.width
    cdef real* x = <real*> job.rows
    cdef real* potentials = x + job.width
    cdef real* steps = potentials + 2 * stride
    x[n] = 1
    for position in range(start, stop):
        row = row_at(table, position)
        prefetch_ahead(table, position, 0, n)
        if n < SHORT_ROW and readable_in_place(ops, table):  # whole vectors, so that no load waits
            ops.standardize_tile(1, n, dense_row(table, row), 0, NULL, net.shift, net.scale, x, 0)
        else:
            standardize_row(ops, table, row, 0, n, net.shift, net.scale, x)
        ops.dots(job.n_units, job.width, w, x, potentials)
        square_norm = ops.dot(job.width, x, x) if job.capped else 0
        if find_steps(job, row, potentials, potentials + stride, steps, square_norm):
            for k in range(job.n_units):
                if steps[k] != 0:
                    ops.axpy(job.width, steps[k], x, <real*> job.changed + k * job.width)


cdef void sparse_pass(NeuronPass* job, real* w, size start, size stop, double* sums) noexcept nogil:
    """w is (inputs + 1) x units. A standardised row is its scaled entries s plus the zero row z.

    The multiples of z that a unit has gained wait in `pending`, so a step costs only its entries.
    """
    cdef const Table* table = job.table
    cdef const real* z = <real*> job.net.zero_row
    cdef const real* scale = <real*> job.net.scale
    cdef const real* values = <real*> table.values
    cdef real* changed = <real*> job.changed
    cdef size j, k, entry, row, position, units = job.n_units, stride = job.net.layers.width
    cdef real* potentials = <real*> job.rows
    cdef real* steps = potentials + 2 * stride
    cdef double* pending = sums
    cdef double* at_zero = sums + units  # each unit's potential on z
    cdef double s_dot_z, s_dot_s, z_dot_z = 0
    cdef real s
    for j in range(table.n_features + 1):
        z_dot_z += <double> z[j] * z[j]
        for k in range(units):
            at_zero[k] += <double> z[j] * w[j * units + k]

    for position in range(start, stop):
        row = row_at(table, position)
        s_dot_z = s_dot_s = 0
        for k in range(units):
            potentials[k] = 0
        for entry in range(table.indptr[row], table.indptr[row + 1]):
            j = table.indices[entry]
            s = values[entry] * scale[j]
            s_dot_z, s_dot_s = s_dot_z + <double> s * z[j], s_dot_s + <double> s * s
            for k in range(units):
                potentials[k] += s * w[j * units + k]
        for k in range(units):
            potentials[k] += <real> (at_zero[k] + (pending[k] * s_dot_z if changed == w else 0))
        if not find_steps(
            job, row, potentials, potentials + stride, steps, s_dot_s + 2 * s_dot_z + z_dot_z
        ):
            continue
        for entry in range(table.indptr[row], table.indptr[row + 1]):
            j = table.indices[entry]
            s = values[entry] * scale[j]
            for k in range(units):
                changed[j * units + k] += s * steps[k]
        for k in range(units):
            pending[k] += steps[k]
            if changed == w:
                at_zero[k] += steps[k] * (s_dot_z + z_dot_z)

    for j in range(table.n_features + 1):
        for k in range(units):
            changed[j * units + k] += <real> (pending[k] * z[j])


cdef class NeuronLearner:
    """NeuronLearner(network, rows, rule, rate, capped, activation), with no hidden layer.

    It learns in a layout of its own; `finish_epoch` writes the weights back to the network.
    """

    cdef NeuronPass job
    cdef Network network
    cdef object rows, weights, changed, scratch, matrix

    def __cinit__(
        self, Network network not None, Rows rows not None, str rule, double rate, bint capped,
        str activation="identity",
    ):
        cdef NeuronPass* job = &self.job
        cdef const Net* net = &network.net
        check_rows(net, rows, True)
        if net.n_layers != 1 or rows.labels is None:
            raise ValueError("NeuronLearner takes one layer and labelled rows.")
        self.network, self.rows = network, rows
        job.net, job.table, job.n_units = net, &rows.table, net.layers.units.n
        job.rule, job.rate, job.capped = RULES[rule], rate, capped
        job.units = fnn_units(job.n_units, 0, activation_named(activation), 1, 0, 0)
        n_in = rows.table.n_features + 1
        job.width = round_up(n_in, net.ops.lanes) if rows.table.indices == NULL else n_in

        self.weights = aligned(job.n_units * job.width, network.dtype)
        if rows.table.indices == NULL:
            self.matrix = self.weights.reshape(job.n_units, -1)[:, :n_in].T
        else:
            self.matrix = self.weights.reshape(n_in, -1)
        self.matrix[:] = network.compact(network.params).reshape(n_in, -1)
        self.changed = np.zeros_like(self.weights) if job.rule == WIDROW else self.weights
        self.scratch = aligned(job.width + 3 * net.layers.width, network.dtype)
        job.changed, job.rows = cnp.PyArray_DATA(self.changed), cnp.PyArray_DATA(self.scratch)

    def scale_rate(self, double factor):
        self.job.rate *= factor

    def run(self, size start, size stop):
        """Learn from these positions. Returns their weighted mistakes, or half their squared error."""
        cdef NeuronPass* job = &self.job
        if not 0 <= start <= stop <= job.table.n:
            raise ValueError("These positions are not in the table.")
        sums = np.zeros(2 * job.n_units)
        cdef double* totals = <double*> cnp.PyArray_DATA(sums)
        cdef void* w = cnp.PyArray_DATA(self.weights)
        cdef uint64_t mode
        job.error = 0
        with nogil:
            mode = fnn_flush_denormals()
            if job.table.indices == NULL and job.net.ops.itemsize == 4:
                dense_pass(job, <float*> w, start, stop)
            elif job.table.indices == NULL:
                dense_pass(job, <double*> w, start, stop)
            elif job.net.ops.itemsize == 4:
                sparse_pass(job, <float*> w, start, stop, totals)
            else:
                sparse_pass(job, <double*> w, start, stop, totals)
            fnn_set_fp_mode(mode)
        return job.error

    def finish_epoch(self):
        if self.changed is not self.weights:
            self.weights += self.changed
            self.changed[:] = 0
        self.network.assign(self.matrix.ravel())
        self.network.refresh()
