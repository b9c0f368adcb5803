"""Weights and biases, laid out for the sweeps.

Dense rows are padded to whole vectors, and sparse ones are CSR in the order of a sweep.
couplings.pxd has the shapes.
"""

cimport numpy as cnp
from libc.math cimport fabs, frexp, ldexp
from libc.stdint cimport int8_t

import numpy as np

from ..._core._kernels.simd cimport aligned, at, buffer_of, isa_function, ops_for, real, round_up
from .lone_sweep cimport MOST_BYTE_UNITS

cnp.import_array()

LONE_SWEEP = "fastnn.energy._kernels.lone_sweep"

cdef enum:
    ROW_PADDING = 16  # the lanes of the widest vector
    WORK_PER_UNIT = 20  # its noise and its test, in multiply-adds
    # More float32 weights than this overflow the L2 cache, so a copy in int8 is faster to read.
    CACHED_WEIGHTS = 1 << 16


def sweep_work(weights):
    """The multiply-adds in a sweep of one chain that flips every unit."""
    return float(weights.size + WORK_PER_UNIT * weights.shape[0])


cdef double int8_unit(double largest) noexcept:
    """The least power of two in whose multiples this is below 128."""
    cdef int exponent
    frexp(largest, &exponent)
    return ldexp(1, exponent - 7)


cdef bint to_bytes(size count, const float* values, float factor, int8_t* bytes) noexcept:
    """Returns whether every product was a whole number."""
    cdef size i
    cdef int32_t whole, rounded = 0
    for i in range(count):
        whole = <int32_t> (values[i] * factor)
        rounded |= whole != values[i] * factor
        bytes[i] = <int8_t> whole
    return not rounded


cdef class Couplings:
    """Couplings(weights, biases, tolerance, dtype, order=None, factor=1)

    The weights are float64, dense or CSR, and are multiplied by `factor`.
    A sweep visits sparse variables in `order`, a permutation.
    """

    def __cinit__(self, weights, biases, tolerance, dtype, order=None, double factor=1):
        cdef CouplingMatrix* matrix = &self.matrix
        cdef size n = len(biases)
        self.dtype = np.dtype(dtype)
        if weights.shape != (n, n) or n < 1:
            raise ValueError(f"Weights of shape {weights.shape} do not go with {n} units.")
        matrix.ops, matrix.n, matrix.stride = ops_for(self.dtype), n, round_up(n, ROW_PADDING)
        self.work = sweep_work(weights)
        matrix.exact = not np.count_nonzero(tolerance)
        variables = np.arange(n) if order is None else np.arange(n)[order]
        matrix.variables = <size*> buffer_of(variables, cnp.NPY_INTP, n)
        vectors = aligned(2 * matrix.stride, dtype)
        vectors[:n] = biases[variables]
        vectors[matrix.stride:matrix.stride + n] = (
            tolerance[variables] if np.ndim(tolerance) else tolerance
        )
        matrix.biases = cnp.PyArray_BYTES(vectors)
        matrix.tolerance = at(matrix.ops, matrix.biases, matrix.stride)
        if isinstance(weights, cnp.ndarray):
            self.owned = variables, vectors, self._dense(weights, factor)
        else:
            self.owned = variables, vectors, self._sparse(weights, factor, variables)

    def _dense(self, weights, double factor):
        cdef CouplingMatrix* matrix = &self.matrix
        cdef size count = matrix.n * matrix.stride
        cdef bint fits = matrix.exact and matrix.ops.itemsize == 4 and count > CACHED_WEIGHTS
        cdef cnp.ndarray values = aligned(count, self.dtype, False)
        cdef cnp.ndarray small = np.empty(count * fits, np.int8)
        rows = values.reshape(matrix.n, matrix.stride)
        np.multiply(weights, factor, out=rows[:, :matrix.n], casting="same_kind")
        rows[:, matrix.n:] = 0
        matrix.weights = cnp.PyArray_BYTES(values)
        cdef int8_t* bytes = <int8_t*> cnp.PyArray_DATA(small)
        cdef double unit = 1
        if fits:
            unit = int8_unit(max(values.max(), -values.min()))
            fits = to_bytes(count, <const float*> matrix.weights, 1 / unit, bytes)
        if fits:
            matrix.narrow = ByteMatrix(matrix.n, matrix.stride, bytes, unit)
        if fits and matrix.stride <= MOST_BYTE_UNITS:
            matrix.flip_dense = <dense_flips> isa_function(LONE_SWEEP, "flip_dense")
            matrix.add_dense_fields = <dense_fields> isa_function(LONE_SWEEP, "add_dense_fields")
        return values, small if fits else None

    def _sparse(self, weights, double factor, variables):
        """Renumber the rows and the columns, so that a sweep reads them in turn."""
        cdef CouplingMatrix* matrix = &self.matrix
        cdef size unit, p, n = matrix.n, count = 0
        cdef const double[::1] data = np.ascontiguousarray(weights.data)
        cdef const int64_t[::1] starts = np.ascontiguousarray(weights.indptr, np.int64)
        cdef const int32_t[::1] columns = np.ascontiguousarray(weights.indices, np.int32)
        cdef int32_t[::1] unit_of = np.empty(n, np.int32), indices = np.empty(len(data) + 1, np.int32)
        cdef int64_t[::1] indptr = np.zeros(n + 1, np.int64)
        cdef double[::1] scaled = np.zeros(len(data))
        for unit in range(n):
            unit_of[matrix.variables[unit]] = unit
        for unit in range(n):
            for p in range(starts[matrix.variables[unit]], starts[matrix.variables[unit] + 1]):
                scaled[count], indices[count] = factor * data[p], unit_of[columns[p]]
                count += 1
            indptr[unit + 1] = count
        cdef cnp.ndarray values = np.asarray(scaled, self.dtype)
        matrix.weights = cnp.PyArray_BYTES(values)
        matrix.indptr, matrix.indices = &indptr[0], &indices[0]
        if matrix.ops.itemsize == 4:
            matrix.flip_sparse = <sparse_flips> isa_function(LONE_SWEEP, "flip_sparse")
        return values, indptr, indices

    def _max_weights(self):
        """At least the size of each unit's largest weight."""
        cdef double[::1] sizes
        if self.max_weights is None:
            sizes = np.empty(self.matrix.n)
            if self.matrix.narrow.weights != NULL:
                sizes[:] = 128 * self.matrix.narrow.unit  # a bound that is as good, and is free
            elif self.matrix.ops.itemsize == 4:
                find_max_weights(&self.matrix, <const float*> self.matrix.weights, &sizes[0])
            else:
                find_max_weights(&self.matrix, <const double*> self.matrix.weights, &sizes[0])
            self.max_weights = np.asarray(sizes)
        return self.max_weights

    def __len__(self):
        return self.matrix.n


cdef void find_max_weights(
    const CouplingMatrix* matrix, const real* weights, double* sizes
) noexcept nogil:
    cdef size unit, p, start, stop
    cdef double largest
    for unit in range(matrix.n):
        start, stop = row_of(matrix, unit)
        largest = 0
        for p in range(start, stop):
            largest = max(largest, fabs(weights[p]))
        sizes[unit] = largest
