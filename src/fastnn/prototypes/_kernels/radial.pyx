"""A layer of radial units: its activities, its outputs, its least-squares sums, the delta rule.

The output weights' inputs are the activities and then, for a linear term, the scaled features.

Rows go a tile at a time: squared distances (TILE, n_units) become activities in place, and so the
inputs (TILE, n_inputs). While in the cache, those are multiplied by coef (n_inputs, n_outputs) or
added to the Gram matrix, so training holds no table of all rows' activities.
"""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

import numpy as np

from ..._core._kernels.gram cimport Gram
from ..._core._kernels.rows cimport Rows, Table, row_at, row_in, weight_of
from ..._core._kernels.simd cimport (
    FNN_EXP,
    FNN_SOFTMAX,
    aligned,
    at,
    buffer_of,
    ceil_div,
    fnn_flush_denormals,
    fnn_ops,
    fnn_set_fp_mode,
    fnn_units,
    real,
    round_up,
    size,
    typenum_of,
)
from ..._core._kernels.team cimport Team
from .codebook cimport CodebookView, Codebook
from .tiles cimport TILE_ROWS, squared_distances, tile_scratch

cnp.import_array()

cdef enum:
    TILE = 48  # rows: two tiles of distances, whose activities still fit in the cache
    GRAM_ROWS = 16384  # summed at a time, then added in float64, so float32's error does not grow

cdef enum BasisFunction:
    GAUSSIAN
    THIN_PLATE
    CUBIC

cdef dict KERNELS = {"gaussian": GAUSSIAN, "thin_plate": THIN_PLATE, "cubic": CUBIC}


cdef struct RadialPass:
    const CodebookView* view
    const Table* table
    BasisFunction kernel
    const char* gains  # on the panels' scale, -1 / 2 sigma^2 for a Gaussian and else 1 / sigma^2
    const char* linear  # the linear term's shifts and then its scales; NULL for none
    size n_inputs
    bint normalized, valid
    char* scratches  # per member: TILE rows of inputs, TILE rows of outputs, a `tile_scratch`
    size scratch_size, stride
    size n_outputs, out_stride, first
    const char* coef  # a row of `out_stride` per input
    char* out


cdef void fill_inputs(
    RadialPass* layer, size start, size count, char* out, size stride, int member
) noexcept nogil:
    cdef const CodebookView* view = layer.view
    cdef const fnn_ops* ops = view.ops
    cdef size i, rows, done = 0, n = view.n_features
    cdef fnn_units units = fnn_units(
        view.n_units, stride, FNN_SOFTMAX if layer.normalized else FNN_EXP, 1, 0, 0
    )
    cdef char* scratch = at(
        ops, layer.scratches, member * layer.scratch_size + TILE * (layer.stride + layer.out_stride)
    )
    while done < count:
        rows = min(TILE_ROWS, count - done)
        if not squared_distances(
            view, layer.table, start + done, rows, scratch, at(ops, out, done * stride), stride
        ):
            layer.valid = False
        done += rows
    for i in range(count):
        ops.multiply(view.width, layer.gains, at(ops, out, i * stride))
        if layer.kernel != GAUSSIAN:
            ops.spline(view.n_units, layer.kernel == CUBIC, at(ops, out, i * stride))
    if layer.kernel == GAUSSIAN:
        ops.activate(&units, count, out, out)
    for i in range(count if layer.linear != NULL else 0):
        ops.standardize(
            n, row_in(ops, layer.table, row_at(layer.table, start + i), scratch), ops.itemsize,
            layer.linear, at(ops, layer.linear, n), at(ops, out, i * stride + view.n_units),
        )


cdef inline void load_target(const RadialPass* layer, size row, real* out) noexcept nogil:
    cdef const Table* table = layer.table
    memcpy(out, <const real*> table.targets + row * table.target_stride, layer.n_outputs * sizeof(real))
    if table.labels != NULL and table.labels[row] >= 0:
        out[table.labels[row]] = 1


cdef void complete_design_row(const RadialPass* layer, size row, real* out) noexcept nogil:
    """From the inputs in `out`, (inputs, 1, targets) times the root of the row's weight."""
    cdef size j, n = layer.n_inputs
    cdef double root, weight = weight_of(layer.table, row)
    out[n] = 1
    if layer.n_outputs:
        load_target(layer, row, out + n + 1)
    if weight != 1:
        root = sqrt(weight)
        for j in range(n + 1 + layer.n_outputs):
            out[j] = <real> (root * out[j])


