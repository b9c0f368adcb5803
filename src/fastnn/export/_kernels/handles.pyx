"""What the C API's opaque models are: the estimators' own kernels, run on the caller's memory.

A handle allocates its scratch memory when it is opened, so calls need no GIL. Each call checks the
caller's arrays, then feeds them to the kernel a tile at a time. They are contiguous, in the
model's dtype:

    x             (n, n_inputs)   for ART1, (n, n_words) of packed bits
    out, targets  (n, n_outputs)
    state         (n_inputs,)     int8
"""

cimport numpy as cnp
from libc.math cimport INFINITY, isfinite, isinf
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from ..._core._kernels.rows cimport Rows, Table, row_in
from ..._core._kernels.simd cimport (
    FNN_LOGISTIC_RULE,
    FNN_MEXICAN_HAT,
    aligned,
    at,
    buffer_of,
    fnn_acceptance,
    fnn_flush_denormals,
    fnn_ops,
    fnn_set_fp_mode,
    get,
    put,
    real,
)
from ...energy._kernels.couplings cimport CouplingMatrix, Couplings
from ...energy._kernels.spins cimport REFRESH_SWEEPS, ChainGroup, refresh_fields, sweep, sweep_key
from ...feedforward._kernels.backprop cimport forward
from ...feedforward._kernels.descent cimport Stepper
from ...feedforward._kernels.network cimport Layer, Net, Network, Tape, inputs, last_layer, on_tape
from ...feedforward._kernels.tape cimport tape_size, tile_rows
from ...prototypes._kernels.best_match cimport Matches, match_rows, match_scratch
from ...prototypes._kernels.boxes cimport batch_rows, prepare_boxes
from ...prototypes._kernels.codebook cimport Codebook, CodebookView, adopt_panels, widen_limits
from ...prototypes._kernels.online cimport LINEAR, DecaySchedule
from ...prototypes._kernels.online_map cimport OnlineMap
from ...resonance._kernels.templates cimport BinaryCategories, BitTable
from ...resonance._kernels.vigilance cimport Categories, CategorySearch

cnp.import_array()


cdef inline Table table_of(const fnn_ops* ops, size n, size width, const char* x) noexcept nogil:
    cdef Table table
    memset(&table, 0, sizeof(Table))
    table.n, table.n_features, table.ops = n, width, ops
    table.values, table.row_bytes = <char*> x, width * ops.itemsize
    return table


cdef class Handle:
    """Each kind of model replaces the operations that it has. `store` is a callable, or None."""

    cdef int mlp_predict(self, size n, const char* x, char* out) noexcept nogil:
        return FASTNN_WRONG_KIND

    cdef int mlp_step(self, size n, const char* x, const char* targets, double* loss) noexcept nogil:
        return FASTNN_WRONG_KIND

    cdef int best_match(self, size n, const char* x, size* winners, double* distances) noexcept nogil:
        return FASTNN_WRONG_KIND

    cdef int map_update(self, size n, const char* x, double rate, double radius) noexcept nogil:
        return FASTNN_WRONG_KIND

    cdef int sweeps(
        self, int8_t* state, size n, const double* temperatures, int rule, uint64_t seed, size* flips
    ) noexcept nogil:
        return FASTNN_WRONG_KIND

    cdef int resonate(
        self, size n, const char* x, bint learn, size* found, double* matches
    ) noexcept nogil:
        return FASTNN_WRONG_KIND


cdef void to_target_units(
    size n, size width, const real* y, size stride, const double* shift, const double* scale, real* out
) noexcept nogil:
    cdef size i, j
    for i in range(n):
        for j in range(width):
            out[i * width + j] = <real> (y[i * stride + j] * scale[j] + shift[j])


cdef void to_network_units(
    size n, size width, const real* targets, const double* shift, const double* scale, real* out
) noexcept nogil:
    cdef size i, j
    for i in range(n):
        for j in range(width):
            out[i * width + j] = <real> ((targets[i * width + j] - shift[j]) / scale[j])


