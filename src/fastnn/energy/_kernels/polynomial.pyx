"""Markov chains that flip the variables of a polynomial, in bundles of 16.

The sweep itself is in polynomial_sweep_isa.pyx.
"""

cimport numpy as cnp
from libc.stdint cimport int8_t, uint32_t, uint64_t
from libc.string cimport memset

import numpy as np

from ..._core._kernels.simd cimport (
    aligned,
    buffer_of,
    ceil_div,
    fnn_acceptance,
    fnn_ops,
    isa_function,
    ops_for,
)
from .chains cimport BaseChains
from .rules cimport rule_named
from .couplings cimport CouplingMatrix
from .spins cimport sweep_key

cnp.import_array()

cdef enum:
    FACTOR_WORK = 20  # of one factor of one term for a bundle, in the time of so many multiply-adds
    FLIP_WORK = 300  # of a variable's noise and flips, likewise


cdef class PolynomialChains(BaseChains):
    """PolynomialChains(fields, states, team, seed=0, first_chain=0, ungrouped=False)

    `fields` is a `monomials.Fields`, and the states are spins whatever the polynomial's vartype.
    """

    cdef CouplingMatrix shape  # for the base class, which reads only its n
    cdef FieldTerms terms
    cdef const fnn_ops* ops
    cdef polynomial_sweep sweep
    cdef fnn_acceptance rule
    cdef double* values  # (n_groups, 2, n, 16): the second half is a group's scratch space

    def __cinit__(self, fields, states, team, seed=0, first_chain=0, bint ungrouped=False, /):
        cdef size n = len(fields.roundings)
        self.terms = FieldTerms(
            n,
            fields.low + 1,
            <int64_t*> buffer_of(fields.first_runs, cnp.NPY_INT64, n + 1),
            <int64_t*> buffer_of(fields.runs, cnp.NPY_INT64, fields.runs.size),
            <int32_t*> buffer_of(fields.others, cnp.NPY_INT32, fields.others.size),
            <double*> buffer_of(fields.coefficients, cnp.NPY_FLOAT64, fields.coefficients.size),
            <double*> buffer_of(fields.roundings, cnp.NPY_FLOAT64, n),
        )
        self.shape.n, self.matrix = n, &self.shape
        self.ops = ops_for(np.dtype(np.float32))
        self.sweep = <polynomial_sweep> isa_function(
            "fastnn.energy._kernels.polynomial_sweep", "sweep"
        )
        self.width = 1 if ungrouped else BUNDLE
        self.n_groups = ceil_div(self.n_chains, self.width)
        factors = fields.others.size + fields.coefficients.size
        self.work = self.n_groups * (FACTOR_WORK * factors + FLIP_WORK * <double> n)
        self.memory = aligned(2 * self.n_groups * n * BUNDLE, np.float64, True)
        self.values = <double*> cnp.PyArray_DATA(self.memory)
        self.load(states)

    cdef inline double* values_of(self, size group) noexcept nogil:
        return self.values + 2 * group * self.terms.n * BUNDLE

    cdef inline double* scratch_of(self, size group) noexcept nogil:
        return self.values_of(group) + self.terms.n * BUNDLE

    cdef int choose_rule(self, str rule) except -1:
        self.rule = rule_named(rule)
        return 0

    cdef void copy_group(self, size group, int8_t* rows, bint out) noexcept nogil:
        cdef double* values = self.values_of(group)
        cdef size i, lane, n = self.terms.n
        for i in range(n):
            for lane in range(min(self.width, self.n_chains - group * self.width)):
                if out:
                    rows[lane * n + i] = 1 if values[i * BUNDLE + lane] > 0 else -1
                else:
                    values[i * BUNDLE + lane] = 1 if rows[lane * n + i] > 0 else self.terms.both - 1

    cdef void sweep_group(self, size group, double temperature, uint64_t number) noexcept nogil:
        cdef float* noise = <float*> self.scratch_of(group)
        cdef uint32_t[BUNDLE] keys
        cdef size lane, first = self.first_chain + group * self.width
        for lane in range(BUNDLE):
            keys[lane] = <uint32_t> sweep_key(self.seed, first + lane, number)
        if temperature > 0:
            self.ops.noise(self.rule, 0, self.terms.n, BUNDLE, keys, 1, noise)
        else:
            memset(noise, 0, self.terms.n * BUNDLE * sizeof(float))
        self.sweep(&self.terms, self.values_of(group), noise, temperature, NULL)

    def descend(self):
        """Flip variables until no flip lowers the energy."""
        while True:
            before = self.states()
            self.advance(np.zeros(2), "metropolis")
            if np.array_equal(before, self.states()):
                return

    def rises(self):
        """What a flip of each variable (a row) would add to each chain's energy (a column)."""
        cdef double[:, :, ::1] rises = np.empty((self.n_groups, self.terms.n, BUNDLE))
        cdef size group
        with nogil:
            for group in range(self.n_groups):
                self.sweep(&self.terms, self.values_of(group), NULL, 0, &rises[group, 0, 0])
        return np.hstack(np.asarray(rises)[:, :, : self.width])[:, : self.n_chains]
