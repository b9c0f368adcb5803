from libc.stddef cimport ptrdiff_t as size

from .walk cimport Walk, measure_function


# The arrays of an `assignments.Costs`. All but the first two are in its dtype, with padded rows.
cdef struct Costs:
    size n, width, n_parts
    bint single, exact
    const double* flow  # (n, n)
    const double* distance
    const void* flow_parts  # (n_parts, n + 1, width), ending in a row of zeros
    const void* distance_parts
    const void* flow_curvatures  # (n, width)
    const void* distance_curvatures
    measure_function measure

ctypedef void (*walk_function)(const Costs* costs, Walk* walk) noexcept nogil
