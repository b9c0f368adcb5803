"""Markov chains whose states are permutations, each of which remembers its lowest.

A kind of move subclasses `PermutationChains`. It calls `start`, and says how to set up what it
keeps for a chain (`prepare`) and how to sweep it once (`offer_moves`).

    orders  (n_chains, n), int32
"""

cimport numpy as cnp
from libc.stdint cimport int8_t, int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from ..._core._kernels.rng cimport next_below, stream
from ..._core._kernels.simd cimport CACHE_LINE, MAX_PANEL, aligned, ops_for, round_up
from .rules cimport rule_named
from .spins cimport sweep_key
from .walk cimport keep_if_lowest

cnp.import_array()

cdef enum:
    SPARE_NOISE = 256  # a walk's noise is drawn n and this many values at a time


def random_orders(size n_chains, size n, uint64_t seed, size first_chain=0):
    """Permutations that depend on the seed and on each chain's number alone."""
    cdef int32_t[:, ::1] orders = np.zeros((n_chains, n), np.int32)
    cdef size chain, i, other
    cdef uint64_t state
    with nogil:
        for chain in range(n_chains):
            state = stream(stream(seed, first_chain + chain), 0)
            for i in range(n):
                other = next_below(&state, i + 1)
                orders[chain, i] = orders[chain, other]
                orders[chain, other] = i
    return np.asarray(orders)


cdef void draw_noise(Walk* walk) noexcept nogil:
    cdef size count = walk.n + SPARE_NOISE
    if walk.temperature > 0:
        (<PermutationChains> walk.chains).ops.noise(
            (<PermutationChains> walk.chains).rule, walk.noise_drawn, count, 1, &walk.key, 1, walk.noise
        )
    else:
        memset(walk.noise, 0, count * sizeof(float))
    walk.noise_drawn += count
    walk.noise_left = count


cdef class PermutationChains(BaseChains):
    """Chains that advance one by one. Their `states` are the lowest that each has been in."""

    cdef int start(self, orders, size n, size memory_bytes, double work) except -1:
        """Give each chain a block: its `Walk`, two orders, noise, and the memory of its moves."""
        if orders.dtype != np.int32 or not (np.sort(orders, axis=1) == np.arange(n)).all():
            raise ValueError("A kernel was given rows that are not permutations.")
        cdef size head = round_up(sizeof(Walk), CACHE_LINE), row = round_up(4 * n, CACHE_LINE)
        cdef size chain, noise = row + 4 * (SPARE_NOISE + MAX_PANEL)
        cdef Walk* walk
        self.ops = ops_for(np.dtype(np.float32))
        self.shape.n, self.matrix = 4 * n, &self.shape
        self.width, self.n_groups, self.work = 1, self.n_chains, work * self.n_chains
        self.block_bytes = round_up(head + 2 * row + noise + memory_bytes, 2 * CACHE_LINE)
        self.memory = aligned(self.n_chains * self.block_bytes, np.int8, True)
        self.blocks = cnp.PyArray_BYTES(self.memory)
        for chain in range(self.n_chains):
            walk = self.walk(chain)
            walk.n, walk.chains, walk.draw_noise = n, <void*> self, draw_noise
            walk.order = <int32_t*> (<char*> walk + head)
            walk.lowest = <int32_t*> (<char*> walk.order + row)
            walk.noise = <float*> (<char*> walk.lowest + row)
            walk.memory = <char*> walk.noise + noise
        rows = np.ascontiguousarray(orders).view(np.int8)
        return self.load(rows)

    cdef Walk* walk(self, size chain) noexcept nogil:
        return <Walk*> (self.blocks + chain * self.block_bytes)

    cdef void prepare(self, Walk* walk) noexcept nogil:
        pass

    cdef void offer_moves(self, Walk* walk) noexcept nogil:
        pass

    cdef int choose_rule(self, str rule) except -1:
        self.rule = rule_named(rule)
        return 0

    cdef void copy_group(self, size group, int8_t* rows, bint out) noexcept nogil:
        cdef Walk* walk = self.walk(group)
        if out:
            memcpy(rows, walk.lowest, self.shape.n)
        else:
            memcpy(walk.order, rows, self.shape.n)
            memcpy(walk.lowest, rows, self.shape.n)
            walk.energy = walk.lowest_energy = self.measure(self.problem, walk.order)
            self.prepare(walk)

    cdef void sweep_group(self, size group, double temperature, uint64_t number) noexcept nogil:
        cdef Walk* walk = self.walk(group)
        walk.key = <uint32_t> sweep_key(self.seed, self.first_chain + group, number)
        walk.temperature = temperature
        walk.noise_drawn = walk.noise_left = 0
        self.offer_moves(walk)
        keep_if_lowest(walk, self.measure, self.problem)

    def states(self):
        return BaseChains.states(self).view(np.int32)

    def current(self):
        """Where the chains are, and their energies as the moves' changes have them."""
        cdef size chain, n = self.shape.n // 4
        cdef int32_t[:, ::1] orders = np.empty((self.n_chains, n), np.int32)
        cdef double[::1] energies = np.empty(self.n_chains)
        for chain in range(self.n_chains):
            memcpy(&orders[chain, 0], self.walk(chain).order, self.shape.n)
            energies[chain] = self.walk(chain).energy
        return np.asarray(orders), np.asarray(energies)

    def descend(self):
        """Take falls until a sweep lowers no chain's record."""
        while True:
            before = self.states()
            self.advance(np.zeros(1), "metropolis")
            if np.array_equal(before, self.states()):
                return
