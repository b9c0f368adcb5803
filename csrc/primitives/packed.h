/* Arithmetic on a `pack`: a 16-bit integer for each of the 32 chains whose spins share one word.
 * packed_sweep_isa.pyx inlines these, so they are not in the table. */
#include "../vector.h"

#if defined(X86) && FNN_VECTOR_BYTES == 64
#define SHORTS 32
#define X86_SHORTS(name) JOIN(_mm512_, name, _epi16)
typedef __m512i x86_shorts;
#elif defined(X86) && FNN_VECTOR_BYTES == 32
#define SHORTS 16
#define X86_SHORTS(name) JOIN(_mm256_, name, _epi16)
typedef __m256i x86_shorts;
#else
#define SHORTS 8
#ifdef X86
#define X86_SHORTS(name) JOIN(_mm_, name, _epi16)
typedef __m128i x86_shorts;
#endif
#endif
#define PARTS (32 / SHORTS) /* vectors to a pack */

typedef int16_t shorts __attribute__((vector_size(2 * SHORTS), aligned(1), may_alias));

#ifdef X86_SHORTS
#define BINARY(name, a, b) ((shorts)X86_SHORTS(name)((x86_shorts)(a), (x86_shorts)(b)))
INLINE shorts high_product(shorts a, shorts b) { return BINARY(mulhi, a, b); }
INLINE shorts clip_shorts(shorts x, shorts high) { return BINARY(min, BINARY(max, x, -high), high); }
#undef BINARY
#else
INLINE shorts high_product(shorts a, shorts b) {
    typedef int32_t products __attribute__((vector_size(4 * SHORTS)));
    return __builtin_convertvector(
        __builtin_convertvector(a, products) * __builtin_convertvector(b, products) >> 16, shorts);
}
INLINE shorts clip_shorts(shorts x, shorts high) {
    x += (x < -high) & (-high - x);
    return x + ((x > high) & (high - x));
}
#endif

/* `add_if_set` adds a term in the lanes of one part whose bit is set in *word, and `shorts_above` has a
 * bit for each lane in which a > b. */
#if SHORTS == 32
INLINE shorts add_if_set(const uint32_t *word, const int part, shorts sum, shorts term) {
    __mmask32 set;
    /* A mask loads straight from memory, but compilers take it through a slower general register. */
    __asm__("kmovd %1, %0" : "=k"(set) : "m"(word[part]));
    return (shorts)_mm512_mask_add_epi16((__m512i)sum, set, (__m512i)sum, (__m512i)term);
}
INLINE uint32_t shorts_above(shorts a, shorts b) { return _mm512_cmpgt_epi16_mask((__m512i)a, (__m512i)b); }
#else
#define POWER(unused, i) (int16_t)(1 << (i))
static const int16_t BIT[16] = {LANES_16(POWER, 0, 0)};
#undef POWER

INLINE shorts add_if_set(const uint32_t *word, const int part, shorts sum, shorts term) {
    typedef int16_t half_word __attribute__((may_alias));
    const shorts bit = *(const shorts *)(BIT + part * SHORTS % 16);
    return sum + (((((const half_word *)word)[part * SHORTS / 16] & bit) == bit) & term);
}
INLINE uint32_t shorts_above(shorts a, shorts b) {
#if SHORTS == 16
    const __m256i above = (__m256i)(a > b);
    return (uint32_t)_mm_movemask_epi8(
        _mm_packs_epi16(_mm256_castsi256_si128(above), _mm256_extracti128_si256(above, 1)));
#else
    const shorts bit = (a > b) & *(const shorts *)BIT;
    int16_t all = 0;
    UNROLL for (int i = 0; i < SHORTS; i++) all += bit[i];
    return (uint32_t)all;
#endif
}
#endif

typedef struct {
    shorts part[PARTS];
} pack;
#define EACH_PART UNROLL for (int j = 0; j < PARTS; j++)

INLINE pack pack_splat(int16_t value) {
    pack out;
    EACH_PART out.part[j] = (shorts){0} + value;
    return out;
}

INLINE pack pack_load(const int16_t *values) {
    pack out;
    EACH_PART out.part[j] = ((const shorts *)values)[j];
    return out;
}

INLINE pack pack_negate(pack x) {
    EACH_PART x.part[j] = -x.part[j];
    return x;
}

/* Adds `term` in the lanes whose bit is set in *word. */
INLINE pack pack_add_if_set(pack sum, const uint32_t *word, int16_t term) {
    EACH_PART sum.part[j] = add_if_set(word, j, sum.part[j], (shorts){0} + term);
    return sum;
}

/* x * factor / 2^16, rounded down. */
INLINE pack pack_high_product(pack x, int16_t factor) {
    EACH_PART x.part[j] = high_product(x.part[j], (shorts){0} + factor);
    return x;
}

/* x * 2^shift, clipped to +-bound, which is a multiple of 2^shift. */
INLINE pack pack_shift_within(pack x, int shift, int16_t bound) {
    const shorts most = (shorts){0} + (int16_t)(bound >> shift);
    EACH_PART x.part[j] = clip_shorts(x.part[j], most) * (int16_t)(1 << shift);
    return x;
}

/* A bit for each lane in which a > b. */
INLINE uint32_t pack_above(pack a, pack b) {
    uint32_t above = 0;
    EACH_PART above |= shorts_above(a.part[j], b.part[j]) << j * SHORTS;
    return above;
}
