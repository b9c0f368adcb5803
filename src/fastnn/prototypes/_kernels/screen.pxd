# What screen_isa.pyx takes and gives. It is compiled once per instruction set, so its callers hold
# a pointer to its function.
from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int32_t

cdef enum:
    PARTIAL_SUM = 128  # long sums are taken this many terms at a time, which tightens their bound


# The units v, centred and scaled as the rows will be, in groups of FNN_SCREEN_GROUP.
cdef struct ScreenUnits:
    size n_units, n_features
    # (n_groups, 1 + n_features, FNN_SCREEN_GROUP): |v|^2, then -2v. Padding has an infinite |v|^2.
    const float* groups
    double longest, second_shortest  # of the lengths |v|

cdef struct Verdict:
    int32_t winner, runner_up
    bint winner_proved  # it is the nearest
    bint pair_proved  # these two are the nearest two, in some order

ctypedef void (*ScreenFunction)(
    const ScreenUnits* units, bint want_pairs, size n_rows, const float* z, Verdict* out
) noexcept nogil
