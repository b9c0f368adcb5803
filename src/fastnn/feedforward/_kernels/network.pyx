"""A multilayer network's memory: one flat parameter vector, laid out for the current CPU.

Each layer's matrix, (inputs + 1) x units, is cut into panels of columns, and the panels of all layers
follow each other in `params`. Gradients and a solver's state have the same layout.
"""

cimport numpy as cnp
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int32_t

import numpy as np

from ..._core._kernels.simd cimport (
    CACHE_LINE,
    FNN_ABSOLUTE_ERROR,
    FNN_EXP,
    FNN_GAUSSIAN,
    FNN_HUBER,
    FNN_IDENTITY,
    FNN_LOG_LOSS,
    FNN_POISSON,
    FNN_QUANTILE,
    FNN_SQUARED_ERROR,
    FNN_WAVELET,
    activation_named,
    aligned,
    buffer_of,
    ops_for,
    round_up,
    typenum_of,
)

cnp.import_array()

cdef dict LOSSES = {
    "squared_error": FNN_SQUARED_ERROR,
    "log_loss": FNN_LOG_LOSS,
    "poisson": FNN_POISSON,
    "absolute_error": FNN_ABSOLUTE_ERROR,
    "huber": FNN_HUBER,
    "quantile": FNN_QUANTILE,
}


cdef size row_stride(const fnn_ops* ops, size n) noexcept:
    """Space for n values and a 1, avoiding strides that put a whole column in a few cache sets."""
    cdef size stride = round_up(n + 1, ops.lanes)
    return stride if stride * ops.itemsize % 512 else stride + CACHE_LINE // ops.itemsize


