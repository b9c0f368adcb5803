/* The lookup layer's primitives, and dropout. */
#include "check.h"

enum { FEATURES = 9, RAMPED = 7 };

/* What the layer's input i would be, for a row at that position in its feature. */
static double input(const fnn_lookup *f, int feature, int i, double position) {
    const int first = f->starts[feature], last = f->starts[feature + 1] - first - 1, k = i - first;
    if (position == last || k == last) return position == k ? f->scale[i] : 0;
    const int knot = (int)position;
    const double share = position - knot;
    const double trend = (1 - share) * f->trend[first + knot] + share * f->trend[first + knot + 1];
    const double ramp = fmin(fmax(position - (k - 1), 0), 1);
    return ((feature >= RAMPED ? position == k : k ? ramp : trend) - f->shift[i]) * f->scale[i];
}

static void layer(fnn_size m) {
    int32_t starts[FEATURES + 1] = {0};
    FOR(k, FEATURES) starts[k + 1] = starts[k] + 2 + (int32_t)below(5);
    const fnn_size n = starts[FEATURES], width = panel_width();
    const fnn_lookup f = {FEATURES, RAMPED, starts, values(n), values(n), values(n)};
    const float **rows = ZEROS(const float *, m);
    FOR(r, m) {
        float *row = ZEROS(float, FEATURES);
        FOR(k, FEATURES) {
            const fnn_size size = starts[k + 1] - starts[k], knot = below(size);
            row[k] = (float)knot + (k < RAMPED && knot < size - 2 ? (float)below(4) / 4 : 0);
        }
        rows[r] = row;
    }
    real *w = values((n + 1) * width), *table = ZEROS(real, (n + 1) * width), *z = values(m * width);
    real *deltas = values(m * width), *gradient = ZEROS(real, (n + 1) * width);
    OP(fill_table)(&f, width, w, table);
    OP(look_up)(&f, m, rows, width, table, w + n * width, z, width);
    OP(scatter)(&f, m, rows, width, deltas, width, gradient);
    OP(fold_table)(&f, width, gradient);

    double *potentials = ZEROS(double, m * width), *slopes = ZEROS(double, n * width);
    FOR(r, m) FOR(k, FEATURES) for (int i = starts[k]; i < starts[k + 1]; i++) FOR(j, width) {
        const double x = input(&f, (int)k, i, rows[r][k]);
        potentials[r * width + j] += x * w[i * width + j];
        slopes[i * width + j] += x * deltas[r * width + j];
    }
    FOR(at, m * width) CLOSE(z[at], potentials[at] + w[n * width + at % width]);
    FOR(at, n * width) CLOSE(gradient[at], slopes[at]);
}

static void dropout(fnn_size m, fnn_size n) {
    const fnn_units units = {n, padded(n), FNN_RELU, 1, 0, 0.25};
    real *x = between(m * units.stride, 1, 2), *whole = copy(m * units.stride, x);
    real *last = copy(units.stride, x + (m - 1) * units.stride);
    OP(drop)(&units, m, 7, 0, whole);
    OP(drop)(&units, 1, 7, m - 1, last);
    double dropped = 0;
    FOR(i, m) FOR(j, n) {
        const fnn_size at = i * units.stride + j;
        dropped += whole[at] == 0;
        if (whole[at] != 0) CLOSE(whole[at], x[at] / 0.75);
        if (i == m - 1) EQUAL(last[j], whole[at]);
    }
    WITHIN(dropped / (double)(m * n), 0.25, 2 / sqrt((double)(m * n)));
}

void check_lookup(fnn_size m, fnn_size n) {
    layer(m);
    dropout(m, n);
}
