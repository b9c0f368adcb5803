/* Gradient steps on a run of weights. Lengths are multiples of LANES. Only the first `n_decayed`
 * elements decay, since biases follow them, and each step returns their sum of squares before it. */
#include "../vector.h"

/* 1 / (sqrt(x) + epsilon). At small batches an exact root and quotient would outweigh the matrix
 * products, so float32 takes the hardware's estimates, good to one part in a thousand. */
INLINE vec inverse_root(vec x, real epsilon) {
#if FNN_ITEMSIZE == 4 && defined(X86) && FNN_VECTOR_BYTES == 64
    x += TINY;
    return X86(rcp14)(x * X86(rsqrt14)(x) + epsilon);
#elif FNN_ITEMSIZE == 4 && defined(X86)
    x += TINY;
    return X86(rcp)(x * X86(rsqrt)(x) + epsilon);
#else
    return 1 / (vsqrt(x + TINY) + epsilon);
#endif
}

/* `mean` and `square` are Adam's moments without their factors 1 - beta, which the caller folds
 * into `rate` and `epsilon`. */
static double adam(const fnn_step *step, fnn_size n, fnn_size n_decayed, const real *g, real *w,
                   real *mean, real *square) {
    const real rate = (real)step->rate, epsilon = (real)step->epsilon;
    const real beta_1 = (real)step->momentum, beta_2 = (real)step->beta_2;
    real decay = (real)step->decay, shrink = (real)step->shrink;
    vec squares = splat(0), decayed_squares = squares;
    fnn_size i = 0;
    for (int biases = 0; biases < 2; biases++, decay = shrink = 0) {
        for (fnn_size end = biases ? n : n_decayed; i < end; i += LANES) {
            vec weight = load(w + i), slope = load(g + i) + decay * weight;
            vec m = beta_1 * load(mean + i) + slope, v = beta_2 * load(square + i) + slope * slope;
            squares += weight * weight;
            store(mean + i, m);
            store(square + i, v);
            weight -= shrink * weight;
            store(w + i, weight - rate * m * inverse_root(v, epsilon));
        }
        if (!biases) decayed_squares = squares;
    }
    return across(SUM, decayed_squares)[0];
}

/* `push` is minus the rate times the gradient. */
INLINE void momentum_vector(int nesterov, real inertia, vec push, vec weight, real *w,
                            real *velocity) {
    vec v = inertia * load(velocity) + push;
    store(velocity, v);
    store(w, weight + (nesterov ? inertia * v + push : v));
}

static double momentum(const fnn_step *step, fnn_size n, fnn_size n_decayed, const real *g, real *w,
                       real *velocity) {
    const real rate = (real)-step->rate, shrink = (real)(-step->rate * step->decay);
    const real inertia = (real)step->momentum;
    const int nesterov = step->nesterov;
    vec squares = splat(0);
    for (fnn_size i = 0; i < n; i += LANES) {
        vec weight = load(w + i), push = rate * load(g + i);
        if (i < n_decayed) push += shrink * weight, squares += weight * weight;
        momentum_vector(nesterov, inertia, push, weight, w + i, velocity + i);
    }
    return across(SUM, squares)[0];
}

INLINE double outer_step(const int vectors, const int nesterov, const int decays,
                         const fnn_step *step, fnn_size n_in, const real *x, const real *delta,
                         real *w, real *velocity) {
    const real shrink = (real)(-step->rate * step->decay), inertia = (real)step->momentum;
    vec pull[PANEL_VECTORS], squares[PANEL_VECTORS] = {0};
    UNROLL for (int j = 0; j < vectors; j++) pull[j] = (real)-step->rate * load(delta + j * LANES);
    for (fnn_size i = 0; i < n_in; i++) {
        vec input = splat(x[i]);
        UNROLL for (int j = 0; j < vectors; j++, w += LANES, velocity += LANES) {
            vec weight = load(w), push = input * pull[j];
            if (decays) push += shrink * weight, squares[j] += weight * weight;
            momentum_vector(nesterov, inertia, push, weight, w, velocity);
        }
    }
    UNROLL for (int j = 0; j < vectors; j++, w += LANES, velocity += LANES) {
        momentum_vector(nesterov, inertia, pull[j], load(w), w, velocity);
        if (j > 0) squares[0] += squares[j];
    }
    return decays ? across(SUM, squares[0])[0] : 0;
}

/* `momentum` on a panel of n_in rows and a row of biases, whose gradient is the outer product of
 * (x, 1) and delta and is never stored. Without decay it returns 0. */
static double momentum_outer(const fnn_step *step, fnn_size n_in, fnn_size width, const real *x,
                             const real *delta, real *w, real *velocity) {
#define STEP(n, nesterov, decays) outer_step(n, nesterov, decays, step, n_in, x, delta, w, velocity)
#define CASE(n)                                                                                    \
    if (width == n * LANES)                                                                        \
        return step->decay != 0 ? (step->nesterov ? STEP(n, 1, 1) : STEP(n, 0, 1))                 \
                                : (step->nesterov ? STEP(n, 1, 0) : STEP(n, 0, 0));
    FOR_PANEL_VECTORS(CASE)
#undef CASE
#undef STEP
    return 0;
}
