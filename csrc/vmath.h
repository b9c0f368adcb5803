/* Vector exp, tanh and log, each within 4 units in the last place. NaN goes through exp and tanh. */
#ifndef FNN_VMATH_H
#define FNN_VMATH_H

#include "vector.h"

#define MANTISSA_BITS BY_DTYPE(23, 52)
#define EXPONENT_BIAS BY_DTYPE(127, 1023)
/* Adding this rounds a small number to an integer and leaves it in the low bits. */
#define ROUNDER BY_DTYPE(0x1.8p23f, 0x1.8p52)
#define LN2 0.693147180559945309417232121458L
/* The leading bits of ln 2: few enough that a product with any exponent is exact. */
#define LN2_HEAD BY_DTYPE(0x1.62ep-1f, 0x1.62e42feep-1)
#define LN2_TAIL ((real)BY_DTYPE(3.194618494530941723e-5, 1.908214929270587816e-10))

/* c[0] + c[1] x + ..., as two chains of half the length, which halves the latency. */
INLINE vec polynomial(vec x, const double *c, const int terms) {
    vec square = x * x, even = splat((real)c[terms - 2]), odd = splat((real)c[terms - 1]);
    UNROLL for (int i = terms - 4; i >= 0; i -= 2) {
        even = even * square + (real)c[i];
        odd = odd * square + (real)c[i + 1];
    }
    return odd * x + even;
}

/* Splits e^x into power * (1 + result), with a power of two. */
INLINE vec exp_parts(vec x, vec *power) {
    static const double taylor[] = {1. / 2,       1. / 6,        1. / 24,        1. / 120,
                                    1. / 720,     1. / 5040,     1. / 40320,     1. / 362880,
                                    1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800};
    vec rounded = x * (real)(1 / LN2) + (ROUNDER + EXPONENT_BIAS);
    vec n = rounded - (ROUNDER + EXPONENT_BIAS);
    vec r = x - n * LN2_HEAD - n * LN2_TAIL;
    *power = (vec)((bits)rounded << MANTISSA_BITS);
    return r + r * r * polynomial(r, taylor, BY_DTYPE(6, 12));
}

/* At the clipping points the exponent field reads as zero and as infinity. */
INLINE vec vexp(vec x) {
    vec power, rest = exp_parts(clip(x, BY_DTYPE(-88, -709), BY_DTYPE(89, 710)), &power);
    return power * (1 + rest);
}

INLINE vec vtanh(vec x) {
    vec size = vabs(x), power, rest = exp_parts(vmin(splat(40), size + size), &power);
    vec expm1 = power * rest + (power - 1);
    return with_sign_of(x, expm1 / (expm1 + 2));
}

/* For finite x. Anything below the smallest normal number counts as that number. */
INLINE vec vlog(vec x) {
    static const double artanh[] = {2. / 3,  2. / 5,  2. / 7,  2. / 9,  2. / 11,
                                    2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21};
    /* x = 2^n m with m between sqrt(1/2) and sqrt(2), and log m = 2 artanh((m - 1) / (m + 1)). */
    const bits low = (bits)splat((real)0.70710678118654752);
    bits moved = (bits)vmax(splat(TINY), x) + ((bits)splat(1) - low);
    vec n = (vec)((moved >> MANTISSA_BITS) + (bits)splat(ROUNDER)) - (ROUNDER + EXPONENT_BIAS);
    vec m = (vec)((moved & (((lane_uint)1 << MANTISSA_BITS) - 1)) + low);
    vec s = (m - 1) / (m + 1), square = s * s;
    return n * (real)LN2 + s * (2 + square * polynomial(square, artanh, BY_DTYPE(4, 10)));
}

#endif
