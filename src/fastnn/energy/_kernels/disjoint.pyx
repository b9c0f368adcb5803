"""A greedy choice of rows that share no variable."""

from libc.stddef cimport ptrdiff_t as size

import numpy as np


def disjoint_rows(starts, columns, ranked, size n_variables):
    """Take each `ranked` row of a CSR pattern that shares no variable with one taken before.

    Returns each variable's row, by its place among those taken or else -1, and the rows taken.
    """
    cdef const size[::1] first = np.ascontiguousarray(starts, np.intp)
    cdef const size[::1] variables = np.ascontiguousarray(columns, np.intp)
    cdef const size[::1] rows = np.ascontiguousarray(ranked, np.intp)
    cdef size[::1] owner = np.full(n_variables, -1, np.intp), taken = np.empty(len(ranked), np.intp)
    cdef size i, k, row, n_taken = 0
    for i in range(rows.shape[0]):
        row = rows[i]
        for k in range(first[row], first[row + 1]):
            if owner[variables[k]] >= 0:
                break
        else:
            for k in range(first[row], first[row + 1]):
                owner[variables[k]] = n_taken
            taken[n_taken] = row
            n_taken += 1
    return np.asarray(owner), np.asarray(taken)[:n_taken]
