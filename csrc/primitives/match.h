/* One row against many units, which lie across the lanes: panels with a row per feature.
 *
 * Distances come from differences, so their error is relative to the distance itself.
 */
#include "../vmath.h"

/* `plain` leaves out the factors, gates and limits. Narrow panels split each sum into `ways`. */
INLINE void match_panel(const fnn_metric metric, const int plain, const int moves, const int vectors,
                        fnn_query query, fnn_pull pull, real *restrict panel, real *out) {
    const int ways = vectors > 2 ? 1 : vectors == 2 ? 2 : 4;
    vec sum[4][PANEL_VECTORS] = {0}, square[PANEL_VECTORS] = {0}, rate[PANEL_VECTORS];
    if (moves) UNROLL for (int j = 0; j < vectors; j++) rate[j] = load(pull.rate + j * LANES);

#define FEATURE(k, way)                                                                            \
    UNROLL for (int j = 0; j < vectors; j++, panel += LANES) {                                     \
        vec w = load(panel);                                                                       \
        if (moves) {                                                                               \
            w += (plain ? rate[j] : rate[j] * pull.gate[k]) * (pull.x[k] - w);                     \
            if (!plain) w = clip(w, pull.low[k], pull.high[k]);                                    \
            store(panel, w);                                                                       \
        }                                                                                          \
        vec gap = metric == FNN_COSINE ? w : w - query.x[k];                                       \
        vec weighted = plain ? gap : gap * query.factor[k];                                        \
        sum[way][j] += metric == FNN_MANHATTAN   ? vabs(weighted)                                  \
                       : metric == FNN_EUCLIDEAN ? weighted * gap                                  \
                                                 : weighted * query.x[k];                          \
        if (metric == FNN_COSINE) square[j] += weighted * w;                                       \
    }
    fnn_size k = 0;
    for (; k + ways <= query.n; k += ways)
        UNROLL for (int way = 0; way < ways; way++) FEATURE(k + way, way)
    for (; k < query.n; k++) FEATURE(k, 0)
#undef FEATURE

    UNROLL for (int j = 0; j < vectors; j++) {
        vec total = ways > 1 ? sum[0][j] + sum[1][j] : sum[0][j];
        if (ways > 2) total += sum[2][j] + sum[3][j];
        if (metric == FNN_COSINE)
            total = 1 - keep(square[j] > 0, total * (real)query.inverse_length / vsqrt(square[j]));
        store(out + j * LANES, metric == FNN_COSINE ? vmax(splat(0), total) : total);
    }
}

INLINE void match_panels(const fnn_metric metric, const int plain, const int moves, fnn_query query,
                         fnn_pull pull, fnn_size width, real *panels, real *out) {
    for (; width >= PANEL; width -= PANEL, panels += query.n * PANEL, out += PANEL) {
        match_panel(metric, plain, moves, PANEL_VECTORS, query, pull, panels, out);
        if (moves) pull.rate += PANEL;
    }
#define CASE(n)                                                                                    \
    if (n < PANEL_VECTORS && width == n * LANES)                                                   \
        match_panel(metric, plain, moves, n, query, pull, panels, out);
    FOR_PANEL_VECTORS(CASE)
#undef CASE
}

/* out = each unit's distance from the query; squared, if Euclidean. Unless `pull` is null, each
 * unit first moves by its rate towards the pull's row, in the same pass over the weights. */
static void match(const fnn_query *query, const fnn_pull *pull, fnn_size width, real *panels,
                  real *out) {
#define RUN(metric, plain)                                                                         \
    (pull ? match_panels(metric, plain, 1, *query, *pull, width, panels, out)                      \
          : match_panels(metric, plain, 0, *query, (fnn_pull){0}, width, panels, out))
    if (query->plain && (!pull || pull->plain)) RUN(FNN_EUCLIDEAN, 1);
    else if (query->metric == FNN_EUCLIDEAN) RUN(FNN_EUCLIDEAN, 0);
    else if (query->metric == FNN_MANHATTAN) RUN(FNN_MANHATTAN, 0);
    else RUN(FNN_COSINE, 0);
#undef RUN
}

INLINE void match_tile(const int plain, const int rows, const int vectors, fnn_size n, const real *x,
                       const real *factor, const real *panel, real *out, fnn_size stride) {
    vec sum[4][PANEL_VECTORS] = {0};
    for (fnn_size k = 0; k < n; k++, panel += vectors * LANES)
        UNROLL for (int i = 0; i < rows; i++)
            UNROLL for (int j = 0; j < vectors; j++) {
                const vec gap = load(panel + j * LANES) - x[i * n + k];
                sum[i][j] += (plain ? gap : gap * factor[k]) * gap;
            }
    UNROLL for (int i = 0; i < rows; i++)
        UNROLL for (int j = 0; j < vectors; j++) store(out + i * stride + j * LANES, sum[i][j]);
}

/* Squared Euclidean distances from contiguous rows, which share each load of a weight. `factor` is
 * null if all are 1. */
