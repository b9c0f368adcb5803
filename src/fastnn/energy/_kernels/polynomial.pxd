from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int32_t, int64_t


cdef enum:
    BUNDLE = 16  # chains that advance together

# Each variable's field: its terms with itself left out, in runs of terms that have one degree.
cdef struct FieldTerms:
    size n
    double both  # the sum of a variable's two values
    const int64_t* first_runs  # (n + 1,)
    const int64_t* runs  # (n_runs, 2): the other variables in each term, and the number of terms
    const int32_t* others  # of each term in turn
    const double* coefficients
    const double* roundings  # (n,): a change no larger than this may be a tie

ctypedef void (*polynomial_sweep)(
    const FieldTerms* terms, double* values, const float* noise, double temperature, double* rises
) noexcept nogil
