/* match.h, screen.h and precise.h. */
#include "check.h"

/* Where a unit's feature k lies, in panels of n features and `width` units in all. */
static fnn_size place(fnn_size n, fnn_size width, fnn_size unit, fnn_size k) {
    const fnn_size first = unit - unit % ops->panel, left = width - first;
    return first * n + k * (left < ops->panel ? left : ops->panel) + unit - first;
}

static double distance(fnn_metric metric, fnn_size n, const real *x, const real *w,
                       const real *factor) {
    double sum = 0, xx = 0, ww = 0, xw = 0;
    FOR(k, n) {
        if (isnan(x[k])) continue;
        const double f = factor[k], gap = (double)x[k] - w[k];
        sum += f * (metric == FNN_MANHATTAN ? fabs(gap) : gap * gap);
        xx += f * x[k] * x[k], ww += f * w[k] * w[k], xw += f * x[k] * w[k];
    }
    return metric != FNN_COSINE ? sum : xx * ww > 0 ? 1 - xw / sqrt(xx * ww) : 1;
}

static void match(fnn_metric metric, int plain, int moves, fnn_size width, fnn_size n) {
    real *x = values(n), *factor = between(n, plain ? 1 : 0.5, 1), *w = values(n);
    real *panels = values(n * width), *old = copy(n * width, panels), *out = values(width);
    double length = 0;
    FOR(k, n) length += factor[k] * squared(x[k]);
    const fnn_query query = {n, metric, plain, x, factor, 1 / sqrt(length)};
    const fnn_pull pull = {plain, values(n), between(n, plain, 1), between(n, -1, -0.5),
                           between(n, 0.5, 1), between(width, 0, 1)};
    OP(match)(&query, moves ? &pull : NULL, width, panels, out);
    FOR(unit, width) {
        FOR(k, n) {
            double wanted = old[place(n, width, unit, k)];
            if (moves) wanted += pull.rate[unit] * pull.gate[k] * (pull.x[k] - wanted);
            if (moves && !plain) wanted = fmin(pull.high[k], fmax(pull.low[k], wanted));
            w[k] = panels[place(n, width, unit, k)];
            CLOSE(w[k], wanted);
        }
        CLOSE(out[unit], distance(metric, n, x, w, factor));
    }
}

static void match_many(fnn_size rows, fnn_size width, fnn_size n, int weighted) {
    real *x = values(rows * n), *panels = values(n * width), *factor = between(n, 0, 2);
    real *out = values(rows * width);
    OP(match_many)(rows, n, x, weighted ? factor : NULL, width, panels, out, width);
    FOR(i, rows) FOR(unit, width) {
        double sum = 0;
        FOR(k, n) sum += (weighted ? factor[k] : 1) * pow(x[i * n + k] - panels[place(n, width, unit, k)], 2);
        CLOSE(out[i * width + unit], sum);
    }
}

static void pull_unit(fnn_size width, fnn_size n) {
    real *x = values(n), *panels = values(n * width), *wanted = copy(n * width, panels);
    const fnn_size unit = below(width);
    OP(pull_unit)(n, width, panels, unit, 0.25, x);
    FOR(k, n) wanted[place(n, width, unit, k)] = 0.75 * wanted[place(n, width, unit, k)] + x[k] / 4;
    FOR(i, n * width) CLOSE(panels[i], wanted[i]);
}

static void scores(fnn_size n) {
    real *x = between(padded(n), 0, 30);
    fnn_size best = 0;
    FOR(i, padded(n)) x[i] = round(x[i]); /* makes ties */
    FOR(i, n) if (x[i] < x[best]) best = i;
    EQUAL(OP(smallest)(n, x), best);
    real *roots = copy(padded(n), x);
    OP(scaled_root)(n, 0.7, roots);
    FOR(i, n) CLOSE(roots[i], 0.7 * sqrt(x[i]));
    real *cubes = copy(padded(n), x), *plates = copy(padded(n), x);
    OP(spline)(n, 1, cubes);
    OP(spline)(n, 0, plates);
    FOR(i, n) CLOSE(cubes[i], pow(x[i], 1.5));
    FOR(i, n) CLOSE(plates[i], x[i] ? x[i] * log(sqrt(x[i])) : 0);
}