cdef void fill_design(
    void* context, size start, size count, char* out, size stride, int member
) noexcept nogil:
    cdef RadialPass* layer = <RadialPass*> context
    cdef size i, row
    fill_inputs(layer, layer.first + start, count, out, stride, member)
    for i in range(count):
        row = row_at(layer.table, layer.first + start + i)
        if layer.view.ops.itemsize == 4:
            complete_design_row(layer, row, <float*> out + i * stride)
        else:
            complete_design_row(layer, row, <double*> out + i * stride)


cdef double delta_steps(
    RadialPass* layer, size start, size stop, double rate, real* weights, size width
) noexcept nogil:
    """`weights` is (n_outputs, width). Returns the weighted squared error."""
    cdef const fnn_ops* ops = layer.view.ops
    cdef size position, row, j, n = layer.n_inputs
    cdef real* phi = <real*> layer.scratches
    cdef real* target = phi + TILE * layer.stride
    cdef real* output = target + layer.out_stride
    cdef double weight, step, error, loss = 0
    for position in range(start, stop):
        row = row_at(layer.table, position)
        fill_inputs(layer, position, 1, <char*> phi, layer.stride, 0)
        memset(phi + n, 0, (width - n) * sizeof(real))
        # A bias input of 1 would drown normalised activities, which have a bias built in.
        phi[n] = 0 if layer.normalized else 1
        load_target(layer, row, target)
        ops.dots(layer.n_outputs, width, weights, phi, output)
        weight = weight_of(layer.table, row)
        step = min(1, rate * weight) / ops.dot(width, phi, phi)
        for j in range(layer.n_outputs):
            error = <double> target[j] - output[j]
            loss += weight * error * error
            ops.axpy(width, step * error, phi, weights + j * width)
    return loss


cdef void output_task(void* context, size task, int member) noexcept nogil:
    cdef RadialPass* layer = <RadialPass*> context
    cdef const fnn_ops* ops = layer.view.ops
    cdef size column = 0, n = layer.n_inputs, count = min(TILE, layer.table.n - task * TILE)
    cdef char* phi = at(ops, layer.scratches, member * layer.scratch_size)
    cdef char* sums = at(ops, phi, TILE * layer.stride)
    cdef size mode = fnn_flush_denormals()
    fill_inputs(layer, task * TILE, count, phi, layer.stride, member)
    if layer.coef == NULL:
        ops.copy_rows(count, n, phi, layer.stride, at(ops, layer.out, task * TILE * n), n)
    else:
        while column < layer.out_stride:
            ops.product(
                count, min(ops.panel, layer.out_stride - column), n, phi, layer.stride, 1,
                at(ops, layer.coef, column), layer.out_stride, at(ops, sums, column),
                layer.out_stride, False,
            )
            column += ops.panel
        n = layer.n_outputs
        ops.copy_rows(count, n, sums, layer.out_stride, at(ops, layer.out, task * TILE * n), n)
    fnn_set_fp_mode(mode)


