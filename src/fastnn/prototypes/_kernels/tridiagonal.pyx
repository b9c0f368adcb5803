"""LAPACK's reduction to tridiagonal form, a panel at a time, so that Ctrl-C can end a large one.

As in `dsytrd`: `dlatrd` reduces PANEL columns of the matrix (n, n) and gives an update w (n, PANEL),
which `dsyr2k` applies to the rest. Signals are checked between panels.
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetName, PyCapsule_GetPointer

import numpy as np
from scipy.linalg import cython_blas, cython_lapack, lapack

from ..._core._kernels.simd cimport buffer_of, size

cnp.import_array()

cdef enum:
    PANEL = 16  # columns; each reads the rest of the matrix once
    SMALL = 128  # so many last columns go to LAPACK in one call

ctypedef void (*latrd_type)(
    char*, int*, int*, double*, int*, double*, double*, double*, int*
) noexcept nogil
ctypedef void (*syr2k_type)(
    char*, char*, int*, int*, double*, double*, int*, double*, int*, double*, double*, int*
) noexcept nogil


cdef void* routine(module, str name) except? NULL:
    """What a cimport would give, without SciPy at build time. NULL if its integers are wider."""
    capsule = module.__pyx_capi__[name]
    cdef const char* signature = PyCapsule_GetName(capsule)
    return PyCapsule_GetPointer(capsule, signature) if b", int *" in <bytes> signature else NULL


cdef latrd_type latrd = <latrd_type> routine(cython_lapack, "dlatrd")
cdef syr2k_type syr2k = <syr2k_type> routine(cython_blas, "dsyr2k")


def tridiagonalize(cnp.ndarray matrix not None):
    """As `dsytrd` on the lower triangle of `matrix.T`, which then holds the reflectors.

    Returns the diagonal, the subdiagonal and the reflectors' factors.
    """
    cdef int n = len(matrix), left = n, panel = PANEL, rest
    cdef size first = 0
    cdef double one = 1, minus_one = -1
    cdef double* a = <double*> buffer_of(matrix, cnp.NPY_FLOAT64, <size> n * n)
    cdef double[::1] below = np.zeros(n), factors = np.zeros(n), w = np.zeros(n * PANEL)
    while left > SMALL and latrd != NULL and syr2k != NULL:
        rest = left - PANEL
        with nogil:
            latrd("L", &left, &panel, a, &n, &below[first], &factors[first], &w[0], &n)
            syr2k(
                "L", "N", &rest, &panel, &minus_one, a + PANEL, &n, &w[PANEL], &n, &one,
                a + PANEL * (n + 1), &n,
            )
        a, first, left = a + PANEL * (n + 1), first + PANEL, rest
        PyErr_CheckSignals()
    diagonal, e, tau = matrix.diagonal().copy(), np.asarray(below)[:n - 1], np.asarray(factors)[:n - 1]
    if left > 1:
        corner = matrix.T[first:, first:]
        corner[:], diagonal[first:], e[first:], tau[first:], _ = lapack.dsytrd(corner, lower=1)
    return diagonal, e, tau
