/* The size of the intersection of a row with templates: of bits, or fuzzy. */
#include "../vector.h"

typedef uint64_t bit_vec __attribute__((vector_size(FNN_VECTOR_BYTES), aligned(1), may_alias));
#define BIT_VEC_WORDS (FNN_VECTOR_BYTES / 8)

INLINE int popcount(uint64_t x) {
#if defined(__x86_64__) && !defined(__POPCNT__) /* the built-in would be a call */
    x -= x >> 1 & 0x5555555555555555u;
    x = (x & 0x3333333333333333u) + (x >> 2 & 0x3333333333333333u);
    return (int)(((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0fu) * 0x0101010101010101u >> 56);
#else
    return __builtin_popcountll(x);
#endif
}

/* out[i] = the bits that x shares with row which[i] of `templates`. */
static void common_bits(fnn_size count, const int32_t *which, fnn_size words,
                        const uint64_t *templates, const uint64_t *x, double *out) {
    for (fnn_size i = 0; i < count; i++) {
        const uint64_t *row = templates + which[i] * words;
        int64_t total = 0;
        _Pragma("GCC unroll 4") for (fnn_size j = 0; j < words; j++) total += popcount(row[j] & x[j]);
        out[i] = (double)total;
    }
}

/* Writes where the bits are set, plus `base`, and returns how many are. */
static fnn_size set_bits(fnn_size words, const uint64_t *x, int32_t base, int32_t *out) {
    fnn_size count = 0;
    for (fnn_size j = 0; j < words; j++, base += 64)
        for (uint64_t word = x[j]; word; word &= word - 1) out[count++] = base + __builtin_ctzll(word);
    return count;
}

/* A full adder on every bit: adds a and b to *sum, and returns the carry. */
INLINE bit_vec add_bits(bit_vec *sum, bit_vec a, bit_vec b) {
    const bit_vec old = *sum;
    *sum = old ^ a ^ b;
    return (old & a) | (old & b) | (a & b);
}

/* `columns` has FNN_BLOCK_WORDS per feature: a bit for each of a block's templates. Marks in `out`
 * the templates that have at least `least` (1 to count) of the listed features, whose count is a
 * multiple of 8. Each template has a counter, spread over planes, that overflows at `least`. */
static void reach_count(fnn_size count, const int32_t *features, fnn_size least, fnn_size words,
                        const uint64_t *columns, uint64_t *out) {
    const int planes = 64 - __builtin_clzll((uint64_t)count);
    const uint64_t start = ((uint64_t)1 << planes) - (uint64_t)least;
    for (fnn_size j = 0; j < words; j += BIT_VEC_WORDS) {
        bit_vec high[32], full = {0};
#define PLANE(i) ((bit_vec){0} - (start >> (i) & 1))
#define PAIR(i)                                                                                    \
    add_bits(&ones, *(const bit_vec *)(columns + (fnn_size)features[p + i] * FNN_BLOCK_WORDS + j), \
             *(const bit_vec *)(columns + (fnn_size)features[p + i + 1] * FNN_BLOCK_WORDS + j))
        bit_vec ones = PLANE(0), twos = PLANE(1), fours = PLANE(2);
        for (int i = 3; i < planes; i++) high[i] = PLANE(i);
        for (fnn_size p = 0; p < count; p += 8) {
            const bit_vec a = PAIR(0), b = PAIR(2), first = add_bits(&twos, a, b);
            const bit_vec c = PAIR(4), d = PAIR(6), second = add_bits(&twos, c, d);
            bit_vec carry = add_bits(&fours, first, second);
            for (int i = 3; i < planes; i++) {
                const bit_vec old = high[i];
                high[i] = old ^ carry, carry &= old;
            }
            full |= carry;
        }
#undef PAIR
#undef PLANE
        *(bit_vec *)(out + j) = full;
    }
}

/* Lists the templates, of `count` in whole panels with a row per feature, whose sum of min(x, w)
 * is at least `least`, and those sums. Each is added in the features' order. Returns how many. */
static fnn_size fuzzy_overlaps(fnn_size count, fnn_size n, const real *panels, const real *x,
                               double least, int32_t *which, double *out) {
    const vec limit = splat((real)least);
    fnn_size found = 0;
    for (fnn_size first = 0; first < count; first += PANEL) {
        vec sum[PANEL_VECTORS] = {0};
        for (fnn_size k = 0; k < n; k++)
            UNROLL for (int j = 0; j < PANEL_VECTORS; j++, panels += LANES)
                sum[j] += vmin(load(panels), splat(x[k]));
        real sums[PANEL];
        uint64_t passed = 0;
        UNROLL for (int j = 0; j < PANEL_VECTORS; j++) {
            store(sums + j * LANES, sum[j]);
            passed |= (uint64_t)(lanes_above(limit, sum[j]) ^ ((1u << LANES) - 1)) << j * LANES;
        }
        if (count - first < PANEL) passed &= ((uint64_t)1 << (count - first)) - 1;
        for (; passed; passed &= passed - 1, found++) {
            which[found] = (int32_t)first + __builtin_ctzll(passed);
            out[found] = sums[__builtin_ctzll(passed)];
        }
    }
    return found;
}
