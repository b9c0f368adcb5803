"""Partition crossover of two states of a sparse Ising problem.

The spins in which they differ fall into clusters that no coupling joins. Each cluster can therefore
be taken from the state in which its energy is lower, and the result is as low as either.

    spins, donors   (n_states, n), int8
    marks           (n,)    one thread's scratch: OUTSIDE the clusters, PENDING or FOUND
    members         (n + 1,) likewise: the cluster so far
"""

cimport numpy as cnp
from libc.stdint cimport int8_t, int32_t, int64_t

import numpy as np

from ..._core._kernels.simd cimport buffer_of, size
from ..._core._kernels.team cimport Team

cnp.import_array()

cdef enum:
    OUTSIDE, PENDING, FOUND


cdef struct Crossover:
    size n
    const int64_t* indptr
    const int32_t* indices
    const double* weights
    const double* biases
    int8_t* spins
    const int8_t* donors
    int8_t* marks
    int32_t* members
    bint symmetric  # without biases, a donor's mirror image is as good as the donor


cdef void take_clusters(
    const Crossover* job, int8_t* spins, const int8_t* donor, int sign, int8_t* marks,
    int32_t* members
) noexcept nogil:
    """Flip each cluster in which `spins` differs from sign * donor, if that lowers its energy."""
    cdef size root, unit, other, p, done, count
    cdef double gain, field
    for unit in range(job.n):
        marks[unit] = PENDING if spins[unit] != sign * donor[unit] else OUTSIDE
    for root in range(job.n):
        if marks[root] != PENDING:
            continue
        members[0], marks[root] = root, FOUND
        done, count, gain = 0, 1, 0
        while done < count:
            unit = members[done]
            field = job.biases[unit]
            for p in range(job.indptr[unit], job.indptr[unit + 1]):
                other = job.indices[p]
                field += job.weights[p] * (spins[other] * (marks[other] == OUTSIDE))
                members[count] = other  # kept only if it is new: a branch could not be foreseen
                count += marks[other] == PENDING
                marks[other] += marks[other] == PENDING
            gain += spins[unit] * field
            done += 1
        if gain > 0:
            for p in range(count):
                spins[members[p]] = -spins[members[p]]


cdef void crossover_task(void* context, size row, int member) noexcept nogil:
    cdef const Crossover* job = <Crossover*> context
    cdef int8_t* spins = job.spins + row * job.n
    cdef const int8_t* donor = job.donors + row * job.n
    cdef int8_t* marks = job.marks + member * job.n
    cdef int32_t* members = job.members + member * (job.n + 1)
    take_clusters(job, spins, donor, 1, marks, members)
    if job.symmetric:
        take_clusters(job, spins, donor, -1, marks, members)


def cross(weights, biases, spins, donors, Team team not None):
    """Give each row of `spins` the better clusters of its donor, in place.

    The weights are symmetric, checked CSR, with no diagonal.
    """
    cdef Crossover job
    cdef size n = len(biases), n_states = len(spins)
    if weights.shape != (n, n):
        raise ValueError(f"Weights of shape {weights.shape} do not go with {n} units.")
    indptr = np.ascontiguousarray(weights.indptr, np.int64)
    indices = np.ascontiguousarray(weights.indices, np.int32)
    marks, members = np.empty(team.members * n, np.int8), np.empty(team.members * (n + 1), np.int32)
    job.n, job.symmetric = n, not biases.any()
    job.indptr = <int64_t*> buffer_of(indptr, cnp.NPY_INT64, n + 1)
    job.indices = <int32_t*> buffer_of(indices, cnp.NPY_INT32, weights.nnz)
    job.weights = <double*> buffer_of(weights.data, cnp.NPY_FLOAT64, weights.nnz)
    job.biases = <double*> buffer_of(biases, cnp.NPY_FLOAT64, n)
    job.spins = <int8_t*> buffer_of(spins, cnp.NPY_INT8, n_states * n)
    job.donors = <int8_t*> buffer_of(donors, cnp.NPY_INT8, n_states * n)
    job.marks, job.members = <int8_t*> cnp.PyArray_DATA(marks), <int32_t*> cnp.PyArray_DATA(members)
    team.run_sliced(crossover_task, &job, n_states, 50.0 * (weights.nnz + n))