static void match_many(fnn_size rows, fnn_size n, const real *x, const real *factor, fnn_size width,
                       const real *panels, real *out, fnn_size stride) {
    for (; width > 0; width -= PANEL, panels += n * PANEL, out += PANEL)
        for (fnn_size i = 0; i < rows; i += rows - i >= 4 ? 4 : 1) {
#define TILE(plain, count, v) match_tile(plain, count, v, n, x + i * n, factor, panels, out + i * stride, stride)
#define CASE(v)                                                                                    \
    if (smaller(width, PANEL) == v * LANES) {                                                      \
        if (rows - i >= 4) factor ? TILE(0, 4, v) : TILE(1, 4, v);                                 \
        else factor ? TILE(0, 1, v) : TILE(1, 1, v);                                               \
    }
            FOR_PANEL_VECTORS(CASE)
#undef CASE
#undef TILE
        }
}

/* Moves one unit by rate * (x - w). Whole vectors are stored, so that the next load need not wait. */
static void pull_unit(fnn_size n, fnn_size width, real *panels, fnn_size unit, double rate,
                      const real *x) {
    const fnn_size first = unit & -(fnn_size)PANEL, stride = smaller(PANEL, width - first);
    const vec rates = keep(lane_index() == (lane_int)(unit % LANES), splat((real)rate));
    real *w = panels + first * n + ((unit - first) & -(fnn_size)LANES);
    for (fnn_size k = 0; k < n; k++, w += stride) store(w, load(w) + rates * (x[k] - load(w)));
}

/* The first smallest of n >= 1 values, which may be read up to a whole vector. */
static fnn_size smallest(fnn_size n, const real *values) {
    const fnn_size last = padded(n) - LANES;
    const vec tail = choose(first_lanes(n - last), load(values + last), splat(INFINITY));
    vec low[4] = {tail, tail, tail, tail};
    fnn_size i = 0;
    for (; i + 4 * LANES <= last; i += 4 * LANES)
        UNROLL for (int j = 0; j < 4; j++) low[j] = vmin(load(values + i + j * LANES), low[j]);
    for (; i < last; i += LANES) low[0] = vmin(load(values + i), low[0]);
    const vec least = across(MIN, vmin(vmin(low[0], low[1]), vmin(low[2], low[3])));

    mask places = lane_index() + (lane_int)last, found = (mask){0} + (lane_int)(n - 1);
    found = (mask)choose(tail == least, places, found);
    for (i = last - LANES; i >= 0; i -= LANES) {
        places -= LANES;
        found = (mask)choose(load(values + i) == least, places, found);
    }
    return smaller((fnn_size)across(MIN, __builtin_convertvector(found, vec))[0], n - 1);
}

INLINE void grid_rates(const fnn_neighborhood kind, const int n_axes, const fnn_grid *grid,
                       fnn_size winner, double radius, real rate, fnn_size first, fnn_size stop,
                       real *restrict out) {
    const real limit = (real)(radius * radius * (1 + 1e-6));
    const real steepness = (real)(0.5 / (radius * radius + 1e-30)), lobe = (real)grid->lobe;
    const real *places = grid->places;
    real centre[FNN_MAX_AXES], period[FNN_MAX_AXES], pitch[FNN_MAX_AXES];
    for (int a = 0; a < n_axes; a++) {
        centre[a] = places[a * grid->width + winner];
        period[a] = (real)grid->period[a], pitch[a] = (real)grid->squared_pitch[a];
    }
    for (fnn_size j = first; j < stop; j += LANES) {
        vec square = splat(0);
        for (int a = 0; a < n_axes; a++) {
            vec gap = vabs(load(places + a * grid->width + j) - centre[a]);
            gap = vmin(gap, period[a] - gap);
            square += gap * gap * pitch[a];
        }
        vec q = vmin(splat(1000), square * steepness);
        store(out + j, kind == FNN_BUBBLE     ? keep(square <= limit, splat(rate))
                       : kind == FNN_GAUSSIAN_BELL ? rate * vexp(-q)
                                                   : rate * (1 - lobe * q) * vexp(-q));
    }
}

/* out[j] = rate times the neighbourhood function of the winner and unit j, from first to stop. */
static void neighborhood(const fnn_grid *grid, fnn_size winner, double radius, double rate,
                         fnn_size first, fnn_size stop, real *out) {
#define RUN(kind, n_axes) grid_rates(kind, n_axes, grid, winner, radius, (real)rate, first, stop, out)
    if (grid->n_axes != 2) RUN(grid->kind, grid->n_axes);
    else if (grid->kind == FNN_BUBBLE) RUN(FNN_BUBBLE, 2);
    else if (grid->kind == FNN_GAUSSIAN_BELL) RUN(FNN_GAUSSIAN_BELL, 2);
    else RUN(FNN_MEXICAN_HAT, 2);
#undef RUN
}

/* x = sqrt(x) * factor, on a padded row. */
static void scaled_root(fnn_size n, double factor, real *x) {
    for (fnn_size i = 0; i < n; i += LANES) store(x + i, vsqrt(load(x + i)) * (real)factor);
}

/* From r^2 to r^3, or to the thin plate's r^2 log r, on a padded row. */
static void spline(fnn_size n, int cubic, real *x) {
    for (fnn_size i = 0; i < n; i += LANES) {
        vec square = load(x + i);
        store(x + i, square * (cubic ? vsqrt(square) : 0.5f * vlog(square)));
    }
}
