"""Counting how often equal rows have had each class.

A key is a hash of a row's values, with its class in the low bits. A tally has a row for each key, in
rising order, with the key and its count. So the classes of equal rows lie side by side, and
a batch is counted by merging its sorted keys into the tally.

    keys   (n_rows,)     uint64
    tally  (n_keys, 2)   uint64
"""

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

import numpy as np

from ..._core._kernels.rows cimport SCAN_BLOCK, Rows, Table, dense_row
from ..._core._kernels.simd cimport real, size

cnp.import_array()

cdef enum:
    BITS = 24  # for the class, which leaves 40 for the hash

CLASS_BITS = BITS


cdef inline uint64_t scrambled(size column, double value) noexcept nogil:
    """Zero for zero, so that a sparse row and its dense twin have the same sum of these."""
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    bits = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL + <uint64_t> column
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ULL
    return (bits ^ bits >> 27) * 0x94D049BB133111EBULL if value != 0 else 0


cdef uint64_t key_of(const Table* table, const real* values, size row) noexcept nogil:
    cdef uint64_t total = 0
    cdef size i
    if table.indices == NULL:
        values = <const real*> dense_row(table, row)
        for i in range(table.n_features):
            total += scrambled(i, values[i])
    else:
        for i in range(table.indptr[row], table.indptr[row + 1]):
            total += scrambled(table.indices[i], values[i])
    return (total >> BITS << BITS) + table.labels[row]


def keys_of(Rows rows not None):
    if rows.labels is None or rows.order is not None:
        raise ValueError("Only labelled rows, as they lie, have keys.")
    cdef size row, start = 0, stop, n = rows.table.n, step = 1 + SCAN_BLOCK // rows.table.n_features
    keys = np.empty(n, np.uint64)
    cdef uint64_t* out = <uint64_t*> cnp.PyArray_DATA(keys)
    while start < n:
        PyErr_CheckSignals()
        stop = min(start + step, n)
        with nogil:
            for row in range(start, stop):
                if rows.table.ops.itemsize == 4:
                    out[row] = key_of(&rows.table, <const float*> rows.table.values, row)
                else:
                    out[row] = key_of(&rows.table, <const double*> rows.table.values, row)
        start = stop
    return keys


def counted(const uint64_t[:, ::1] tally not None, const uint64_t[::1] keys not None):
    """The tally with these sorted keys added, and those of its keys that are outvoted."""
    if tally.shape[1] != 2:
        raise ValueError("A tally has two columns.")
    cdef size old = 0, new = 0, n = 0, n_lost = 0, first = 0, stop, i
    cdef size n_old = tally.shape[0], n_new = keys.shape[0]
    cdef uint64_t key, most
    merged, outvoted = np.empty((n_old + n_new, 2), np.uint64), np.empty(n_old + n_new, np.uint64)
    cdef uint64_t* out = <uint64_t*> cnp.PyArray_DATA(merged)
    cdef uint64_t* lost = <uint64_t*> cnp.PyArray_DATA(outvoted)
    with nogil:
        while old < n_old or new < n_new:
            if new == n_new or (old < n_old and tally[old, 0] <= keys[new]):
                key, most, old = tally[old, 0], tally[old, 1], old + 1
            else:
                key, most = keys[new], 0
            while new < n_new and keys[new] == key:
                most, new = most + 1, new + 1
            out[2 * n], out[2 * n + 1], n = key, most, n + 1
        while first < n:
            stop, most = first, 0
            while stop < n and out[2 * stop] >> BITS == out[2 * first] >> BITS:
                most, stop = max(most, out[2 * stop + 1]), stop + 1
            for i in range(first, stop):
                if out[2 * i + 1] < most:
                    lost[n_lost], n_lost = out[2 * i], n_lost + 1
            first = stop
    return merged[:n], outvoted[:n_lost]
