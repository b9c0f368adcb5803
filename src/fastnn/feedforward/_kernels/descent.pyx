"""Stochastic gradient descent, with momentum or Adam, per row or per mini-batch.

A step finds the deltas, then updates the weights piece by piece. The shapes alone decide how:

ONE_ROW     momentum on a single row: the gradient is an outer product, fused into the update.
ONE_TAPE    few rows beside many weights: threads share a tape, and each piece's gradient is formed
            from it just before its update, so it never leaves the cache. A first layer with far
            more inputs than the batch has rows is cut into bands of inputs for the forward pass
            too. Each band's weights then stay on one core, and only partial potentials travel.
ROW_BLOCKS  many rows beside few weights, or sparse or encoded rows: a partial gradient per block.
ROUNDS      a batch too long for one slice: as ROW_BLOCKS, summed over several rounds.
"""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport uint32_t, uint64_t

import numpy as np

from ..._core._kernels.rng cimport next_bits
from ..._core._kernels.rows cimport Rows, Table
from ..._core._kernels.simd cimport (
    MAX_PANEL,
    aligned,
    at,
    buffer_of,
    ceil_div,
    fnn_flush_denormals,
    fnn_ops,
    fnn_set_fp_mode,
    fnn_step,
    size,
    typenum_of,
)
from ..._core._kernels.team cimport SLICE_WORK, Team
from .backprop cimport backward, forward, output_deltas, potentials, propagate
from .gradient cimport Gradient, PartialGradients, partial
from .network cimport Dropout, Layer, Net, Network, Tape, inputs, on_tape, panel_offset, panel_width
from .tape cimport (
    MAX_TILE,
    check_rows,
    load_inputs,
    load_targets,
    on_dense_inputs,
    row_work,
    tape_size,
    transpose_layers,
    transpose_panel,
)

cnp.import_array()

cdef enum Strategy:
    ONE_ROW, ONE_TAPE, ROW_BLOCKS, ROUNDS

cdef enum:
    STRIP = 96  # the most inputs whose gradient is formed at a time
    BANDS = 4  # of a wide first layer: fixed, so that the sums do not depend on the threads
    PIECE_WORK = 100_000  # a smaller piece is not worth a task
    UPDATE_WORK = 12  # updating a weight takes as long as this many multiply-adds
    SHARED_STEP_WORK = 1_500_000  # threads do not speed up a smaller step
    MAX_PIECES = 24  # enough for the threads to share a step's update evenly
    TRANSPOSED_BATCH = 4  # fewer rows do not repay transposing the weights for the backward pass
    SHARED_TRANSPOSE = 16_000  # fewer weights are transposed sooner than threads could meet
    LONGEST_STEP = 8  # in slices; a longer one must look for Ctrl-C on its way


# The weights from inputs [first, stop) to the columns [column, column_stop) of one layer.
cdef struct Piece:
    size depth, first, stop, column, column_stop


cdef struct Step:
    const Net* net
    const Table* table
    size start, count  # the batch
    double scale
    fnn_step step
    char* velocity  # Adam's first moment
    char* square  # Adam's second moment; NULL for momentum
    const Piece* pieces
    size n_pieces, n_updates  # update task t takes every n_updates-th piece from t
    double* sums  # a result per task
    # ONE_ROW and ONE_TAPE
    Tape tape
    size n_tiles
    char* bands  # their partial potentials, or NULL; the bands are the first pieces
    char* transposed
    char* packed  # the deltas again, panel by panel, when the batch is long enough to need it
    char* scratch  # per member, space for a strip of one panel
    # ROW_BLOCKS and ROUNDS
    const PartialGradients* blocks
    char* total


cdef inline char* packed_deltas(const Step* job, const Layer* layer, size column) noexcept nogil:
    return at(job.net.ops, job.packed, (layer.delta + column) * job.tape.capacity)


