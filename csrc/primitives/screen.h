/* The tiles of the best-match screen, whose loops are in prototypes/_kernels/screen_isa.pyx.
 *
 * A panel of rows lies across the lanes. A tile holds their scores for one group of units.
 */
#include "../vector.h"

#define SCREEN_ROWS (PANEL_VECTORS * FNN_VECTOR_BYTES / 4)

/* z (n x SCREEN_ROWS) = at most that many rows, transposed, centred and scaled. */
static void screen_rows(fnn_size rows, fnn_size n, const real *x, fnn_size stride, const real *centre,
                        const real *scale, float *restrict z) {
    for (fnn_size top = 0; top < SCREEN_ROWS; top += LANES, z += LANES) {
        const real *row[LANES];
        UNROLL for (int i = 0; i < LANES; i++) row[i] = x + smaller(top + i, rows - 1) * stride;
        for (fnn_size next = 0; next < n; next += LANES) {
            const fnn_size k = n < LANES ? 0 : smaller(next, n - LANES);
            vec square[LANES];
            UNROLL for (int i = 0; i < LANES; i++) square[i] = load_first(row[i] + k, n);
            transpose_square(square);
            UNROLL for (int i = 0; i < LANES; i++) if (i < n)
                *(singles *)(z + (k + i) * SCREEN_ROWS) =
                    __builtin_convertvector((square[i] - centre[k + i]) * scale[k + i], singles);
        }
    }
}

/* The rest is inlined into the kernel, which screens in float32 whatever the dtype. */
#if FNN_ITEMSIZE == 4
typedef struct {
    vec score[FNN_SCREEN_GROUP][PANEL_VECTORS];
} score_tile;

/* For each row, its lowest scores so far, in order, and the units that have the first two. */
typedef struct {
    _Alignas(FNN_VECTOR_BYTES) float first[PANEL];
    float second[PANEL], third[PANEL];
    int32_t winner[PANEL], runner_up[PANEL];
} lowest_scores;

#define EACH_VECTOR(j) UNROLL for (int j = 0; j < PANEL_VECTORS; j++)
#define EACH_SLOT(i) UNROLL for (int i = 0; i < FNN_SCREEN_GROUP; i++)

/* Keeps an array out of the registers, all of which the tile needs. */
#define IN_MEMORY(p) __asm__ volatile("" : : "r"(p) : "memory")

INLINE mask load_units(const int32_t *p) { return (mask)load((const real *)p); }
INLINE mask unit_number(fnn_size unit) { return (mask){0} + (lane_int)unit; }

INLINE void fill_tile(score_tile *tile, real value) {
    EACH_SLOT(i) EACH_VECTOR(j) tile->score[i][j] = splat(value);
}

/* Every row's score for unit i becomes values[i]. */
INLINE void start_tile(score_tile *tile, const real *values) {
    EACH_SLOT(i) EACH_VECTOR(j) tile->score[i][j] = splat(values[i]);
}

/* tile += units' z, for n >= 1 features. `units` is n x FNN_SCREEN_GROUP and z is n x PANEL. */
INLINE void add_products(score_tile *tile, fnn_size n, const real *units, const real *z) {
    do {
        vec row[PANEL_VECTORS];
        EACH_VECTOR(j) row[j] = load_once(z + j * LANES);
        EACH_SLOT(i) EACH_VECTOR(j) tile->score[i][j] += units[i] * row[j];
        z += PANEL, units += FNN_SCREEN_GROUP;
    } while (--n);
}

/* The same, but the products are summed among themselves first, which rounds less. */
INLINE void add_partial_sum(score_tile *tile, fnn_size n, const real *units, const real *z) {
    score_tile earlier;
    EACH_SLOT(i) EACH_VECTOR(j) earlier.score[i][j] = tile->score[i][j];
    IN_MEMORY(&earlier);
    fill_tile(tile, 0);
    add_products(tile, n, units, z);
    EACH_SLOT(i) EACH_VECTOR(j) tile->score[i][j] += earlier.score[i][j];
}