cdef class NetworkHandle(Handle):
    """NetworkHandle(network, target_shift, target_scale, loss_unit, stepper, batch)

    `stepper`, which may be None, trains on the rows of `batch`, into which each step's are copied.
    Its fence also clips the rows to predict.
    """

    cdef Network network
    cdef Stepper stepper
    cdef Rows batch
    cdef Tape tape
    cdef const double* shift
    cdef const double* scale
    cdef double loss_unit
    cdef object owned
    cdef readonly size rows_trained

    def __cinit__(self, Network network not None, shift, scale, double loss_unit, Stepper stepper,
                  Rows batch not None):
        cdef const Net* net = &network.net
        self.network, self.stepper, self.batch, self.loss_unit = network, stepper, batch, loss_unit
        self.shape = fastnn_shape(net.ops.itemsize, net.layers.n_in, last_layer(net).units.n)
        self.shift = <double*> buffer_of(shift, cnp.NPY_FLOAT64, self.shape.n_outputs)
        self.scale = <double*> buffer_of(scale, cnp.NPY_FLOAT64, self.shape.n_outputs)
        scratch = aligned(tape_size(net, &batch.table, tile_rows(net)), network.dtype)
        self.tape = Tape(cnp.PyArray_BYTES(scratch), tile_rows(net), 0, NULL)
        self.owned = scratch, shift, scale

    cdef int mlp_predict(self, size n, const char* x, char* out) noexcept nogil:
        cdef const Net* net = &self.network.net
        cdef const fnn_ops* ops = net.ops
        cdef const Layer* last = last_layer(net)
        cdef const char* y = on_tape(net, &self.tape, last, last.y)
        cdef Table table = table_of(ops, n, self.shape.n_inputs, x)
        cdef size count, start = 0, width = self.shape.n_outputs
        table.low, table.high = self.batch.table.low, self.batch.table.high
        while start < n:
            count = min(self.tape.capacity, n - start)
            forward(net, &table, start, count, &self.tape)
            if not ops.all_finite(
                count, table.n_features, inputs(net, &self.tape, net.layers), net.layers.in_stride
            ):
                return FASTNN_BAD_INPUT
            if ops.itemsize == 4:
                to_target_units(
                    count, width, <const float*> y, last.units.stride, self.shift, self.scale,
                    <float*> out + start * width,
                )
            else:
                to_target_units(
                    count, width, <const double*> y, last.units.stride, self.shift, self.scale,
                    <double*> out + start * width,
                )
            start += count
        return FASTNN_OK

    cdef int mlp_step(self, size n, const char* x, const char* targets, double* loss) noexcept nogil:
        cdef const fnn_ops* ops = self.network.net.ops
        cdef const Table* table = &self.batch.table
        cdef size count, start = 0, width = self.shape.n_outputs
        if self.stepper is None:
            return FASTNN_WRONG_KIND
        if not ops.all_finite(n, table.n_features, x, table.n_features) or not ops.all_finite(
            n, width, targets, width
        ):
            return FASTNN_BAD_INPUT
        loss[0] = 0
        while start < n:
            count = min(table.n, n - start)
            memcpy(table.values, x + start * table.row_bytes, count * table.row_bytes)
            if ops.itemsize == 4:
                to_network_units(
                    count, width, <const float*> targets + start * width, self.shift, self.scale,
                    <float*> table.targets,
                )
            else:
                to_network_units(
                    count, width, <const double*> targets + start * width, self.shift, self.scale,
                    <double*> table.targets,
                )
            self.stepper.steps(0, count)
            loss[0] += (self.stepper.loss_sum + self.stepper.penalty_sum) * self.loss_unit / n
            start += count
        self.rows_trained += n
        return FASTNN_OK if isfinite(loss[0]) else FASTNN_DIVERGED


