/* The vector type of one instruction set and dtype, and the operations that C has no sign for. */
#ifndef FNN_VECTOR_H
#define FNN_VECTOR_H

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

#if FNN_ITEMSIZE == 4
#define FNN_REAL float
#define BY_DTYPE(single, double_) single
typedef int32_t lane_int;
typedef uint32_t lane_uint;
#else
#define FNN_REAL double
#define BY_DTYPE(single, double_) double_
typedef int64_t lane_int;
typedef uint64_t lane_uint;
#endif
#include "ops.h"

typedef fnn_real real;
typedef real vec __attribute__((vector_size(FNN_VECTOR_BYTES)));
typedef lane_int mask __attribute__((vector_size(FNN_VECTOR_BYTES)));
typedef lane_uint bits __attribute__((vector_size(FNN_VECTOR_BYTES)));
typedef real loose_vec __attribute__((vector_size(FNN_VECTOR_BYTES), aligned(1), may_alias));

#define LANES (FNN_VECTOR_BYTES / FNN_ITEMSIZE)
typedef float singles __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
#define TINY BY_DTYPE(FLT_MIN, DBL_MIN)

/* A register tile is 6 rows of this many vectors, which fills 16 or 32 registers. */
#if FNN_VECTOR_BYTES == 64 || defined(__aarch64__)
#define PANEL_VECTORS 4
#define FOR_PANEL_VECTORS(f) f(1) f(2) f(3) f(4)
#else
#define PANEL_VECTORS 2
#define FOR_PANEL_VECTORS(f) f(1) f(2)
#endif
#define PANEL (PANEL_VECTORS * LANES)

/* An INLINE function is a template: constant arguments pick its branches and unroll its loops. */
#if defined(FNN_SANITIZE) /* instrumenting every unrolled copy takes minutes */
#define INLINE static inline
#define UNROLL
#elif defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#endif

#define JOIN_(a, b, c) a##b##c
#define JOIN(a, b, c) JOIN_(a, b, c)
#ifdef __x86_64__
#include <immintrin.h>
#if FNN_VECTOR_BYTES == 16
#define X86(name) JOIN(_mm_, name, BY_DTYPE(_ps, _pd))
#elif FNN_VECTOR_BYTES == 32
#define X86(name) JOIN(_mm256_, name, BY_DTYPE(_ps, _pd))
#elif defined(__AVX512F__)
#define X86(name) JOIN(_mm512_, name, BY_DTYPE(_ps, _pd))
#endif
#endif

#define LANES_2(f, s, i) f(s, i), f(s, i + 1)
#define LANES_4(f, s, i) LANES_2(f, s, i), LANES_2(f, s, i + 2)
#define LANES_8(f, s, i) LANES_4(f, s, i), LANES_4(f, s, i + 4)
#define LANES_16(f, s, i) LANES_8(f, s, i), LANES_8(f, s, i + 8)
#if LANES == 2
#define EACH_LANE(f, s) LANES_2(f, s, 0)
#define EACH_SPAN(f) f(1)
#elif LANES == 4
#define EACH_LANE(f, s) LANES_4(f, s, 0)
#define EACH_SPAN(f) f(2) f(1)
#elif LANES == 8
#define EACH_LANE(f, s) LANES_8(f, s, 0)
#define EACH_SPAN(f) f(4) f(2) f(1)
#else
#define EACH_LANE(f, s) LANES_16(f, s, 0)
#define EACH_SPAN(f) f(8) f(4) f(2) f(1)
#endif

#ifdef __clang__
#define SHUFFLE(a, b, f, s) __builtin_shufflevector(a, b, EACH_LANE(f, s))
#else
#define SHUFFLE(a, b, f, s) __builtin_shuffle(a, b, (mask){EACH_LANE(f, s)})
#endif
#define SAME(x, i) (x)
#define INDEX(s, i) (i)
#define PARTNER(s, i) ((i) ^ (s))
/* A butterfly trades the upper `s` lanes of every 2s in one vector for the lower ones of another. */
#define LOWER(s, i) ((i) & (s) ? LANES + (i) - (s) : (i))
#define UPPER(s, i) ((i) & (s) ? LANES + (i) : (i) + (s))

INLINE fnn_size smaller(fnn_size a, fnn_size b) { return a < b ? a : b; }
INLINE fnn_size padded(fnn_size n) { return (n + LANES - 1) & -(fnn_size)LANES; }