cdef void transpose_task(void* context, size task, int member) noexcept nogil:
    cdef const Step* job = <Step*> context
    cdef const Layer* layer = job.net.layers + 1
    while task * job.net.ops.panel >= layer.n_in:
        task -= ceil_div(layer.n_in, job.net.ops.panel)
        layer += 1
    transpose_panel(job.net, layer, task * job.net.ops.panel, job.transposed)


cdef inline char* band_potentials(const Step* job, size band, size row) noexcept nogil:
    return at(job.net.ops, job.bands, (band * job.tape.capacity + row) * job.net.layers.units.stride)


cdef void band_task(void* context, size band, int member) noexcept nogil:
    cdef const Step* job = <Step*> context
    cdef size first = job.pieces[band].first, stop = job.pieces[band].stop
    load_inputs(job.net, job.table, job.start, job.count, first, stop, &job.tape)
    potentials(
        job.net, job.net.layers, job.count, first, stop, &job.tape, band_potentials(job, band, 0)
    )


cdef void add_bands(const Step* job, size count, const Tape* tape) noexcept nogil:
    cdef const Layer* layer = job.net.layers
    cdef char* z = on_tape(job.net, tape, layer, layer.z)
    cdef size band, n = count * layer.units.stride
    job.net.ops.copy_rows(1, n, band_potentials(job, 0, tape.first), 0, z, 0)
    for band in range(1, BANDS):
        job.net.ops.axpy(n, 1, band_potentials(job, band, tape.first), z)


cdef double find_deltas(const Step* job, size start, size count, const Tape* tape) noexcept nogil:
    load_targets(job.net, job.table, start, count, tape)
    if job.bands == NULL:
        forward(job.net, job.table, start, count, tape)
    else:
        add_bands(job, count, tape)
        propagate(job.net, 0, start, count, tape)
    cdef double loss = output_deltas(job.net, job.table, start, count, job.scale, tape)
    backward(job.net, start, count, job.transposed, tape)
    return loss


cdef void tile_task(void* context, size task, int member) noexcept nogil:
    cdef Step* job = <Step*> context
    cdef const Net* net = job.net
    cdef const Layer* layer
    cdef Tape tape = job.tape
    tape.first = job.count * task // job.n_tiles
    cdef size depth, column, width, count = job.count * (task + 1) // job.n_tiles - tape.first
    job.sums[task] = find_deltas(job, job.start + tape.first, count, &tape)
    if job.packed == NULL:
        return
    for depth in range(net.n_layers):
        layer, column = &net.layers[depth], 0
        while column < layer.width:
            width = panel_width(net, layer, column)
            net.ops.copy_rows(
                count, width, at(net.ops, on_tape(net, &tape, layer, layer.delta), column),
                layer.units.stride,
                at(net.ops, packed_deltas(job, layer, column), tape.first * width), width,
            )
            column += width


cdef char* strip_gradient(
    const Step* job, const Piece* piece, size column, size offset, int member
) noexcept nogil:
    """The gradient of the piece's part of one panel, which is at `offset` in the parameters."""
    cdef const Net* net = job.net
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* layer = &net.layers[piece.depth]
    cdef size block, width = panel_width(net, layer, column), n_inputs = piece.stop - piece.first
    cdef char* gradient
    if job.total != NULL:
        return at(ops, job.total, offset)
    if job.blocks != NULL:
        gradient = at(ops, partial(job.blocks, 0), offset)
        for block in range(1, job.blocks.count):
            ops.axpy(n_inputs * width, 1, at(ops, partial(job.blocks, block), offset), gradient)
        return gradient
    gradient = at(ops, job.scratch, member * STRIP * MAX_PANEL)
    ops.product(
        n_inputs, width, job.count, at(ops, inputs(net, &job.tape, layer), piece.first), 1,
        layer.in_stride,
        at(ops, on_tape(net, &job.tape, layer, layer.delta), column) if job.packed == NULL
        else packed_deltas(job, layer, column),
        layer.units.stride if job.packed == NULL else width,
        gradient, width, False,
    )
    return gradient


