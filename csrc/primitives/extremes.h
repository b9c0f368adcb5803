/* The larger and the smaller of two doubles that are not NaN, without a branch.
 *
 * On x86, compilers turn a chain of comparisons into jumps, which a random search mispredicts,
 * and fmax into a call.
 */
#pragma once

#ifdef __SSE2__
#include <emmintrin.h>

static inline double larger(double a, double b) {
    return _mm_cvtsd_f64(_mm_max_pd(_mm_set1_pd(a), _mm_set1_pd(b)));
}

static inline double smaller(double a, double b) {
    return _mm_cvtsd_f64(_mm_min_pd(_mm_set1_pd(a), _mm_set1_pd(b)));
}
#else
static inline double larger(double a, double b) { return __builtin_fmax(a, b); }
static inline double smaller(double a, double b) { return __builtin_fmin(a, b); }
#endif
