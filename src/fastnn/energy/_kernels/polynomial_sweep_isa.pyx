"""The asynchronous sweep of 16 chains of a polynomial, compiled for each instruction set.

A polynomial is linear in each variable, whose coefficient is its field. That is summed afresh in
float64 for all the chains at once, so nothing drifts and no branch depends on a chain's values.

    values, rises   (n, 16)     a bundle for each variable
    noise           (n, 16)     a variable flips if rise + temperature * noise is negative
"""

from libc.stddef cimport ptrdiff_t as size
from libc.stdint cimport int32_t

from .polynomial cimport BUNDLE, FieldTerms


cdef extern from "primitives/bundle.h" nogil:
    ctypedef struct bundle:
        pass

    bundle bundle_splat(double value)
    bundle bundle_times(bundle x, const bundle* factor)
    bundle bundle_add_product(bundle total, bundle x, const bundle* factor)
    bundle bundle_rise(const bundle* x, double both, bundle field)
    void bundle_flip(
        bundle* x, double both, bundle rise, const float* noise, double temperature, double least
    )


cdef inline bundle add_terms(
    bundle field, const bundle* x, size degree, size count, const int32_t* others,
    const double* coefficients
) noexcept nogil:
    cdef bundle product
    cdef size term, k
    for term in range(count):
        product = bundle_splat(coefficients[term])
        for k in range(1, degree):
            product = bundle_times(product, &x[others[term * degree + k]])
        field = bundle_add_product(field, product, &x[others[term * degree]])
    return field


cdef api void sweep(
    const FieldTerms* terms, double* values, const float* noise, double temperature, double* rises
) noexcept nogil:
    """Offer each variable a flip, in order. With `rises`, only write what each flip would add."""
    cdef bundle* x = <bundle*> values
    cdef const int32_t* others = terms.others
    cdef const double* coefficients = terms.coefficients
    cdef bundle field, rise
    cdef size i, run, degree, count
    for i in range(terms.n):
        field = bundle_splat(0)
        for run in range(terms.first_runs[i], terms.first_runs[i + 1]):
            degree, count = terms.runs[2 * run], terms.runs[2 * run + 1]
            if degree == 0:  # it comes first, and alone
                field = bundle_splat(coefficients[0])
            elif degree == 1:  # a constant degree unrolls the product
                field = add_terms(field, x, 1, count, others, coefficients)
            elif degree == 2:
                field = add_terms(field, x, 2, count, others, coefficients)
            else:
                field = add_terms(field, x, degree, count, others, coefficients)
            others += degree * count
            coefficients += count
        rise = bundle_rise(&x[i], terms.both, field)
        if rises != NULL:
            (<bundle*> rises)[i] = rise
        else:
            bundle_flip(&x[i], terms.both, rise, noise + i * BUNDLE, temperature, terms.roundings[i])
