/* The float32 screen of the chi-squared search, for prototypes/_kernels/chi_screen_isa.pyx.
 *
 * A panel of rows lies across the lanes, and meets a few units at a time.
 */
#include "../vector.h"

#define CHI_GROUP 4 /* units: their sums and one feature of the rows then fill the registers */

/* For each row, the two least sums of (s w - sx)^2 over the features, and the unit of the least.
 *
 * `units` is n_units x n, followed by enough rows to fill the last group. s and sx are n x PANEL.
 */
INLINE void least_two_sums(fnn_size n_units, fnn_size n, const real *units, const real *s,
                           const real *sx, real *first, real *second, int32_t *winner) {
    for (int i = 0; i < PANEL; i++) first[i] = second[i] = INFINITY, winner[i] = 0;
    for (fnn_size unit = 0; unit < n_units; unit += CHI_GROUP, units += CHI_GROUP * n) {
        vec sum[CHI_GROUP][PANEL_VECTORS] = {0};
        for (fnn_size k = 0; k < n; k++)
            UNROLL for (int j = 0; j < PANEL_VECTORS; j++) {
                const vec slope = load_once(s + k * PANEL + j * LANES);
                const vec target = load_once(sx + k * PANEL + j * LANES);
                UNROLL for (int i = 0; i < CHI_GROUP; i++) {
                    const vec gap = slope * units[i * n + k] - target;
                    sum[i][j] += gap * gap;
                }
            }
        UNROLL for (int j = 0; j < PANEL_VECTORS; j++) {
            vec least = load(first + j * LANES), next = load(second + j * LANES);
            vec best = load((real *)winner + j * LANES);
            UNROLL for (int i = 0; i < CHI_GROUP; i++) if (unit + i < n_units) {
                best = choose(sum[i][j] < least, (mask){0} + (lane_int)(unit + i), best);
                next = vmin(next, vmax(least, sum[i][j]));
                least = vmin(least, sum[i][j]);
            }
            store(first + j * LANES, least), store(second + j * LANES, next);
            store((real *)winner + j * LANES, best);
        }
    }
}
