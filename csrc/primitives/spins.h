/* Units of +-1 with cached fields. Each has a row of `width` lanes, one per chain. The width is
 * 1, or a panel's or less. */
#include "../vector.h"

/* Noise is made in 32 bits whatever the dtype. */
typedef uint32_t words __attribute__((vector_size(4 * LANES), aligned(1), may_alias));
typedef int32_t integers __attribute__((vector_size(4 * LANES)));

/* scale * (log x - shift), to within 1e-4 * scale. A float's bits, read as an integer, are nearly
 * its logarithm; a polynomial in its mantissa gives the rest. */
INLINE singles rough_log(singles x, float shift, float scale) {
    static const float c[] = {-1.0436126f, 2.1138334f, -1.4551948f, 0.4405027f, -0.0554593f};
    const singles m = (singles)(((words)x & 0x007fffffu) | 0x3f800000u);
    singles rest = (scale * c[4]) * m + scale * c[3];
    rest = (rest * m + scale * c[2]) * m + scale * c[1];
    rest = rest * m + scale * (c[0] - 127 * 0.69314718f - shift);
    return __builtin_convertvector((integers)x, singles) * (scale * 0x1p-23f * 0.69314718f) + rest;
}

/* scale * log x, to within 3e-5 * scale, and to float32's own precision near x = 1. The rough one jumps
 * there, which would hide a tiny field from a unit whose other inputs cancel. */
INLINE singles centred_log(singles x, float scale) {
    static const float c[] = {-0.4991947f, 0.335733f, -0.2738298f, 0.1822593f};
    const integers exponent = ((integers)x - 0x3f3504f3) >> 23; /* the rest lies within sqrt 2 of 1 */
    const singles f = (singles)((words)x - ((words)exponent << 23)) - 1;
    singles rest = (scale * c[3]) * f + scale * c[2];
    rest = ((rest * f + scale * c[1]) * f + scale * c[0]) * f + scale;
    return __builtin_convertvector(exponent, singles) * (scale * 0.69314718f) + rest * f;
}

/* Metropolis's rule takes every tie, so in a fixed order it can go round in a cycle for ever. Its sweeps
 * therefore pass over a unit with a chance of 1 in 32, which leaves the equilibrium as it is. */
#define LOG_OFFERED -0.03174870f /* log(31 / 32) */

/* A counter, hashed, gives a uniform u. The result is `scale` times log u, or its logit. For Metropolis's
 * rule, the top 32nd of u gives infinity and the rest is stretched to end at 1. */
INLINE vec variates(const fnn_acceptance rule, words counter, real scale) {
    words hash = (counter ^ counter >> 16) * 0x7feb352du;
    hash = (hash ^ hash >> 15) * 0x846ca68bu >> 1;
    const singles u = __builtin_convertvector((integers)hash, singles);
    const singles rest = __builtin_convertvector((integers)(hash ^ INT32_MAX), singles);
    const singles logs = rule == FNN_METROPOLIS
                             ? rough_log(u, 31 * 0.69314718f + LOG_OFFERED, BY_DTYPE(scale, 1))
                             : centred_log((u + 0.5f) / (rest + 0.5f), BY_DTYPE(scale, 1));
    const vec value = BY_DTYPE(1, scale) * __builtin_convertvector(logs, vec);
    if (rule == FNN_METROPOLIS) return choose(value < 0, value, splat(INFINITY));
    return rule == FNN_GIBBS ? value : vmin(splat(0), value);
}

#define GOLDEN 0x9e3779b9u

INLINE void noise_rows(const fnn_acceptance rule, fnn_size first, fnn_size count, fnn_size width,
                       const uint32_t *keys, real scale, real *restrict out) {
    const words lanes = __builtin_convertvector(lane_index(), words);
    const uint32_t step = width == 1 ? LANES * GOLDEN : GOLDEN;
    const fnn_size stride = width == 1 ? LANES : width, end = count * width;
    for (fnn_size j = 0; j < width; j += LANES) {
        words counter = keys[0] + lanes * GOLDEN;
        if (width > 1) counter = *(const words *)(keys + j);
        counter += (uint32_t)first * GOLDEN;
        for (fnn_size at = j; at < end; at += stride, counter += step)
            store(out + at, variates(rule, counter, scale));
    }
}

/* Rows of noise for `count` units from `first`. Each value depends on its lane's key and its unit
 * alone, so a chain gets the same noise at any width. Up to a whole vector is written. */