INLINE vec load(const real *p) { return *(const loose_vec *)p; }
INLINE void store(real *p, vec v) { *(loose_vec *)p = v; }
INLINE vec splat(real x) { return (vec){EACH_LANE(SAME, x)}; }
INLINE mask lane_index(void) { return (mask){EACH_LANE(INDEX, 0)}; }
INLINE mask first_lanes(fnn_size n) { return (mask)(lane_index() < (lane_int)smaller(n, LANES)); }

#define keep(m, v) ((vec)((mask)(m) & (mask)(v)))
#define choose(m, yes, no) ((vec)(((mask)(m) & (mask)(yes)) | (~(mask)(m) & (mask)(no))))

INLINE vec vabs(vec x) { return (vec)((bits)x & ~(bits)splat(-0.0f)); }
INLINE vec with_sign_of(vec x, vec size) { return (vec)((bits)size | ((bits)x & (bits)splat(-0.0f))); }

/* Both give `b` when either is NaN, so put the value second to let NaN through. */
#ifdef X86
INLINE vec vmax(vec a, vec b) { return X86(max)(a, b); }
INLINE vec vmin(vec a, vec b) { return X86(min)(a, b); }
INLINE vec vsqrt(vec x) { return X86(sqrt)(x); }
#else
INLINE vec vmax(vec a, vec b) { return choose(a > b, a, b); }
INLINE vec vmin(vec a, vec b) { return choose(a < b, a, b); }
INLINE vec vsqrt(vec x) {
    UNROLL for (int i = 0; i < LANES; i++) x[i] = BY_DTYPE(sqrtf, sqrt)(x[i]);
    return x;
}
#endif
INLINE vec clip(vec x, real low, real high) { return vmin(splat(high), vmax(splat(low), x)); }

/* A bit for each lane in which a > b. */
INLINE unsigned lanes_above(vec a, vec b) {
#if defined(X86) && FNN_VECTOR_BYTES == 64
    return BY_DTYPE(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(a, b, _CMP_GT_OQ);
#elif defined(X86)
    return (unsigned)X86(movemask)((vec)(a > b));
#else
    const mask bit = (mask)(a > b) & (((mask){0} + 1) << lane_index());
    unsigned all = 0;
    UNROLL for (int i = 0; i < LANES; i++) all |= (unsigned)bit[i];
    return all;
#endif
}

/* At most n elements, and zeros after them. Nothing past them is read. */
INLINE vec load_first(const real *p, fnn_size n) {
    if (n >= LANES) return load(p);
#if defined(X86) && FNN_VECTOR_BYTES == 64
    return X86(maskz_loadu)((1u << n) - 1, p);
#elif defined(X86) && FNN_VECTOR_BYTES == 32
    return X86(maskload)(p, (__m256i)first_lanes(n));
#else
    vec v = {0};
    UNROLL for (int i = 0; i < LANES - 1; i++) if (i < n) v[i] = p[i];
    return v;
#endif
}

/* A load that the compiler may not repeat in each instruction that uses it. */
INLINE vec load_once(const real *p) {
    vec v = load(p);
#ifdef X86
    __asm__("" : "+v"(v));
#endif
    return v;
}

typedef enum { SUM, MAX, MIN } reduction;

INLINE vec combine(reduction how, vec a, vec b) {
    return how == SUM ? a + b : how == MAX ? vmax(a, b) : vmin(a, b);
}

/* The reduction of all lanes, in every lane. */
INLINE vec across(reduction how, vec v) {
#define STAGE(s) v = combine(how, v, SHUFFLE(v, v, PARTNER, s));
    EACH_SPAN(STAGE)
#undef STAGE
    return v;
}

/* Lane i of the result is the reduction of v[i], for a third of the cost of `across` on each. */
INLINE vec across_each(reduction how, vec v[LANES]) {
#define STAGE(s)                                                                                   \
    UNROLL for (int i = 0; i < s; i++) v[i] =                                                      \
        combine(how, SHUFFLE(v[i], v[i + s], LOWER, s), SHUFFLE(v[i], v[i + s], UPPER, s));
    EACH_SPAN(STAGE)
#undef STAGE
    return v[0];
}

INLINE void transpose_square(vec v[LANES]) {
#define STAGE(s)                                                                                   \
    UNROLL for (int i = 0; i < LANES; i++) if (!(i & s)) {                                         \
        vec a = v[i], b = v[i | s];                                                                \
        v[i] = SHUFFLE(a, b, LOWER, s);                                                            \
        v[i | s] = SHUFFLE(a, b, UPPER, s);                                                        \
    }
    EACH_SPAN(STAGE)
#undef STAGE
}

#endif
