/* The tiles of the search by boxes, whose loops are in prototypes/_kernels/box_search_isa.pyx.
 *
 * Against the boxes' sides, rows lie across the lanes, as in the screen. Inside a box its units
 * do, and a tile holds the scores of a group of rows.
 */
#include "screen.h"

#define BOX_UNITS 64

typedef struct {
    _Alignas(FNN_VECTOR_BYTES) float of_row[FNN_SCREEN_GROUP][BOX_UNITS];
} box_scores;

#define EACH_VECTOR(j) UNROLL for (int j = 0; j < PANEL_VECTORS; j++)
#define EACH_SLOT(i) UNROLL for (int i = 0; i < FNN_SCREEN_GROUP; i++)

INLINE void store_tile(const score_tile *tile, real *out) {
    EACH_SLOT(i) EACH_VECTOR(j) store(out + i * PANEL + j * LANES, tile->score[i][j]);
}

/* A bit for each row of a panel whose squared distance from a box is below its `reach`. `sides`
 * has the box's low and high end for each of n coordinates. */
INLINE uint64_t rows_in_reach(fnn_size n, const real *sides, const real *panel, const real *reach) {
    vec square[PANEL_VECTORS] = {0};
    for (; n > 0; n--, sides += 2, panel += PANEL) EACH_VECTOR(j) {
        const vec x = load_once(panel + j * LANES), gap = x - clip(x, sides[0], sides[1]);
        square[j] += gap * gap;
    }
    uint64_t rows = 0;
    EACH_VECTOR(j) rows |= (uint64_t)lanes_above(load(reach + j * LANES), square[j]) << j * LANES;
    return rows;
}

/* Rounds a panel z (n x PANEL), times `gain`, to bytes from 0 to 254, and packs four features to a
 * word. `errors` gets the length of what rounding changed in each row, after clipping. */
INLINE void round_to_bytes(fnn_size n, fnn_size n_words, const real *z, real gain, real *words,
                           real *errors) {
    vec square[PANEL_VECTORS] = {0};
    for (fnn_size k = 0; k < 4 * n_words; k += 4, words += PANEL) EACH_VECTOR(j) {
        bits word = {0};
        UNROLL for (int i = 0; i < 4; i++) if (k + i < n) {
            /* In this order, NaN becomes a number. */
            const vec x = vmin(vmax(load(z + (k + i) * PANEL + j * LANES) * gain, splat(-127)), splat(127));
            const mask byte = __builtin_convertvector(x + 127.5f, mask);
            const vec error = x - __builtin_convertvector(byte - 127, vec);
            word |= (bits)byte << 8 * i, square[j] += error * error;
        }
        store(words + j * LANES, (vec)word);
    }
    EACH_VECTOR(j) store(errors + j * LANES, vsqrt(square[j]));
}

/* The squared distance between rows of bytes. n is a multiple of 64, and below 2^15. */
INLINE int32_t byte_distance(fnn_size n, const uint8_t *a, const uint8_t *b) {
    int32_t sum = 0;
    for (fnn_size i = 0; i < (n & -64); i++) {
        const int16_t gap = (int16_t)(a[i] - b[i]);
        sum += gap * gap;
    }
    return sum;
}

/* Scores a box's units for a group of rows, whose points have n >= 1 coordinates. Returns a bit
 * for each row that has a score below its limit. */
INLINE unsigned score_box(fnn_size n, const real *box, const real *points, fnn_size stride,
                           const int32_t *rows, const real *limits, box_scores *out) {
    unsigned below = 0;
    const real *point[FNN_SCREEN_GROUP];
    EACH_SLOT(i) point[i] = points + rows[i] * stride;
    for (int first = 0; first < BOX_UNITS; first += PANEL) {
        score_tile tile;
        const real *units = box + first;
        EACH_SLOT(i) EACH_VECTOR(j) tile.score[i][j] = load(units + j * LANES);
        fnn_size k = 0;
        do {
            vec unit[PANEL_VECTORS];
            units += BOX_UNITS;
            EACH_VECTOR(j) unit[j] = load_once(units + j * LANES);
            EACH_SLOT(i) EACH_VECTOR(j) tile.score[i][j] += point[i][k] * unit[j];
        } while (++k < n);
        EACH_SLOT(i) {
            vec least = tile.score[i][0];
            EACH_VECTOR(j) {
                if (j) least = vmin(least, tile.score[i][j]);
                store(out->of_row[i] + first + j * LANES, tile.score[i][j]);
            }
            below |= (unsigned)(lanes_above(splat(limits[rows[i]]), least) != 0) << i;
        }
    }
    return below;
}

/* A bit for each of a box's scores that is below the limit. */
INLINE uint64_t scores_below(const real *scores, real limit) {
    uint64_t below = 0;
    UNROLL for (int i = 0; i < BOX_UNITS; i += LANES)
        below |= (uint64_t)lanes_above(splat(limit), load(scores + i)) << i;
    return below;
}

/* The place of the first lowest of a box's scores. */
INLINE int lowest_score(const real *scores) {
    vec least = load(scores);
    UNROLL for (int i = LANES; i < BOX_UNITS; i += LANES) least = vmin(least, load(scores + i));
    least = across(MIN, least);
    uint64_t above = 0;
    UNROLL for (int i = 0; i < BOX_UNITS; i += LANES)
        above |= (uint64_t)lanes_above(load(scores + i), least) << i;
    return __builtin_ctzll(~above);
}

#undef EACH_VECTOR
#undef EACH_SLOT