cdef class RadialLayer:
    """RadialLayer(codebook, widths, normalized, coef=None, kernel="gaussian", linear=None)

    `coef` has a row per input. `linear` holds a shift and a scale, for the inputs (x - shift) * scale.
    """

    cdef Codebook codebook
    cdef object gains, coef, linear
    cdef BasisFunction kernel
    cdef bint normalized
    cdef size n_inputs, n_outputs

    def __cinit__(
        self, Codebook codebook not None, widths, bint normalized, coef=None, kernel="gaussian",
        linear=None,
    ):
        cdef const CodebookView* view = &codebook.view
        dtype = codebook.weights.dtype
        self.codebook, self.normalized, self.gains = codebook, normalized, aligned(view.width, dtype)
        self.kernel, self.n_inputs = KERNELS[kernel], view.n_units
        gain = -0.5 if self.kernel == GAUSSIAN else 1
        self.gains[:view.n_units] = gain / np.clip(widths / view.distance_unit, 1e-12, 1e12) ** 2
        if linear is not None:
            self.linear = np.array(linear, dtype, order="C").reshape(2, view.n_features)
            self.n_inputs += view.n_features
        if coef is not None:
            self.n_outputs = coef.shape[1]
            self.coef = aligned(self.n_inputs * round_up(self.n_outputs, view.ops.lanes), dtype)
            self.coef.reshape(self.n_inputs, -1)[:, :self.n_outputs] = coef

    cdef object set_up(self, RadialPass* layer, Rows rows, size members, size n_outputs):
        cdef const CodebookView* view = &self.codebook.view
        self.codebook.check(rows)
        layer.view, layer.table, layer.gains = view, &rows.table, cnp.PyArray_BYTES(self.gains)
        layer.normalized, layer.valid, layer.n_outputs = self.normalized, True, n_outputs
        layer.kernel, layer.n_inputs = self.kernel, self.n_inputs
        layer.linear = NULL if self.linear is None else cnp.PyArray_BYTES(self.linear)
        layer.stride = round_up(self.n_inputs + 1, view.ops.lanes)
        layer.out_stride = round_up(n_outputs, view.ops.lanes)
        layer.scratch_size = round_up(
            TILE * (layer.stride + layer.out_stride) + tile_scratch(view), 16
        )
        scratch = aligned(members * layer.scratch_size, self.gains.dtype, False)
        layer.scratches = cnp.PyArray_BYTES(scratch)
        return scratch

    cdef size count_targets(self, Rows rows) except -1:
        cdef size n = rows.targets.shape[1]
        if rows.targets.dtype != self.gains.dtype or rows.top_label >= n:
            raise ValueError("The targets do not go with the layer.")
        return n

    def __call__(self, Rows rows not None, Team team not None):
        """Each row's inputs times `coef`; without one, the inputs themselves."""
        cdef RadialPass layer
        _scratch = self.set_up(&layer, rows, team.members, self.n_outputs)
        out = np.empty((rows.table.n, self.n_outputs or self.n_inputs), self.gains.dtype)
        layer.coef = NULL if self.coef is None else cnp.PyArray_BYTES(self.coef)
        layer.out = cnp.PyArray_BYTES(out)
        team.run_sliced(
            output_task, &layer, ceil_div(rows.table.n, TILE),
            TILE * layer.stride * (3.0 * layer.view.n_features + layer.out_stride + 30),
        )
        if not layer.valid or not layer.view.ops.all_finite(1, out.size, layer.out, out.size):
            raise FloatingPointError("A row has NaN or infinity, or its distances overflow.")
        return out

    def gram(self, Rows rows not None, Team team not None):
        """The lower triangle of the weighted sum of a'a, for each row's a = (inputs, 1, targets)."""
        cdef RadialPass layer
        cdef size n_targets = 0 if rows.targets is None else self.count_targets(rows)
        _scratch = self.set_up(&layer, rows, team.members, n_targets)
        cdef Gram gram = Gram(self.n_inputs + 1 + layer.n_outputs, 1, self.gains.dtype, team)
        layer.first, total = 0, 0
        while layer.first < rows.table.n:
            total += gram.sum(fill_design, &layer, min(GRAM_ROWS, rows.table.n - layer.first))
            layer.first += GRAM_ROWS
        return total

    def delta_rule(self, Rows rows not None, size start, size stop, double rate, cnp.ndarray weights):
        """Move `weights`, a row per output with its bias after the units' and padding to a multiple of
        16, by rate * error * a / |a|^2 for a = (activities, 1). Returns the weighted squared error."""
        cdef RadialPass layer
        _scratch = self.set_up(&layer, rows, 1, self.count_targets(rows))
        cdef const fnn_ops* ops = layer.view.ops
        cdef size width = round_up(self.n_inputs + 1, 16)
        cdef char* w = buffer_of(weights, typenum_of(ops), layer.n_outputs * width)
        cdef double loss
        if not 0 <= start <= stop <= rows.table.n:
            raise ValueError("The positions lie outside the rows.")
        with nogil:
            mode = fnn_flush_denormals()
            if ops.itemsize == 4:
                loss = delta_steps(&layer, start, stop, rate, <float*> w, width)
            else:
                loss = delta_steps(&layer, start, stop, rate, <double*> w, width)
            fnn_set_fp_mode(mode)
        return loss