/* out = the length of each of the rows in z. */
INLINE void row_lengths(fnn_size n, const real *z, real *out) {
    vec square[PANEL_VECTORS] = {0};
    for (; n > 0; n--, z += PANEL)
        EACH_VECTOR(j) square[j] += load(z + j * LANES) * load(z + j * LANES);
    EACH_VECTOR(j) store(out + j * LANES, vsqrt(square[j]));
}

INLINE void clear_lowest(lowest_scores *lowest) {
    for (int i = 0; i < PANEL; i++) {
        lowest->first[i] = lowest->second[i] = lowest->third[i] = INFINITY;
        lowest->winner[i] = lowest->runner_up[i] = 0;
    }
}

/* Ranks one score per lane against the two lowest. */
INLINE void rank_two(vec score, mask unit, vec *first, vec *second, mask *winner) {
    *winner = (mask)choose(score < *first, unit, *winner);
    *second = vmin(*second, vmax(*first, score));
    *first = vmin(*first, score);
}

/* Ranks every score of a tile whose first unit is `unit`. */
INLINE void rank_each_unit(lowest_scores *lowest, const score_tile *tile, fnn_size unit) {
    IN_MEMORY(lowest);
    EACH_VECTOR(j) {
        const int at = j * LANES;
        vec first = load(lowest->first + at), second = load(lowest->second + at);
        vec third = load(lowest->third + at);
        mask winner = load_units(lowest->winner + at), runner_up = load_units(lowest->runner_up + at);
        EACH_SLOT(i) {
            const vec score = tile->score[i][j];
            third = vmin(third, vmax(second, score));
            runner_up = (mask)choose(score < second, unit_number(unit + i), runner_up);
            runner_up = (mask)choose(score < first, winner, runner_up);
            rank_two(score, unit_number(unit + i), &first, &second, &winner);
        }
        store(lowest->first + at, first), store(lowest->second + at, second);
        store(lowest->third + at, third);
        store((real *)lowest->winner + at, (vec)winner);
        store((real *)lowest->runner_up + at, (vec)runner_up);
    }
    IN_MEMORY(lowest);
}

/* Ranks only the tile's least score, under `unit`, and keeps the least score of each slot. */
INLINE void rank_group(lowest_scores *lowest, score_tile *by_slot, const score_tile *tile,
                       fnn_size unit) {
    IN_MEMORY(lowest);
    IN_MEMORY(by_slot);
    EACH_VECTOR(j) {
        const int at = j * LANES;
        vec first = load(lowest->first + at), second = load(lowest->second + at);
        vec least = tile->score[0][j];
        mask winner = load_units(lowest->winner + at);
        EACH_SLOT(i) {
            if (i) least = vmin(least, tile->score[i][j]);
            by_slot->score[i][j] = vmin(tile->score[i][j], by_slot->score[i][j]);
        }
        rank_two(least, unit_number(unit), &first, &second, &winner);
        store(lowest->first + at, first), store(lowest->second + at, second);
        store((real *)lowest->winner + at, (vec)winner);
    }
    IN_MEMORY(lowest);
}

/* Completes `rank_group`: adds the best slot to each winner, and counts the second best slot. */
INLINE void rank_slots(lowest_scores *lowest, const score_tile *by_slot) {
    EACH_VECTOR(j) {
        const int at = j * LANES;
        vec first = splat(INFINITY), second = splat(INFINITY);
        mask slot = {0};
        EACH_SLOT(i) rank_two(by_slot->score[i][j], unit_number(i), &first, &second, &slot);
        store((real *)lowest->winner + at, (vec)(load_units(lowest->winner + at) + slot));
        store(lowest->second + at, vmin(second, load(lowest->second + at)));
    }
}

#undef EACH_VECTOR
#undef EACH_SLOT
#endif
