"""The move of Swendsen and Wang: bond satisfied pairs at random, and flip whole clusters.

    ends      (n_pairs, 2), int32     the coupled units
    bonds     (n_pairs,)              a bond's chance, negative if the pair prefers unlike spins
    fields    (n,)                    each spin's own energy when it is 1, over the temperature
    spins     (n_chains, n), int8
"""

cimport numpy as cnp
from libc.math cimport exp
from libc.stdint cimport int8_t, int32_t, uint64_t

import numpy as np

from ..._core._kernels.rng cimport next_bits, stream
from ..._core._kernels.simd cimport buffer_of, size
from ..._core._kernels.team cimport Team

cnp.import_array()

cdef enum:
    WORK_PER_ITEM = 200  # multiply-adds that take as long as the branches for a pair or a unit


cdef struct ClusterPass:
    size n, n_pairs
    const int32_t* ends
    const double* bonds
    const double* fields
    int8_t* spins
    int32_t* parents  # n for each thread. No unit's parent comes after it.
    double* energies  # likewise: a cluster's is kept at its root
    uint64_t seed


cdef inline double uniform(uint64_t* state) noexcept nogil:
    return <double> (next_bits(state) >> 11) * (1.0 / 9007199254740992.0)  # 2^53


cdef inline int32_t root_of(int32_t* parents, int32_t unit) noexcept nogil:
    while parents[unit] != unit:
        parents[unit] = parents[parents[unit]]
        unit = parents[unit]
    return unit


cdef void chain_task(void* context, size chain, int member) noexcept nogil:
    cdef const ClusterPass* job = <ClusterPass*> context
    cdef int8_t* spins = job.spins + chain * job.n
    cdef int32_t* parents = job.parents + member * job.n
    cdef double* energies = job.energies + member * job.n
    cdef uint64_t state = stream(job.seed, chain)
    cdef int32_t first, second
    cdef size i
    for i in range(job.n):
        parents[i], energies[i] = <int32_t> i, 0
    for i in range(job.n_pairs):
        first, second = job.ends[2 * i], job.ends[2 * i + 1]
        if uniform(&state) < job.bonds[i] * spins[first] * spins[second]:
            first, second = root_of(parents, first), root_of(parents, second)
            parents[max(first, second)] = min(first, second)
    for i in range(job.n):
        parents[i] = parents[parents[i]]
        energies[parents[i]] += job.fields[i] * spins[i]
    for i in range(job.n):
        if parents[i] == i:  # from here on, the entry is the sign that its cluster takes
            energies[i] = -1 if uniform(&state) * (1 + exp(-2 * energies[i])) < 1 else 1
        spins[i] *= <int8_t> energies[parents[i]]


def flip_clusters(ends, bonds, fields, spins, uint64_t seed, Team team not None):
    """One move of each chain, in place. A cluster flips by the Gibbs rule."""
    cdef ClusterPass job
    job.n, job.n_pairs, job.seed = len(fields), len(bonds), seed
    job.ends = <int32_t*> buffer_of(ends, cnp.NPY_INT32, 2 * job.n_pairs)
    job.bonds = <double*> buffer_of(bonds, cnp.NPY_FLOAT64, job.n_pairs)
    job.fields = <double*> buffer_of(fields, cnp.NPY_FLOAT64, job.n)
    job.spins = <int8_t*> buffer_of(spins, cnp.NPY_INT8, len(spins) * job.n)
    if job.n_pairs and not 0 <= ends.min() <= ends.max() < job.n:
        raise ValueError("A pair names a unit that is not there.")
    parents, energies = np.empty(team.members * job.n, np.int32), np.empty(team.members * job.n)
    job.parents = <int32_t*> cnp.PyArray_DATA(parents)
    job.energies = <double*> cnp.PyArray_DATA(energies)
    team.run_sliced(chain_task, &job, len(spins), WORK_PER_ITEM * <double> (job.n + job.n_pairs))