cdef class Network:
    """Network(sizes, activations, steepness, loss, dtype), with all weights zero.

    `params` has zero padding that every gradient shares, so a solver may treat it as a plain
    vector. `compact` and `expand` convert to and from the portable order: each layer's weights,
    input by input, then its biases.
    """

    def __cinit__(self, sizes, activations, double steepness, str loss, dtype, Network like=None):
        cdef Net* net = &self.net
        cdef Layer* layer
        cdef size i
        self.sizes, self.activations = tuple(sizes), tuple(activations)
        self.steepness, self.loss, self.dtype = steepness, loss, np.dtype(dtype)
        if not activations or len(sizes) != len(activations) + 1 or min(sizes) < 1:
            raise ValueError(f"Layer sizes {sizes} do not go with activations {activations}.")
        net.ops = ops_for(self.dtype) if like is None else like.net.ops
        net.loss, net.n_layers = LOSSES[loss], len(activations)
        net.layers = <Layer*> PyMem_Calloc(net.n_layers, sizeof(Layer))
        if net.layers == NULL:
            raise MemoryError

        for i in range(net.n_layers):
            layer = &net.layers[i]
            layer.n_in, layer.in_stride = sizes[i], row_stride(net.ops, sizes[i])
            layer.units.n, layer.units.stride = sizes[i + 1], row_stride(net.ops, sizes[i + 1])
            layer.units.activation = activation_named(activations[i])
            layer.units.steepness = (
                1 if layer.units.activation in (FNN_IDENTITY, FNN_EXP) else steepness
            )
            layer.width = round_up(layer.units.n, net.ops.lanes)
            layer.offset = net.n_params
            if i > 0:
                layer.compact_offset = (layer - 1).compact_offset + ((layer - 1).n_in + 1) * layer.n_in
            net.n_params += (layer.n_in + 1) * layer.width
            self._place_on_tape(i)
        # The first layer's inputs and transposed weights go last, since many passes need neither.
        net.layers[0].x = net.tape_width
        net.layers[0].transposed_offset = net.n_transposed

        self.params = aligned(net.n_params, dtype)
        self.shift, self.scale = np.zeros(sizes[0], dtype), np.ones(sizes[0], dtype)
        self.sparse_start = np.zeros(sizes[0] + 1 + net.layers[0].width, dtype)
        net.params = cnp.PyArray_BYTES(self.params)
        net.shift, net.scale = cnp.PyArray_BYTES(self.shift), cnp.PyArray_BYTES(self.scale)
        net.zero_row = cnp.PyArray_BYTES(self.sparse_start)
        net.zero_potentials = at(net.ops, net.zero_row, sizes[0] + 1)
        self.sparse_start[sizes[0]] = 1

    def _place_on_tape(self, size i):
        cdef Net* net = &self.net
        cdef Layer* layer = &net.layers[i]
        layer.z = layer.y = net.tape_width
        # Potentials are overwritten unless a slope or the loss will need them.
        if i == net.n_layers - 1 or layer.units.activation in (FNN_GAUSSIAN, FNN_WAVELET):
            layer.y += layer.units.stride
        layer.delta = layer.y + layer.units.stride
        net.tape_width = layer.delta + layer.units.stride
        if i > 0:
            layer.x = net.layers[i - 1].y
            layer.transposed_offset = net.n_transposed
            net.n_transposed += layer.units.n * net.layers[i - 1].width

    def __dealloc__(self):
        PyMem_Free(self.net.layers)

    def __reduce__(self):
        arguments = self.sizes, self.activations, self.steepness, self.loss, self.dtype.name
        kept = None if self.mask is None else self.compact(self.mask) > 0
        state = self.compact(self.params), self.shift, self.scale, kept, self.loss_parameter
        return Network, arguments, state

    def __setstate__(self, state):
        weights, shift, scale, kept, self.loss_parameter = state
        self.assign(weights)
        if kept is not None:
            self.keep_only(kept)
        self.set_scaling(shift, scale)

    def copy(self):
        twin = Network(self.sizes, self.activations, self.steepness, self.loss, self.dtype, self)
        twin.params[:], twin.loss_parameter = self.params, self.loss_parameter
        if self.lookup is not None:
            twin.set_lookup(*self.lookup)
        if self.mask is not None:
            twin.keep_only(self.compact(self.mask))
        twin.set_scaling(self.shift, self.scale)
        return twin

    @property
    def n_weights(self):
        """How many weights and biases there are, padding aside."""
        cdef const Layer* last = last_layer(&self.net)
        return last.compact_offset + (last.n_in + 1) * last.units.n

    @property
    def loss_parameter(self):
        """Huber's threshold, or the quantile."""
        return self.net.loss_parameter

    @loss_parameter.setter
    def loss_parameter(self, double value):
        self.net.loss_parameter = value

    def set_lookup(self, starts, size n_ramped, trend):
        """From now on, rows are positions in a lookup table: see `lookup_layer` and `fnn_lookup`."""
        cdef Net* net = &self.net
        cdef size n_inputs = net.layers.n_in, n_features = len(starts) - 1
        if not (
            0 <= n_ramped <= n_features > 0
            and starts[0] == 0 and starts[n_features] == n_inputs and np.diff(starts).min() > 1
        ):
            raise ValueError("The features do not go with the network's inputs.")
        self.lookup = starts, n_ramped, trend
        self.table = aligned((n_inputs + 1) * net.layers.width, self.dtype)
        net.lookup = fnn_lookup(
            n_features, n_ramped, <int32_t*> buffer_of(starts, cnp.NPY_INT32, n_features + 1),
            net.shift, net.scale, buffer_of(trend, typenum_of(net.ops), n_inputs),
        )
        net.table = cnp.PyArray_BYTES(self.table)

    def keep_only(self, kept):
        """Zero the weights where the compact vector `kept` is false, and hold them there."""
        self.mask = self.expand(kept)
        self.net.mask = cnp.PyArray_BYTES(self.mask)
        self.params[self.mask == 0] = 0

    def set_flat_spot(self, double offset):
        """Add this to the slope of every logistic unit, until it is set back to zero."""
        cdef size i
        for i in range(self.net.n_layers):
            self.net.layers[i].units.flat_spot = offset

    def set_scaling(self, shift, scale):
        self.shift[:], self.scale[:] = shift, scale
        self.sparse_start[:self.sizes[0]] = -self.shift * self.scale
        self.refresh()

    def refresh(self):
        """Call after changing `params`, before the network meets sparse or encoded rows."""
        refresh_first_layer(&self.net)

    def new_vector(self):
        return aligned(self.net.n_params, self.dtype)

    def copy_vector(self, vector):
        twin = aligned(self.net.n_params, self.dtype, False)
        twin[:] = vector
        return twin

    def compact(self, vector):
        weights = np.empty(self.n_weights, self.dtype)
        self._convert(vector, weights, False)
        return weights

    def expand(self, weights):
        vector = self.new_vector()
        self._convert(vector, np.ascontiguousarray(weights, self.dtype), True)
        return vector

    def assign(self, weights):
        """Set `params` from the compact order."""
        self._convert(self.params, np.ascontiguousarray(weights, self.dtype), True)

    def _convert(self, vector, weights, bint expanding):
        cdef const Net* net = &self.net
        cdef const fnn_ops* ops = net.ops
        cdef const Layer* layer
        cdef char* panels = buffer_of(vector, typenum_of(ops), net.n_params)
        cdef char* matrix = buffer_of(weights, typenum_of(ops), self.n_weights)
        cdef char* panel
        cdef size i, column, n, width, rows
        for i in range(net.n_layers):
            layer = &net.layers[i]
            n, rows, column = layer.units.n, layer.n_in + 1, 0
            while column < n:
                panel = at(ops, panels, panel_offset(layer, column))
                width = panel_width(net, layer, column)
                if expanding:
                    ops.copy_rows(rows, min(width, n - column), at(ops, matrix, column), n, panel, width)
                else:
                    ops.copy_rows(rows, min(width, n - column), panel, width, at(ops, matrix, column), n)
                column += width
            matrix = at(ops, matrix, rows * n)


cdef void refresh_first_layer(const Net* net) noexcept nogil:
    """Work out what sparse or encoded rows need of the first layer's weights."""
    cdef const Layer* layer = net.layers
    cdef size width, offset, column = 0
    while column < layer.width:
        width = panel_width(net, layer, column)
        offset = panel_offset(layer, column)
        if net.table != NULL:
            net.ops.fill_table(
                &net.lookup, width, at(net.ops, net.params, offset), at(net.ops, net.table, offset)
            )
        else:
            net.ops.product(
                1, width, layer.n_in + 1, net.zero_row, 0, 1, at(net.ops, net.params, offset), width,
                at(net.ops, net.zero_potentials, column), 0, False,
            )
        column += width
