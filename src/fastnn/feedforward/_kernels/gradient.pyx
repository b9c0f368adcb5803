"""The gradient over many rows: a partial sum per block of rows, added in block order."""

cimport numpy as cnp
from libc.string cimport memset

from ..._core._kernels.simd cimport (
    aligned,
    at,
    buffer_of,
    ceil_div,
    fnn_flush_denormals,
    fnn_set_fp_mode,
    round_up,
    typenum_of,
)
from ..._core._kernels.team cimport SLICE_WORK, check_signals
from .backprop cimport block_gradient
from .network cimport Layer, Tape, panel_offset, panel_width, refresh_first_layer
from .tape cimport check_rows, on_dense_inputs, row_work, tape_size, tile_rows, transpose_layers

cnp.import_array()

cdef enum:
    BLOCK_WORK = 300_000  # a smaller block is not worth a task
    PARTIAL_WORK = 140  # per weight, the least that a block must do to repay its partial gradient
    PARTIALS_BYTES = 1 << 27  # large networks get fewer blocks


cdef void block_task(void* job, size block, int member) noexcept nogil:
    cdef PartialGradients* blocks = <PartialGradients*> job
    cdef size rows = blocks.stop - blocks.start
    cdef char* memory = at(blocks.net.ops, blocks.tapes, member * blocks.tape_size)
    cdef Tape tape = Tape(memory, blocks.tile, 0, blocks.dropout)
    blocks.losses[block] = block_gradient(
        blocks.net, blocks.table, blocks.start + rows * block // blocks.count,
        blocks.start + rows * (block + 1) // blocks.count, blocks.scale, blocks.transposed, &tape,
        partial(blocks, block),
    )


cdef class Gradient:
    """Gradient(network, rows, team, batch), for sums over at most `batch` rows at a time."""

    def __cinit__(self, Network network not None, Rows rows not None, Team team not None, size batch):
        cdef const Net* net = &network.net
        cdef PartialGradients* blocks = &self.blocks
        check_rows(net, rows, True)
        self.network, self.rows, self.team = network, rows, team

        cdef double work = 3 * row_work(net, rows)
        cdef size count = <size> (batch * work / max(BLOCK_WORK, PARTIAL_WORK * net.n_params))
        count = min(count, MAX_BLOCKS, max(2, PARTIALS_BYTES // (net.n_params * net.ops.itemsize)))
        self.max_blocks = max(1, count - count % 2)
        self.round_rows = max(self.max_blocks * 8, <size> (4.0 * SLICE_WORK / work))

        blocks.net, blocks.table = net, &rows.table
        blocks.tile = min(batch, tile_rows(net) * 4 // 3, 96)
        blocks.tape_size = tape_size(net, blocks.table, blocks.tile)
        cdef size tapes = team.members * blocks.tape_size
        cdef size partials = self.max_blocks * round_up(net.n_params, 32)
        self.memory = aligned(tapes + partials + net.n_transposed, network.dtype, False)
        blocks.tapes = cnp.PyArray_BYTES(self.memory)
        blocks.partials = at(net.ops, blocks.tapes, tapes)
        blocks.transposed = at(net.ops, blocks.partials, partials)

    cdef double partial_sums(self, size start, size stop, double scale) noexcept nogil:
        """Fill `blocks.count` partial gradients and return the loss."""
        cdef PartialGradients* blocks = &self.blocks
        cdef size block
        cdef double loss = 0
        transpose_layers(blocks.net, 1, blocks.transposed)
        if not on_dense_inputs(blocks.net, blocks.table):
            refresh_first_layer(blocks.net)
        blocks.start, blocks.stop, blocks.scale = start, stop, scale
        blocks.count = min(self.max_blocks, ceil_div(stop - start, 8))
        self.team.run(block_task, blocks, blocks.count)
        for block in range(blocks.count):
            loss += blocks.losses[block]
        return loss

    cdef double sum_into(
        self, size start, size stop, double scale, char* total, uint64_t python_fp_mode
    ) except? -1 nogil:
        """Write the whole gradient and return the loss, looking for Ctrl-C on a long job."""
        cdef const Net* net = self.blocks.net
        cdef size block
        cdef double loss = 0
        memset(total, 0, net.n_params * net.ops.itemsize)
        while start < stop:
            loss += self.partial_sums(start, min(start + self.round_rows, stop), scale)
            for block in range(self.blocks.count):
                net.ops.axpy(net.n_params, 1, partial(&self.blocks, block), total)
            start += self.round_rows
            if start < stop:
                check_signals(python_fp_mode)
        return loss

    def __call__(self, double scale, double decay, out):
        """Write the gradient of `scale` * the rows' loss + `decay` / 2 * the squared weights.

        Returns those two terms.
        """
        cdef const Net* net = self.blocks.net
        cdef char* total = buffer_of(out, typenum_of(net.ops), net.n_params)
        cdef double loss, squares
        cdef uint64_t mode
        with nogil:
            mode = fnn_flush_denormals()
            loss = self.sum_into(0, self.blocks.table.n, scale, total, mode)
            squares = add_decay(net, decay, total)
            if net.mask != NULL:
                net.ops.multiply(net.n_params, net.mask, total)
            fnn_set_fp_mode(mode)
        return loss, 0.5 * decay * squares


cdef double add_decay(const Net* net, double decay, char* gradient) noexcept nogil:
    """Add decay * weight to the gradient, biases aside, and return the sum of squared weights."""
    cdef const Layer* layer
    cdef const char* panel
    cdef size depth, column, width
    cdef double squares = 0
    for depth in range(net.n_layers):
        layer, column = &net.layers[depth], 0
        while column < layer.width:
            width = panel_width(net, layer, column)
            panel = at(net.ops, net.params, panel_offset(layer, column))
            squares += net.ops.dot(layer.n_in * width, panel, panel)
            net.ops.axpy(
                layer.n_in * width, decay, panel, at(net.ops, gradient, panel_offset(layer, column))
            )
            column += width
    return squares
