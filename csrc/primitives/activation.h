/* Activation functions and their slopes, on padded rows. Padding lanes get arbitrary values. */
#ifndef FNN_ACTIVATION_H
#define FNN_ACTIVATION_H

#include "../vmath.h"

#define FOR_CURVES(f)                                                                              \
    f(FNN_IDENTITY) f(FNN_RELU) f(FNN_LOGISTIC) f(FNN_TANH) f(FNN_SOFTSIGN) f(FNN_SATURATING)      \
    f(FNN_GAUSSIAN) f(FNN_WAVELET) f(FNN_EXP) f(FNN_STEP) f(FNN_SIGN)

/* The bell curves are zero this far out, and clipping keeps their polynomial factors finite. */
#define BELL_CUTOFF 40

INLINE vec curve(const fnn_activation kind, vec x) {
    switch (kind) {
    case FNN_RELU: return vmax(splat(0), x);
    case FNN_LOGISTIC: return 1 / (1 + vexp(-x));
    case FNN_TANH: return vtanh(x);
    case FNN_SOFTSIGN: return x / (1 + vabs(x));
    case FNN_SATURATING: return clip(x, 0, 1);
    case FNN_GAUSSIAN: return vexp(-x * x);
    case FNN_WAVELET:
        x = clip(x, -BELL_CUTOFF, BELL_CUTOFF);
        return (1 - x * x) * vexp(-0.5f * x * x);
    case FNN_EXP: return vexp(x);
    case FNN_STEP: return keep(x >= 0, splat(1));
    case FNN_SIGN: return choose(x >= 0, splat(1), splat(-1));
    default: return x;
    }
}

/* d times the slope at x, where y = f(x). Only the bell curves read x. */
INLINE vec times_slope(const fnn_activation kind, vec x, vec y, vec d, real flat_spot) {
    switch (kind) {
    case FNN_IDENTITY: return d;
    case FNN_RELU: return keep(y > 0, d);
    case FNN_LOGISTIC: return d * (y * (1 - y) + flat_spot);
    case FNN_TANH: return d * (1 - y * y);
    case FNN_SOFTSIGN: return d * ((1 - vabs(y)) * (1 - vabs(y)));
    case FNN_SATURATING: return keep((y > 0) & (y < 1), d);
    case FNN_GAUSSIAN: return d * (-2 * x * y);
    case FNN_WAVELET:
        x = clip(x, -BELL_CUTOFF, BELL_CUTOFF);
        return d * (x * (x * x - 3) * vexp(-0.5f * x * x));
    case FNN_EXP: return d * y;
    default: return splat(0);
    }
}

/* The second derivative at x, where y = f(x). */
INLINE vec second_derivative(const fnn_activation kind, vec x, vec y) {
    vec rest = 1 - vabs(y);
    switch (kind) {
    case FNN_LOGISTIC: return y * (1 - y) * (1 - 2 * y);
    case FNN_TANH: return -2 * y * (1 - y * y);
    case FNN_SOFTSIGN: return -with_sign_of(y, 2 * rest * rest * rest);
    case FNN_GAUSSIAN: return (4 * x * (x * y) - 2 * y);
    case FNN_WAVELET:
        x = clip(x, -BELL_CUTOFF, BELL_CUTOFF);
        return (x * x * (6 - x * x) - 3) * vexp(-0.5f * x * x);
    case FNN_EXP: return y;
    default: return splat(0);
    }
}

/* Lane i is the sum or maximum over the n columns of row i, or of its product with `times`.
 * `rows` is at most LANES. Narrow layers would otherwise spend their time on shuffles. */
INLINE vec reduce_rows(const reduction how, fnn_size rows, fnn_size n, fnn_size stride,
                       const real *x, const real *times) {
    const fnn_size last = padded(n) - LANES;
    const mask live = first_lanes(n - last);
    const vec neutral = splat(how == SUM ? 0 : -INFINITY);
    vec row[LANES];
    UNROLL for (int i = 0; i < LANES; i++) {
#define TERM(j) (times ? load(x + i * stride + j) * load(times + i * stride + j) : load(x + i * stride + j))
        row[i] = neutral;
        if (i < rows) {
            row[i] = choose(live, TERM(last), neutral);
            for (fnn_size j = 0; j < last; j += LANES) row[i] = combine(how, row[i], TERM(j));
        }
#undef TERM
    }
    return across_each(how, row);
}

#define FOR_TILE(rows, n, stride)                                                                  \
    for (fnn_size i = 0; i < (rows); i++)                                                          \
        for (fnn_size at = i * (stride), end = at + (n); at < end; at += LANES)

static void softmax(const fnn_units *units, fnn_size rows, const real *z, real *y) {
    const fnn_size n = units->n, stride = units->stride;
    const real steepness = (real)units->steepness;
    for (; rows > 0; rows -= LANES, z += LANES * stride, y += LANES * stride) {
        fnn_size group = smaller(rows, LANES);
        real each[LANES];
        store(each, reduce_rows(MAX, group, n, stride, z, NULL));
        FOR_TILE(group, n, stride)
            store(y + at, vexp(vmin(splat(0), steepness * (load(z + at) - each[i]))));
        store(each, 1 / reduce_rows(SUM, group, n, stride, y, NULL));
        FOR_TILE(group, n, stride) store(y + at, load(y + at) * each[i]);
    }
}