cdef class CodebookHandle(Handle):
    """CodebookHandle(codebook, fenced, allow_nan, learner)

    The codebook's weights are rewritten in place. Rows are clipped as those of `fenced` would be.
    """

    cdef Codebook codebook
    cdef Rows fenced
    cdef OnlineMap learner
    cdef bint allow_nan, moved
    cdef object memory
    cdef char* scratch
    cdef char* clipped  # a batch of rows

    def __cinit__(self, Codebook codebook not None, Rows fenced not None, bint allow_nan,
                  OnlineMap learner):
        self.codebook, self.fenced, self.allow_nan, self.learner = codebook, fenced, allow_nan, learner
        cdef const CodebookView* view = &codebook.view
        self.shape = fastnn_shape(view.ops.itemsize, view.n_features, view.n_units)
        codebook.check(fenced)
        prepare_boxes(codebook)
        self.memory = aligned(
            match_scratch(view) + batch_rows(view) * view.n_features, codebook.weights.dtype
        )
        self.scratch = cnp.PyArray_BYTES(self.memory)
        self.clipped = at(view.ops, self.scratch, match_scratch(view))

    cdef Table fenced_table(self, size n, const char* x) noexcept nogil:
        cdef Table table = table_of(self.codebook.view.ops, n, self.shape.n_inputs, x)
        table.low, table.high = self.fenced.table.low, self.fenced.table.high
        return table

    cdef const char* within_fence(self, size count, const char* x) noexcept nogil:
        """For at most a batch of rows."""
        if self.fenced.table.low == NULL:
            return x
        cdef Table table = self.fenced_table(count, x)
        cdef size i
        for i in range(count):
            row_in(table.ops, &table, i, at(table.ops, self.clipped, i * table.n_features))
        return self.clipped

    cdef int best_match(self, size n, const char* x, size* winners, double* distances) noexcept nogil:
        cdef const fnn_ops* ops = self.codebook.view.ops
        cdef size count, width = self.shape.n_inputs
        if self.moved:
            adopt_panels(&self.codebook.view)
            self.moved = False
        while n > 0:
            count = min(batch_rows(&self.codebook.view), n)
            if not match_rows(
                &self.codebook.view, count, self.within_fence(count, x), width, self.allow_nan,
                self.scratch, Matches(winners, NULL, distances),
            ):
                return FASTNN_BAD_INPUT
            n, x, winners = n - count, at(ops, x, count * width), winners + count
            if distances != NULL:
                distances += count
        return FASTNN_OK

    cdef int map_update(self, size n, const char* x, double rate, double radius) noexcept nogil:
        cdef const fnn_ops* ops = self.codebook.view.ops
        cdef size i, width = self.shape.n_inputs
        if self.learner is None:
            return FASTNN_WRONG_KIND
        if not (0 <= rate <= 1 and 0 <= radius < INFINITY):
            return FASTNN_BAD_INPUT
        self.learner.finite = ops.all_finite(n, width, x, width)
        for i in range(0 if self.learner.finite else n * width):
            if isinf(get(ops, x, i)):
                return FASTNN_BAD_INPUT
        for i in range(n if self.learner.sweep.grid.kind == FNN_MEXICAN_HAT else 0):
            widen_limits(&self.codebook.view, self.within_fence(1, at(ops, x, i * width)))
        self.learner.rows.table = self.fenced_table(n, x)
        self.learner.rate = DecaySchedule(LINEAR, rate, rate, 0)
        self.learner.radius = DecaySchedule(LINEAR, radius, radius, 0)
        mode = fnn_flush_denormals()
        self.learner.learn(0, n, 0)
        fnn_set_fp_mode(mode)
        self.moved = True
        return FASTNN_OK


