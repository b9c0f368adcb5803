/* A panel of rows, across the lanes, against all units, by the fast form |w|^2 - 2 x.w.
 *
 * That form cancels, so each answer comes with a proof from the bound on its rounding error.
 * It runs in float32 whatever the dtype, since the few rows that this leaves unproved cost little.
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

#if FNN_ITEMSIZE == 4
/* The lowest scores so far, in order, and the units that have the first two. */
typedef struct {
    vec first, second, third;
    mask winner, runner_up;
} podium;

INLINE podium no_entries(void) {
    return (podium){splat(INFINITY), splat(INFINITY), splat(INFINITY), {0}, {0}};
}

/* `deep` also keeps the runner-up and the third score. */
INLINE void enter(const int deep, podium *p, vec score, fnn_size number) {
    const mask unit = (mask){0} + (lane_int)number;
    if (deep) {
        p->third = vmin(p->third, vmax(p->second, score));
        p->runner_up = (mask)choose(score < p->second, unit, p->runner_up);
        p->runner_up = (mask)choose(score < p->first, p->winner, p->runner_up);
    }
    p->winner = (mask)choose(score < p->first, unit, p->winner);
    p->second = vmin(p->second, vmax(p->first, score));
    p->first = vmin(p->first, score);
}

INLINE void add_products(fnn_size n, const real *z, const real *a,
                         vec sum[FNN_SCREEN_GROUP][PANEL_VECTORS]) {
    do {
        vec row[PANEL_VECTORS];
        UNROLL for (int j = 0; j < PANEL_VECTORS; j++) row[j] = load_once(z + j * LANES);
        UNROLL for (int i = 0; i < FNN_SCREEN_GROUP; i++)
            UNROLL for (int j = 0; j < PANEL_VECTORS; j++) sum[i][j] += a[i] * row[j];
        z += PANEL, a += FNN_SCREEN_GROUP;
    } while (--n);
}

/* Keeps two arrays out of the registers, all of which the sums need. */
#define IN_MEMORY(a, b) __asm__ volatile("" : : "r"(a), "r"(b) : "memory")

/* Long sums are taken this many terms at a time, which tightens their error bound. */
#define SCREEN_RUN 128

/* Unless `deep`, only the lowest score of each group, and of each seat in a group, is ranked. That
 * is cheaper, and the runner-up must differ from the winner in one or the other. */
INLINE void screen_units(const int deep, const fnn_size n, const fnn_screen *screen, const real *z,
                         podium *restrict best) {
    const real *a = screen->groups;
    vec seats[FNN_SCREEN_GROUP][PANEL_VECTORS];
#define EACH_SUM                                                                                   \
    UNROLL for (int i = 0; i < FNN_SCREEN_GROUP; i++) UNROLL for (int j = 0; j < PANEL_VECTORS; j++)
    EACH_SUM seats[i][j] = splat(INFINITY);
    for (fnn_size done = 0; done < screen->n_units; done += FNN_SCREEN_GROUP) {
        vec sum[FNN_SCREEN_GROUP][PANEL_VECTORS], earlier[FNN_SCREEN_GROUP][PANEL_VECTORS];
        EACH_SUM sum[i][j] = splat(a[i]);
        a += FNN_SCREEN_GROUP;
        add_products(deep ? smaller(n, SCREEN_RUN) : n, z, a, sum);
        for (fnn_size k = SCREEN_RUN; deep && k < n; k += SCREEN_RUN) {
            EACH_SUM earlier[i][j] = sum[i][j], sum[i][j] = splat(0);
            IN_MEMORY(earlier, seats);
            add_products(smaller(n - k, SCREEN_RUN), z + k * PANEL, a + k * FNN_SCREEN_GROUP, sum);
            EACH_SUM sum[i][j] += earlier[i][j];
        }
#undef EACH_SUM
        a += n * FNN_SCREEN_GROUP;

        IN_MEMORY(best, seats);
        UNROLL for (int j = 0; j < PANEL_VECTORS; j++) {
            podium p = best[j];
            vec least = sum[0][j];
            UNROLL for (int i = 0; i < FNN_SCREEN_GROUP; i++)
                if (deep) enter(1, &p, sum[i][j], done + i);
                else {
                    if (i) least = vmin(least, sum[i][j]);
                    seats[i][j] = vmin(sum[i][j], seats[i][j]);
                }
            if (!deep) enter(0, &p, least, done);
            best[j] = p;
        }
        IN_MEMORY(best, seats);
    }
    for (int j = 0; !deep && j < PANEL_VECTORS; j++) {
        podium seat = no_entries();
        UNROLL for (int i = 0; i < FNN_SCREEN_GROUP; i++) enter(0, &seat, seats[i][j], i);
        best[j].winner += seat.winner;
        best[j].second = vmin(seat.second, best[j].second);
    }
}

/* Gives a verdict on each of the rows that `screen_rows` put in z. */
static void screen(const fnn_screen *screen, int want_pairs, fnn_size rows, const float *z,
                   fnn_verdict *out) {
    /* On wide rows near ties are common, and keeping the runner-up costs little. */
    const fnn_size n = screen->n_features;
    const int deep = want_pairs || n > SCREEN_RUN;
    const real roundings = (real)(smaller(n, SCREEN_RUN) + n / SCREEN_RUN + 8);
    vec square[PANEL_VECTORS] = {0};
    podium best[PANEL_VECTORS];
    for (fnn_size k = 0; k < n; k++)
        UNROLL for (int j = 0; j < PANEL_VECTORS; j++)
            square[j] += load(z + k * PANEL + j * LANES) * load(z + k * PANEL + j * LANES);
    UNROLL for (int j = 0; j < PANEL_VECTORS; j++) best[j] = no_entries();
    /* On the plane and in colour space, the loop over features would cost more than its body. */
    if (deep) screen_units(1, n, screen, z, best);
    else if (n == 2) screen_units(0, 2, screen, z, best);
    else if (n == 3) screen_units(0, 3, screen, z, best);
    else screen_units(0, n, screen, z, best);

    for (int j = 0; j * LANES < rows; j++, out += LANES) {
        const vec length = vsqrt(square[j]);
        /* No contender is longer than this, so one stray unit does not spoil every proof. */
        vec reach = vmin(splat((real)screen->longest), 1.1f * (2 * length + (real)screen->short_pair));
        vec margin = roundings * FLT_EPSILON * reach * (reach + 2 * length) + (real)n * TINY;
        /* A NaN or an overflow fails both tests. */
        mask alone = (mask)(best[j].second - best[j].first > margin);
        mask paired = (mask)(best[j].third - best[j].second > margin) & -(lane_int)deep;
        for (int i = 0; i < smaller(LANES, rows - j * LANES); i++)
            out[i] = (fnn_verdict){(int32_t)best[j].winner[i], (int32_t)best[j].runner_up[i],
                                   (int32_t)alone[i], (int32_t)paired[i]};
    }
}
#endif