cdef double update_strip(const Step* job, const Piece* piece, int member) noexcept nogil:
    cdef const fnn_ops* ops = job.net.ops
    cdef const Layer* layer = &job.net.layers[piece.depth]
    cdef char* gradient
    cdef size width, offset, n, n_decayed, column = piece.column
    cdef double squares = 0
    while column < piece.column_stop:
        width = panel_width(job.net, layer, column)
        offset = panel_offset(layer, column) + piece.first * width
        n = (piece.stop - piece.first) * width
        n_decayed = n - width if piece.stop > layer.n_in else n
        gradient = strip_gradient(job, piece, column, offset, member)
        if job.net.mask != NULL:
            ops.multiply(n, at(ops, job.net.mask, offset), gradient)
        if job.square == NULL:
            squares += ops.momentum(
                &job.step, n, n_decayed, gradient, at(ops, job.net.params, offset),
                at(ops, job.velocity, offset),
            )
        else:
            squares += ops.adam(
                &job.step, n, n_decayed, gradient, at(ops, job.net.params, offset),
                at(ops, job.velocity, offset), at(ops, job.square, offset),
            )
        column += width
    return squares


cdef inline size even_strip(size n_inputs) noexcept nogil:
    return 6 * ceil_div(n_inputs, 6 * ceil_div(n_inputs, STRIP))  # whole register tiles


cdef void update_task(void* context, size task, int member) noexcept nogil:
    cdef Step* job = <Step*> context
    cdef Piece strip
    cdef size step, stop, index = task
    cdef double squares = 0
    while index < job.n_pieces:
        strip = job.pieces[index]
        stop = strip.stop
        step = STRIP if stop - strip.first <= STRIP else even_strip(stop - strip.first)
        while strip.first < stop:
            strip.stop = min(strip.first + step, stop)
            squares += update_strip(job, &strip, member)
            strip.first = strip.stop
        index += job.n_updates
    job.sums[task] = squares


cdef double update_from_row(const Step* job) noexcept nogil:
    cdef const Net* net = job.net
    cdef const fnn_ops* ops = net.ops
    cdef const Layer* layer
    cdef size depth, column, width
    cdef double squares = 0
    for depth in range(net.n_layers):
        layer, column = &net.layers[depth], 0
        while column < layer.width:
            width = panel_width(net, layer, column)
            squares += ops.momentum_outer(
                &job.step, layer.n_in, width, inputs(net, &job.tape, layer),
                at(ops, on_tape(net, &job.tape, layer, layer.delta), column),
                at(ops, net.params, panel_offset(layer, column)),
                at(ops, job.velocity, panel_offset(layer, column)),
            )
            column += width
    return squares


cdef double added(const double* values, size count) noexcept nogil:
    cdef double total = 0
    cdef size i
    for i in range(count):
        total += values[i]
    return total