/* y = f(steepness z). y may be z itself. */
static void activate(const fnn_units *units, fnn_size rows, const real *z, real *y) {
    const fnn_size n = units->n, stride = units->stride;
    const real steepness = (real)units->steepness;
    switch (units->activation) {
#define CASE(kind)                                                                                 \
    case kind:                                                                                     \
        FOR_TILE(rows, n, stride) store(y + at, curve(kind, steepness * load(z + at)));            \
        break;
        FOR_CURVES(CASE)
#undef CASE
    case FNN_SOFTMAX: softmax(units, rows, z, y);
    }
}

/* Turns derivatives with respect to y into derivatives with respect to z. Zero padding stays. */
static void chain_slope(const fnn_units *units, fnn_size rows, const real *z, const real *y,
                        real *delta) {
    const fnn_size n = units->n, stride = units->stride;
    const real steepness = (real)units->steepness, flat_spot = (real)units->flat_spot;
    const real kept = (real)(1 - units->dropped);
    switch (units->activation) {
#define CASE(kind)                                                                                 \
    case kind:                                                                                     \
        FOR_TILE(rows, n, stride)                                                                  \
            store(delta + at, times_slope(kind, steepness * load(z + at), kept * load(y + at),     \
                                          steepness * load(delta + at), flat_spot));               \
        break;
        FOR_CURVES(CASE)
#undef CASE
    case FNN_SOFTMAX:
        for (; rows > 0; rows -= LANES, y += LANES * stride, delta += LANES * stride) {
            fnn_size group = smaller(rows, LANES);
            real mean[LANES];
            store(mean, reduce_rows(SUM, group, n, stride, y, delta));
            FOR_TILE(group, n, stride)
                store(delta + at, keep(first_lanes(end - at),
                                       steepness * load(y + at) * (load(delta + at) - mean[i])));
        }
    }
}

typedef uint32_t lane_hashes __attribute__((vector_size(4 * LANES)));

/* Inverted dropout. Whether an element is zeroed depends on the key, its row and its column alone,
 * so the backward pass finds the same ones again, on any instruction set and thread. */
static void drop(const fnn_units *units, fnn_size rows, uint32_t key, fnn_size first_row, real *x) {
    const uint32_t threshold = (uint32_t)(units->dropped * 0x1p32);
    const real gain = (real)(1 / (1 - units->dropped));
    const lane_hashes lanes = __builtin_convertvector(lane_index(), lane_hashes);
    FOR_TILE(rows, units->n, units->stride) {
        const uint32_t row = key + (uint32_t)(first_row + i) * 0x9E3779B9u;
        lane_hashes h = (lanes + (uint32_t)(at - i * units->stride)) * 0x85EBCA6Bu + row;
        h = (h ^ h >> 16) * 0x21F0AAADu;
        h = (h ^ h >> 15) * 0x735A2D97u;
        store(x + at, keep(__builtin_convertvector(h >= threshold, mask), gain * load(x + at)));
    }
}

/* Adds to `out` how chain_slope(e) changes as z moves along dz, with e held fixed. */
static void add_curvature(const fnn_units *units, fnn_size rows, const real *z, const real *y,
                     const real *e, const real *dz, real *out) {
    const fnn_size n = units->n, stride = units->stride;
    const real steepness = (real)units->steepness, gain = steepness * steepness;
    switch (units->activation) {
#define CASE(kind)                                                                                 \
    case kind:                                                                                     \
        FOR_TILE(rows, n, stride) {                                                                \
            vec change = second_derivative(kind, steepness * load(z + at), load(y + at)) * load(dz + at);       \
            store(out + at, load(out + at) + keep(first_lanes(end - at), gain * load(e + at) * change)); \
        }                                                                                          \
        break;
        CASE(FNN_LOGISTIC) CASE(FNN_TANH) CASE(FNN_SOFTSIGN) CASE(FNN_GAUSSIAN) CASE(FNN_WAVELET)
        CASE(FNN_EXP)
#undef CASE
    case FNN_SOFTMAX: /* y (e - mean e)(dz - mean dz), less y times its own sum */
        for (; rows > 0; rows--, y += stride, e += stride, dz += stride, out += stride) {
            real mean_e = 0, mean_dz = 0, sum = 0;
            for (fnn_size j = 0; j < n; j++) mean_e += y[j] * e[j], mean_dz += y[j] * dz[j];
            for (fnn_size j = 0; j < n; j++) sum += y[j] * (e[j] - mean_e) * (dz[j] - mean_dz);
            for (fnn_size j = 0; j < n; j++)
                out[j] += gain * y[j] * ((e[j] - mean_e) * (dz[j] - mean_dz) - sum);
        }
        break;
    default: break;
    }
}

#endif