static void neighborhood(fnn_neighborhood kind, int n_axes, fnn_size n) {
    const fnn_size width = padded(n), winner = below(n);
    const double radius = 2, rate = 0.4;
    real *places = values(n_axes * width), *out = values(width);
    FOR(i, n_axes * width) places[i] = below(7);
    const fnn_grid grid = {kind, n_axes, width, places, {7, INFINITY, 7}, {1, 0.75, 0.25}, 2};
    const fnn_size first = ops->lanes * below(width / ops->lanes);
    OP(neighborhood)(&grid, winner, radius, rate, first, width, out);
    for (fnn_size j = first; j < width; j++) {
        double square = 0;
        FOR(a, n_axes) {
            const double gap = fabs(places[a * width + j] - places[a * width + winner]);
            square += squared(fmin(gap, grid.period[a] - gap)) * grid.squared_pitch[a];
        }
        const double q = square / (2 * radius * radius), lobe = kind == FNN_MEXICAN_HAT ? 2 : 0;
        CLOSE(out[j], rate * (kind == FNN_BUBBLE ? sqrt(square) <= radius : (1 - lobe * q) * exp(-q)));
    }
}

static void screen_rows(fnn_size n) {
    const fnn_size panel = singles->panel, rows = 1 + below(panel);
    real *x = values(rows * (n + 1)), *centre = values(n), *scale = values(n);
    float *z = ZEROS(float, n * panel);
    OP(screen_rows)(rows, n, x, n + 1, centre, scale, z);
    FOR(i, rows) FOR(k, n)
        WITHIN(z[k * panel + i], (x[i * (n + 1) + k] - centre[k]) * scale[k], 4 * FLT_EPSILON);
}

static void precise_distance(fnn_metric metric, fnn_size n) {
    real *x = values(n), *w = values(n), *factor = values(n);
    double *scale = ZEROS(double, n);
    FOR(k, n) {
        scale[k] = 1 + below(3), factor[k] = metric == FNN_MANHATTAN ? scale[k] : squared(scale[k]);
        if (!below(5)) x[k] = NAN;
    }
    WITHIN(OP(distance)(metric, n, x, w, scale), distance(metric, n, x, w, factor), 1e-13);
}

static void add_to_units(fnn_size m, fnn_size n, int missing, int weighted) {
    const fnn_size n_units = 3, length = missing ? 2 * n : n + 1;
    real *x = values(m * (n + 1)), *origin = values(n);
    fnn_size *units = ZEROS(fnn_size, m);
    double *weights = ZEROS(double, m), *totals = ZEROS(double, n_units * length);
    double *wanted = ZEROS(double, n_units * length);
    FOR(i, m) {
        units[i] = below(n_units + 1) - 1, weights[i] = weighted ? 0.5 * below(5) : 1;
        if (units[i] < 0) continue;
        double *sums = wanted + units[i] * length;
        FOR(k, n) {
            if (missing && !below(5)) x[i * (n + 1) + k] = NAN;
            if (isnan(x[i * (n + 1) + k])) continue;
            sums[k] += weights[i] * ((double)x[i * (n + 1) + k] - origin[k]);
            if (missing || k == 0) sums[n + k] += weights[i];
        }
    }
    OP(add_to_units)(m, n, x, n + 1, units, weighted ? weights : NULL, origin, missing, totals);
    FOR(i, n_units * length) WITHIN(totals[i], wanted[i], 1e-13);
}

void check_matching(fnn_size m, fnn_size n) {
    FOR(flag, 2) {
        match(FNN_EUCLIDEAN, 1, flag, padded(m), n);
        FOR(metric, 3) match(metric, 0, flag, padded(m), n);
        FOR(weighted, 2) add_to_units(m, n, flag, weighted);
    }
    FOR(weighted, 2) match_many(7, padded(m), n, weighted);
    pull_unit(padded(m), n);
    scores(n);
    screen_rows(n);
    FOR(kind, 3) FOR(axes, 3) neighborhood(kind, 1 + axes, n);
    FOR(metric, 3) precise_distance(metric, n);
}
