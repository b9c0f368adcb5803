"""Networks, maps and adaptive resonance, through `fastnn.capi`."""

from fastnn cimport capi

import numpy as np

from fastnn import ART1

capi.import_fastnn()


class StatusError(RuntimeError):
    """Its argument is one of fastnn.h's status codes."""


cdef int check(int status) except -1:
    if status != capi.OK:
        raise StatusError(status)
    return 0


cdef void* address(array) except? NULL:
    """Where a contiguous array's values are. The caller keeps the array alive."""
    return <void*> <size_t> array.ctypes.data


cdef class Model:
    """Model(estimator): a private copy of a fitted estimator, for one thread at a time."""

    cdef capi.Model* model
    cdef bint binary

    def __cinit__(self, estimator):
        self.model = capi.open(estimator)
        self.binary = isinstance(estimator, ART1)

    def __dealloc__(self):
        capi.close(self.model)

    def close(self):
        capi.close(self.model)
        self.model = NULL

    def store(self):
        """Write what has been learnt back to the estimator."""
        capi.store(self.model)

    def describe(self):
        cdef capi.Shape shape
        with nogil:
            shape = capi.describe(self.model)
        return shape

    cdef rows(self, values, ptrdiff_t width):
        """fastnn sees only a pointer, so the dtype and the width are for its caller to check."""
        dtype = np.float32 if capi.describe(self.model).itemsize == 4 else np.float64
        array = np.require(values, dtype, ["C", "ALIGNED"])
        if array.ndim != 2 or array.shape[1] != width:
            raise ValueError(f"Expected rows of {width} values, not shape {array.shape}.")
        return array

    def predict(self, X):
        """A multilayer network's outputs."""
        cdef capi.Shape shape = capi.describe(self.model)
        X = self.rows(X, shape.n_inputs)
        outputs = np.empty((len(X), shape.n_outputs), X.dtype)
        cdef ptrdiff_t n = len(X)
        cdef void* x = address(X)
        cdef void* out = address(outputs)
        with nogil:
            status = capi.mlp_predict(self.model, n, x, out)
        check(status)
        return outputs

    def step(self, X, Y):
        """Train a multilayer network on these rows, and return their mean loss."""
        cdef capi.Shape shape = capi.describe(self.model)
        X, Y = self.rows(X, shape.n_inputs), self.rows(Y, shape.n_outputs)
        if len(X) != len(Y):
            raise ValueError("X and Y differ in length.")
        cdef ptrdiff_t n = len(X)
        cdef void* x = address(X)
        cdef void* y = address(Y)
        cdef double loss = 0
        with nogil:
            status = capi.mlp_step(self.model, n, x, y, &loss)
        check(status)
        return loss

    def best_match(self, X):
        """Each row's nearest prototype, and the distance to it."""
        X = self.rows(X, capi.describe(self.model).n_inputs)
        winners, distances = np.empty(len(X), np.intp), np.empty(len(X))
        cdef ptrdiff_t n = len(X)
        cdef void* x = address(X)
        cdef ptrdiff_t* winner = <ptrdiff_t*> address(winners)
        cdef double* distance = <double*> address(distances)
        with nogil:
            status = capi.best_match(self.model, n, x, winner, distance)
        check(status)
        return winners, distances

    def update(self, X, double rate, double radius):
        """Move a self-organising map towards each row in turn."""
        X = self.rows(X, capi.describe(self.model).n_inputs)
        cdef ptrdiff_t n = len(X)
        cdef void* x = address(X)
        with nogil:
            status = capi.map_update(self.model, n, x, rate, radius)
        check(status)

    def resonate(self, X, bint learn=False):
        """Each row's category and match, in ART1 or FuzzyART."""
        X = self.rows(X, capi.describe(self.model).n_inputs)
        if self.binary:
            padded = np.pad(X != 0, [(0, 0), (0, -X.shape[1] % 64)])
            X = np.packbits(padded, axis=1, bitorder="little").view("<u8").astype(np.uint64)
        cdef ptrdiff_t n = len(X)
        categories, matches = np.empty(n, np.intp), np.empty(n)
        cdef void* x = address(X)
        cdef ptrdiff_t* category = <ptrdiff_t*> address(categories)
        cdef double* match = <double*> address(matches)
        with nogil:
            status = capi.vigilance_search(self.model, n, x, learn, category, match)
        check(status)
        return categories, matches