cdef list cut_pieces(const Net* net, double weight_work, bint banded):
    """Cut each layer into even strips of inputs, and wide strips into runs of panels."""
    cdef const Layer* layer
    cdef size depth, strip, span, first, column, rows
    cdef double work = max(<double> PIECE_WORK, net.n_params * weight_work / MAX_PIECES)
    pieces = []
    for depth in range(net.n_layers):
        layer = &net.layers[depth]
        rows = layer.n_in + 1
        if depth == 0 and banded:
            cuts = [16 * (rows * band // BANDS // 16) for band in range(BANDS)] + [rows]
            pieces += [(0, cuts[band], cuts[band + 1], 0, layer.width) for band in range(BANDS)]
            continue
        strip = even_strip(rows)
        span = ceil_div(layer.width, <size> (1 + strip * layer.width * weight_work / work))
        span = net.ops.panel * ceil_div(span, net.ops.panel)
        for first in range(0, rows, strip):
            for column in range(0, layer.width, span):
                pieces.append(
                    (depth, first, min(first + strip, rows), column, min(column + span, layer.width))
                )
    return pieces


def step_work(Network network not None, Rows rows not None, size batch):
    """The cost of one step in multiply-adds, and whether threads can share it."""
    cdef double work = 3 * batch * row_work(&network.net, rows) + UPDATE_WORK * network.net.n_params
    return work, batch > 1 and work >= SHARED_STEP_WORK


cdef class Stepper:
    cdef int steps(self, size start, size stop) except -1 nogil:
        return 0


cdef class Descent(Stepper):
    """Descent(network, rows, team, batch, velocity, square=None, powers=None)

    Adam also takes its second moment, and the two betas to the power of the steps so far.
    The network and these arrays are updated in place.
    """

    cdef Step job
    cdef Strategy strategy
    cdef Team team
    cdef Gradient gradient
    cdef size batch, n_transposed_panels
    cdef double* powers
    cdef double rate, alpha, mean_weight
    cdef Dropout dropout
    cdef uint64_t seed
    cdef list owned

    def __cinit__(
        self, Network network not None, Rows rows not None, Team team not None, size batch,
        velocity, square=None, powers=None,
    ):
        cdef Step* job = &self.job
        cdef const Net* net = &network.net
        check_rows(net, rows, True)
        if batch < 1:
            raise ValueError("A batch needs at least one row.")
        self.team, self.batch, self.owned = team, batch, [network, rows, velocity, square, powers]
        job.net, job.table = net, &rows.table
        job.velocity = buffer_of(velocity, typenum_of(net.ops), net.n_params)
        if square is not None:
            job.square = buffer_of(square, typenum_of(net.ops), net.n_params)
            self.powers = <double*> buffer_of(powers, cnp.NPY_FLOAT64, 2)

        work, shared = step_work(network, rows, batch)
        cdef size tape = tape_size(net, job.table, batch)
        if work > <double> LONGEST_STEP * SLICE_WORK:
            self.strategy = ROUNDS
        elif not on_dense_inputs(net, job.table) or (batch > MAX_TILE and tape > 3 * net.n_params):
            self.strategy = ROW_BLOCKS
        else:
            self.strategy = ONE_ROW if batch == 1 and square is None and not net.mask else ONE_TAPE

        if self.strategy in (ONE_ROW, ONE_TAPE):
            self._allocate_tape(network, shared)
        else:
            self.gradient = Gradient(network, rows, team, batch)
            job.blocks = &self.gradient.blocks
            if self.strategy == ROUNDS:
                job.total = self.own(network.new_vector())
        pieces = cut_pieces(
            net, UPDATE_WORK + (batch if self.strategy == ONE_TAPE else 0), job.bands != NULL
        )
        job.n_pieces = len(pieces)
        job.n_updates = job.n_pieces if job.bands == NULL else BANDS
        job.pieces = <Piece*> self.own(np.array(pieces, np.intp))
        job.sums = <double*> self.own(np.zeros(max(job.n_updates, job.n_tiles)))

    cdef char* own(self, cnp.ndarray array) except NULL:
        self.owned.append(array)
        return cnp.PyArray_BYTES(array)

    def _allocate_tape(self, Network network, bint shared):
        cdef Step* job = &self.job
        cdef const Net* net = job.net
        cdef size depth, batch = self.batch
        memory = aligned(tape_size(net, job.table, batch), network.dtype)
        job.tape = Tape(self.own(memory), batch, 0, NULL)
        job.scratch = self.own(aligned(self.team.members * STRIP * MAX_PANEL, network.dtype, False))
        job.n_tiles = 2 * ceil_div(batch, 2 * MAX_TILE) if shared else ceil_div(batch, MAX_TILE)
        if shared and net.layers.n_in >= 2 * BANDS * max(batch, 16):
            job.bands = self.own(aligned(BANDS * batch * net.layers.units.stride, network.dtype))
        if batch >= TRANSPOSED_BATCH:
            job.transposed = self.own(aligned(net.n_transposed, network.dtype, False))
        if batch > MAX_TILE:
            job.packed = self.own(aligned(net.tape_width * batch, network.dtype, False))
        if net.n_transposed > SHARED_TRANSPOSE:
            for depth in range(1, net.n_layers):
                self.n_transposed_panels += ceil_div(net.layers[depth].n_in, net.ops.panel)

    cdef double fill_tape(self) noexcept nogil:
        cdef Step* job = &self.job
        cdef size planned = job.n_tiles
        if job.transposed != NULL and self.n_transposed_panels:
            self.team.run(transpose_task, job, self.n_transposed_panels)
        elif job.transposed != NULL:
            transpose_layers(job.net, 1, job.transposed)
        if job.bands != NULL:
            self.team.run(band_task, job, BANDS)
        job.n_tiles = min(planned, job.count)  # the last batch may be short
        self.team.run(tile_task, job, job.n_tiles)
        cdef double loss = added(job.sums, job.n_tiles)
        job.n_tiles = planned
        return loss

    def set_constants(
        self, *, double rate, double alpha, double mean_weight, double momentum, bint nesterov=False,
        double beta_2=0, double epsilon=0, double weight_decay=0, double dropout=0, uint64_t seed=0,
    ):
        self.job.step = fnn_step(
            rate, 0, momentum, beta_2, epsilon / sqrt(1 - beta_2), nesterov, rate * weight_decay
        )
        self.dropout.share, self.seed = dropout, seed
        self.job.tape.dropout = &self.dropout if dropout else NULL
        if self.gradient is not None:
            self.gradient.blocks.dropout = self.job.tape.dropout
        self.rate = rate if self.job.square == NULL else rate * (1 - momentum) / sqrt(1 - beta_2)
        self.alpha, self.mean_weight = alpha, mean_weight

    def run(self, size start, size stop, **constants):
        """Step through these positions. Returns the loss and the penalty, each summed over rows."""
        if not 0 <= start <= stop <= self.job.table.n:
            raise ValueError("These positions are not in the table.")
        self.set_constants(**constants)
        with nogil:
            self.steps(start, stop)
        return self.loss_sum, self.penalty_sum

    cdef int steps(self, size start, size stop) except -1 nogil:
        cdef Step* job = &self.job
        cdef double loss, squares
        cdef uint64_t mode = fnn_flush_denormals()
        self.dropout.key = <uint32_t> next_bits(&self.seed)
        job.count, self.loss_sum, self.penalty_sum = 0, 0, 0
        while start < stop:
            if job.count != min(self.batch, stop - start):
                job.count = min(self.batch, stop - start)
                # Dividing by this batch's own weight would cancel the weight of a lone row.
                job.scale = 1 / (job.count * self.mean_weight)
                job.step.decay = self.alpha * job.scale
            job.start, start = start, start + job.count
            if job.square != NULL:
                self.powers[0] *= job.step.momentum
                self.powers[1] *= job.step.beta_2
                job.step.rate = self.rate * sqrt(1 - self.powers[1]) / (1 - self.powers[0])

            if self.strategy == ONE_ROW:
                loss = find_deltas(job, job.start, 1, &job.tape)
                squares = update_from_row(job)
            else:
                if self.strategy == ONE_TAPE:
                    loss = self.fill_tape()
                elif self.strategy == ROW_BLOCKS:
                    loss = self.gradient.partial_sums(job.start, start, job.scale)
                else:
                    loss = self.gradient.sum_into(job.start, start, job.scale, job.total, mode)
                self.team.run(update_task, job, job.n_updates)
                squares = added(job.sums, job.n_updates)
            self.loss_sum += job.count * loss
            self.penalty_sum += job.count * 0.5 * job.step.decay * squares
        fnn_set_fp_mode(mode)
        return 0