cdef class SpinHandle(Handle):
    """SpinHandle(couplings, unit, low), for variables that are `low` or 1."""

    cdef Couplings couplings
    cdef double unit
    cdef int8_t low
    cdef object memory
    cdef ChainGroup lanes

    def __cinit__(self, Couplings couplings not None, double unit, int8_t low):
        cdef const CouplingMatrix* matrix = &couplings.matrix
        self.couplings, self.unit, self.low = couplings, unit, low
        self.shape = fastnn_shape(1, matrix.n, matrix.n)
        self.memory = aligned(2 * matrix.stride, couplings.dtype)
        self.lanes.width, self.lanes.spins = 1, cnp.PyArray_BYTES(self.memory)
        self.lanes.fields = at(matrix.ops, self.lanes.spins, matrix.stride)

    cdef int sweeps(
        self, int8_t* state, size n, const double* temperatures, int rule, uint64_t seed, size* flips
    ) noexcept nogil:
        cdef const CouplingMatrix* matrix = &self.couplings.matrix
        cdef uint32_t key
        cdef size i
        if not 0 <= rule <= FNN_LOGISTIC_RULE:
            return FASTNN_BAD_INPUT
        for i in range(n):
            if not 0 <= temperatures[i] < INFINITY:
                return FASTNN_BAD_INPUT
        for i in range(matrix.n):
            if state[i] != 1 and state[i] != self.low:
                return FASTNN_BAD_INPUT
            put(matrix.ops, self.lanes.spins, i, 1 if state[matrix.variables[i]] == 1 else -1)
        flips[0] = 0
        for i in range(n):
            if i == 0 or ((i + 1) % REFRESH_SWEEPS == 0 and not matrix.exact):
                refresh_fields(matrix, self.lanes)
            key = <uint32_t> sweep_key(seed, 0, i + 1)
            temperature = temperatures[i] / self.unit
            flips[0] += sweep(matrix, self.lanes, <fnn_acceptance> rule, temperature, &key)
        for i in range(matrix.n):
            state[matrix.variables[i]] = 1 if get(matrix.ops, self.lanes.spins, i) > 0 else self.low
        return FASTNN_OK


cdef class CategoryHandle(Handle):
    """CategoryHandle(categories, n_features)"""

    cdef Categories categories
    cdef size n_words  # zero for fuzzy categories
    cdef object memory
    cdef CategorySearch search
    cdef size capacity  # the categories that `search` can list

    def __cinit__(self, Categories categories not None, size n_features):
        self.categories = categories
        self.shape = fastnn_shape(categories.ops.itemsize, n_features, categories.count)
        if isinstance(categories, BinaryCategories):
            self.n_words = (<BinaryCategories> categories).n_words
            self.shape.itemsize = sizeof(uint64_t)
        self.reserve()

    cdef int reserve(self) except -1:
        if self.categories.count == self.categories.capacity:
            self.categories.reserve(2 * self.categories.capacity)
        self.memory = aligned(self.categories.search_bytes(), np.uint8)
        self.search = self.categories.search_in(cnp.PyArray_BYTES(self.memory))
        self.capacity = self.categories.capacity
        return 0

    cdef bint grow(self) noexcept with gil:
        try:
            self.reserve()
        except MemoryError:
            return False
        return True

    cdef int resonate(
        self, size n, const char* x, bint learn, size* found, double* matches
    ) noexcept nogil:
        cdef size row, width = self.shape.n_inputs
        cdef Table table = table_of(self.categories.ops, n, width, x)
        cdef BitTable bits = BitTable(<const uint64_t*> x, NULL, NULL)
        cdef const void* rows = <void*> &bits if self.n_words else <void*> &table
        if not self.n_words and not table.ops.all_finite(n, width, x, width):
            return FASTNN_BAD_INPUT
        for row in range(n if self.n_words and width % 64 else 0):
            if bits.words[(row + 1) * self.n_words - 1] >> width % 64:
                return FASTNN_BAD_INPUT
        for row in range(n):
            if learn and self.categories.count == self.capacity and not self.grow():
                return FASTNN_NO_MEMORY
            self.categories.load(rows, row, &self.search)
            if learn:
                found[row] = self.categories.learn_row(&self.search, -1)
                self.shape.n_outputs = self.categories.count
            else:
                found[row] = self.categories.choose(&self.search, False, -1)
            if matches != NULL:
                matches[row] = self.search.match
        return FASTNN_OK
