"""The energies of a polynomial, summed in one order whatever the number of states."""

from cpython.exc cimport PyErr_CheckSignals
from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int8_t, int32_t, int64_t

import numpy as np


def sum_products(
    const int64_t[::1] starts, const int32_t[::1] variables, const double[::1] coefficients,
    const int8_t[:, ::1] states
):
    """For each state, the sum of the terms of a `Monomials`."""
    cdef double[::1] energies = np.empty(states.shape[0])
    cdef double total
    cdef size row, term, p
    cdef int product
    for row in range(states.shape[0]):
        with nogil:
            total = 0
            for term in range(coefficients.shape[0]):
                product = 1
                for p in range(starts[term], starts[term + 1]):
                    product *= states[row, variables[p]]
                total += product * coefficients[term]
            energies[row] = total
        PyErr_CheckSignals()
    return np.asarray(energies)
