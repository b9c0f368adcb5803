from ..._core._kernels.simd cimport fnn_acceptance, fnn_ops, size
from .chains cimport BaseChains
from .couplings cimport CouplingMatrix
from .walk cimport Walk, measure_function


cdef class PermutationChains(BaseChains):
    cdef CouplingMatrix shape  # for the base class, which reads only its n: the bytes in a row
    cdef char* blocks
    cdef size block_bytes
    cdef const fnn_ops* ops
    cdef fnn_acceptance rule
    cdef const void* problem
    cdef measure_function measure

    cdef int start(self, orders, size n, size memory_bytes, double work) except -1
    cdef Walk* walk(self, size chain) noexcept nogil
    cdef void prepare(self, Walk* walk) noexcept nogil
    cdef void offer_moves(self, Walk* walk) noexcept nogil
