/* FNN_PACK chains whose spins are the bits of one word per unit, with fields summed in 16 bits. */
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
#define PARTS (FNN_PACK / SHORTS)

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

/* Flips each unit in turn, in the lanes where spin * field > its limit. A unit's limits are a run of
 * the noise, from a random place, times gain / 2^16, rounded down, and shifted left without overflow. */
static void flip_bits(const fnn_packed *graph, const int16_t *noise, uint64_t key, int gain, int shift,
                      uint32_t *spins) {
    const fnn_packed g = *graph;
    const shorts zero = {0}, gains = zero + (int16_t)gain, most = zero + (int16_t)(FNN_FIELD_LIMIT >> shift);
    int64_t p = 0;
    for (fnn_size i = 0; i < g.n; i++) {
        key = key * 0xd1342543de82ef95u + 1;
        const shorts *draws = (const shorts *)(noise + (key >> (64 - FNN_NOISE_BITS)));
        shorts field[PARTS];
        UNROLL for (int j = 0; j < PARTS; j++) field[j] = zero + g.lowest[i];
        for (; p < g.indptr[i + 1]; p++)
            UNROLL for (int j = 0; j < PARTS; j++)
                field[j] = add_if_set(spins + g.index[p], j, field[j], zero + g.rises[p]);
        uint32_t rise = 0, fall = 0;
        UNROLL for (int j = 0; j < PARTS; j++) {
            shorts limit = high_product(draws[j], gains);
            if (shift) limit = clip_shorts(limit, most) * (int16_t)(1 << shift);
            fall |= shorts_above(field[j], limit) << j * SHORTS;
            rise |= shorts_above(-limit, field[j]) << j * SHORTS;
        }
        spins[i] = (spins[i] & ~fall) | (~spins[i] & rise);
    }
}