static void noise(fnn_acceptance rule, fnn_size first, fnn_size count, fnn_size width,
                  const uint32_t *keys, double scale, real *out) {
#define CASE(kind) if (rule == kind) noise_rows(kind, first, count, width, keys, (real)scale, out);
    CASE(FNN_METROPOLIS) CASE(FNN_GIBBS) CASE(FNN_LOGISTIC_RULE)
#undef CASE
}

INLINE fnn_size next_flip_in_lanes(const int vectors, fnn_size i, fnn_size n, real *spins,
                                   const real *fields, const real *limits, real *change) {
    for (; i < n; i++) {
        const fnn_size row = i * vectors * LANES;
        unsigned any = 0;
        UNROLL for (int j = 0; j < vectors * LANES; j += LANES)
            any |= lanes_above(load(spins + row + j) * load(fields + row + j), load(limits + row + j));
        if (!any) continue;
        UNROLL for (int j = 0; j < vectors * LANES; j += LANES) {
            const vec spin = load(spins + row + j);
            const vec step = keep(spin * load(fields + row + j) > load(limits + row + j), -2 * spin);
            store(change + j, step);
            store(spins + row + j, spin + step);
        }
        break;
    }
    return i;
}

/* Finds the first unit from i that has spin * field > limit in some lane, and flips it in those
 * lanes; `change` gets what was added to its spins. Returns n if there is none. At width 1, the
 * arrays must be padded. */
static fnn_size next_flip(fnn_size i, fnn_size n, fnn_size width, real *spins,
                          const real *fields, const real *limits, real *change) {
#define CASE(v) if (width == v * LANES) return next_flip_in_lanes(v, i, n, spins, fields, limits, change);
    FOR_PANEL_VECTORS(CASE)
#undef CASE
    /* Whole vectors, as `spread` stores them, so that these loads need not wait for the cache. Four
     * at a time make for fewer branches, which cannot be foreseen. */
    uint64_t above = 0, wanted = ~(uint64_t)0 << i % LANES;
#define ABOVE(j) lanes_above(load(spins + (j)) * load(fields + (j)), load(limits + (j)))
    for (i -= i % LANES; i + 3 * LANES < n; i += 4 * LANES, wanted = ~(uint64_t)0) {
        UNROLL for (int j = 0; j < 4 * LANES; j += LANES) above |= (uint64_t)ABOVE(i + j) << j;
        if (above &= wanted) break;
    }
    for (; !above && i < n; i += LANES, wanted = ~(uint64_t)0)
        if ((above = ABOVE(i) & wanted)) break;
#undef ABOVE
    if (!above || (i += __builtin_ctzll(above)) >= n) return n;
    real *first = spins + (i & -(fnn_size)LANES);
    *change = -2 * spins[i];
    store(first, choose(lane_index() == (lane_int)(i & (LANES - 1)), -load(first), load(first)));
    return i;
}

INLINE void spread_in_lanes(const int vectors, fnn_size count, const int32_t *index,
                            const real *weight, const real *change, real *restrict fields) {
    vec step[PANEL_VECTORS];
    UNROLL for (int j = 0; j < vectors; j++) step[j] = load(change + j * LANES);
#define ADD(unit)                                                                                  \
    for (fnn_size p = 0; p < count; p++) {                                                         \
        real *row = fields + (fnn_size)(unit) * vectors * LANES;                                   \
        UNROLL for (int j = 0; j < vectors; j++)                                                   \
            store(row + j * LANES, load(row + j * LANES) + weight[p] * step[j]);                   \
    }
    if (index) ADD(index[p]) else ADD(p)
#undef ADD
}

/* Adds weight[p] * change to the fields of unit index[p], or of unit p if `index` is null. Then, at
 * width 1, the weights and fields must be padded. */
static void spread(fnn_size count, const int32_t *index, const real *weight, fnn_size width,
                   const real *change, real *restrict fields) {
#define CASE(v) if (width == v * LANES) spread_in_lanes(v, count, index, weight, change, fields);
    FOR_PANEL_VECTORS(CASE)
#undef CASE
    if (width != 1) return;
    const real step = *change;
    if (index)
        for (fnn_size p = 0; p < count; p++) fields[index[p]] += weight[p] * step;
    else
        for (fnn_size p = 0; p < count; p += LANES)
            store(fields + p, load(fields + p) + load(weight + p) * step);
}

/* The same for one chain and a dense row of small integers, a quarter of the bytes to fetch. */
static void spread_bytes(fnn_size width, const int8_t *weight, double change, real *restrict fields) {
    for (fnn_size p = 0; p < width; p++) fields[p] += weight[p] * (real)change;
}
