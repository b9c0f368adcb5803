from libc.stdint cimport uint32_t

from ..._core._kernels.simd cimport (
    FNN_ABSOLUTE_ERROR,
    at,
    fnn_lookup,
    fnn_loss,
    fnn_ops,
    fnn_units,
    size,
)


# A layer's parameters form a matrix with a row per input and a last row of biases. It is stored
# as panels of `ops.panel` columns, each contiguous, so products and updates need no packing.
cdef struct Layer:
    size n_in, in_stride
    fnn_units units
    size width  # units, padded
    size offset, transposed_offset, compact_offset
    size x, z, y, delta  # where its inputs, potentials, outputs and deltas are on a tape

cdef struct Net:
    const fnn_ops* ops
    Layer* layers
    size n_layers
    fnn_loss loss
    double loss_parameter  # Huber's threshold, or the quantile
    size n_params, n_transposed  # padding included
    size tape_width  # elements per row of a tape, the inputs aside
    char* params
    char* mask  # laid out as `params`: 0 where a weight is pruned, else 1; NULL if none is
    char* shift  # the first layer sees (x - shift) * scale
    char* scale
    char* zero_row  # what it sees of x = 0, followed by a 1
    char* zero_potentials  # and its potentials there, from which a sparse row's start
    fnn_lookup lookup
    char* table  # NULL unless the first layer looks its inputs up; laid out as its weights

# The share of hidden outputs that a training pass drops, and the key that picks them.
cdef struct Dropout:
    double share
    uint32_t key

# What a pass leaves behind for the next one, for `capacity` rows. Passes start at row `first`.
cdef struct Tape:
    char* base
    size capacity, first
    const Dropout* dropout  # NULL for none


cdef class Network:
    cdef Net net
    cdef readonly object dtype, sizes, activations, loss, params, shift, scale, mask
    cdef readonly object lookup
    cdef readonly double steepness
    cdef object sparse_start, table


cdef void refresh_first_layer(const Net* net) noexcept nogil


cdef inline const Layer* last_layer(const Net* net) noexcept nogil:
    return &net.layers[net.n_layers - 1]


cdef inline size panel_width(const Net* net, const Layer* layer, size column) noexcept nogil:
    return min(net.ops.panel, layer.width - column)


cdef inline size panel_offset(const Layer* layer, size column) noexcept nogil:
    return layer.offset + column * (layer.n_in + 1)


cdef inline char* inputs(const Net* net, const Tape* tape, const Layer* layer) noexcept nogil:
    """Each row ends with a 1, the bias's input."""
    return at(net.ops, tape.base, layer.x * tape.capacity + tape.first * layer.in_stride)


cdef inline char* on_tape(
    const Net* net, const Tape* tape, const Layer* layer, size slot
) noexcept nogil:
    """`slot` is layer.z, layer.y or layer.delta."""
    return at(net.ops, tape.base, slot * tape.capacity + tape.first * layer.units.stride)


cdef inline void set_column(
    const Net* net, char* matrix, size count, size stride, size column, double value
) noexcept nogil:
    """Set one element in each of `count` rows."""
    cdef size i
    if net.ops.itemsize == 4:
        for i in range(count):
            (<float*> matrix)[i * stride + column] = <float> value
    else:
        for i in range(count):
            (<double*> matrix)[i * stride + column] = value


cdef inline int require_curvature(Network network) except -1:
    if network.net.loss >= FNN_ABSOLUTE_ERROR:
        raise ValueError(
            f"loss={network.loss!r} has no second derivative to go by. Use a solver such as 'adam', "
            "'lbfgs' or 'rprop', and prune by magnitude."
        )
    return 0
