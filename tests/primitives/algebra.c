/* product.h and rows.h. */
#include "check.h"

static double inner(fnn_size n, const real *x, fnn_size x_step, const real *y, fnn_size y_step) {
    double sum = 0;
    FOR(i, n) sum += (double)x[i * x_step] * y[i * y_step];
    return sum;
}

static void product(fnn_size m, fnn_size k, int transposed, int accumulate) {
    const fnn_size width = panel_width(), ldb = width + 1, ldc = width + 3;
    const fnn_size a_row = transposed ? 1 : k, a_step = transposed ? m : 1;
    real *a = values(m * k), *b = values(k * ldb), *old = values(m * ldc), *c = copy(m * ldc, old);
    OP(product)(m, width, k, a, a_row, a_step, b, ldb, c, ldc, accumulate);
    FOR(i, m) FOR(j, ldc) {
        const fnn_size at = i * ldc + j;
        if (j >= width) EQUAL(c[at], old[at]);
        else CLOSE(c[at], accumulate * old[at] + inner(k, a + i * a_row, a_step, b + j, ldb));
    }
}

static void row_dots(fnn_size m, int accumulate) {
    const fnn_size width = panel_width();
    real *panel = values(m * width), *x = values(width);
    real *old = values(padded(m)), *out = copy(padded(m), old);
    OP(row_dots)(m, width, panel, x, out, accumulate);
    FOR(i, padded(m))
        CLOSE(out[i], accumulate * old[i] + (i < m ? inner(width, panel + i * width, 1, x, 1) : 0));
}

static void dots(fnn_size m, fnn_size width) {
    real *matrix = values(m * width), *x = values(width), *out = values(m);
    OP(dots)(m, width, matrix, x, out);
    FOR(i, m) CLOSE(out[i], inner(width, matrix + i * width, 1, x, 1));
}

static void outer(fnn_size m, fnn_size n, int both) {
    real *a = values(m), *a2 = values(m), *b = values(padded(n)), *b2 = values(padded(n));
    real *out = values(m * n + ops->lanes - 1);
    for (fnn_size j = n; j < padded(n); j++) b[j] = b2[j] = 0;
    OP(outer)(m, n, a, b, both ? a2 : NULL, b2, out);
    FOR(i, m) FOR(j, n) CLOSE(out[i * n + j], a[i] * b[j] + both * a2[i] * b2[j]);
}

static void transpose(fnn_size m, fnn_size n) {
    real *from = values(m * padded(n)), *to = values(n * padded(m));
    OP(transpose)(m, n, from, padded(n), to, padded(m));
    FOR(j, n) FOR(i, padded(m)) EQUAL(to[j * padded(m) + i], i < m ? from[i * padded(n) + j] : 0);
}

static void sparse(fnn_size count, fnn_size n) {
    const fnn_size width = panel_width();
    const int32_t *index = indices(count, n);
    real *value = values(count), *scale = values(n), *dense = ZEROS(real, n);
    real *panel = values(n * width), *old = copy(n * width, panel);
    real *row = values(width), *out = values(width);
    FOR(p, count) dense[index[p]] += value[p] * scale[index[p]];
    OP(sparse_product)(count, index, value, scale, width, panel, row, out);
    FOR(j, width) CLOSE(out[j], row[j] + inner(n, dense, 1, panel + j, width));
    OP(sparse_outer)(count, index, value, scale, width, row, panel);
    FOR(i, n) FOR(j, width) CLOSE(panel[i * width + j], old[i * width + j] + dense[i] * row[j]);
}

static void one_row(fnn_size n) {
    real *x = values(n), *y = values(n), *sum = copy(n, y), *times = copy(n, y);
    CLOSE(OP(dot)(n, x, y), inner(n, x, 1, y, 1));
    OP(axpy)(n, 0.3, x, sum);
    FOR(i, n) CLOSE(sum[i], y[i] + 0.3 * x[i]);
    OP(multiply)(n, x, times);
    FOR(i, n) EQUAL(times[i], x[i] * y[i]);
}

static void scaling(fnn_size n) {
    real *x = values(n), *shift = values(n), *scale = values(n), *out = values(n);
    float *narrow = ZEROS(float, n);
    double *wide = ZEROS(double, n);
    FOR(i, n) wide[i] = narrow[i] = (float)x[i];
    OP(standardize)(n, narrow, sizeof *narrow, shift, scale, out);
    FOR(i, n) CLOSE(out[i], (wide[i] - shift[i]) * scale[i]);
    OP(standardize)(n, wide, sizeof *wide, scale, shift, out);
    FOR(i, n) CLOSE(out[i], (wide[i] - scale[i]) * shift[i]);
    double floor[n], ceiling[n];
    FOR(i, n) floor[i] = -0.25, ceiling[i] = 0.5;
    OP(clip_row)(n, wide, sizeof *wide, floor, ceiling, scale, shift, out);
    FOR(i, n) CLOSE(out[i], (fmin(fmax(wide[i], -0.25), 0.5) - scale[i]) * shift[i]);

    enum { PADDED = 512 };
    real below[PADDED] = {0}, above[PADDED] = {0}, low[PADDED] = {0}, high[PADDED] = {0};
    double pivot[PADDED] = {0}, totals[4][PADDED] = {{0}}, weights[] = {1, 2};
    FOR(i, n) below[i] = -9, above[i] = 9, low[i] = 9, high[i] = -9, pivot[i] = wide[i];
    const real *rows[] = {shift, shift};
    fnn_moments moments = {n, below, above, low, high, pivot, totals[0], totals[1], totals[2], totals[3]};
    OP(add_moments)(2, rows, weights, &moments);
    FOR(i, n) CLOSE(totals[0][i], 3 * (shift[i] - wide[i]));
    FOR(i, n) CLOSE(totals[1][i], 3 * squared(shift[i] - wide[i]));
    FOR(i, n) CLOSE(totals[2][i], 3);
    FOR(i, n) CLOSE(high[i] + low[i], 2 * shift[i]);
}

static void strided_rows(fnn_size m, fnn_size n, fnn_size stride) {
    real *x = values(m * stride), *to = ZEROS(real, m * (n + 1));
    FOR(i, m * stride) if (i % stride >= n) x[i] = NAN;
    OP(copy_rows)(m, n, x, stride, to, n + 1);
    FOR(i, m) FOR(j, n + 1) EQUAL(to[i * (n + 1) + j], j < n ? x[i * stride + j] : 0);
    EQUAL(OP(all_finite)(m, n, x, stride), 1);
    const fnn_size at = below(m) * stride + below(n);
    FOR(infinite, 2) {
        x[at] = infinite ? -INFINITY : NAN;
        EQUAL(OP(all_finite)(m, n, x, stride), 0);
    }
}

static void argmax_rows(fnn_size m, fnn_size n) {
    real *x = between(m * padded(n), -9, 9);
    fnn_size *out = ZEROS(fnn_size, m);
    FOR(i, m * padded(n)) x[i] = round(x[i]); /* makes ties */
    OP(argmax_rows)(m, n, x, padded(n), out);
    FOR(i, m) {
        fnn_size best = 0;
        FOR(j, n) if (x[i * padded(n) + j] > x[i * padded(n) + best]) best = j;
        EQUAL(out[i], best);
    }
}

static void standardize_tile(fnn_size m, fnn_size n, int listed) {
    const fnn_size stride = padded(n + 1);
    real *x = values(m * n), *shift = values(n), *scale = values(n), *out = values(m * stride);
    fnn_size *order = listed ? ZEROS(fnn_size, m) : NULL;
    if (listed) FOR(i, m) order[i] = m - 1 - i;
    EQUAL(OP(standardize_tile)(m, n, x, n, order, shift, scale, out, stride), 1);
    FOR(i, m) {
        FOR(k, n) CLOSE(out[i * stride + k], (x[(listed ? order[i] : i) * n + k] - shift[k]) * scale[k]);
        EQUAL(out[i * stride + n], 1);
    }
    x[below(m * n)] = listed ? NAN : INFINITY;
    EQUAL(OP(standardize_tile)(m, n, x, n, order, shift, scale, out, stride), 0);
}

void check_algebra(fnn_size m, fnn_size n) {
    FOR(flag, 2) {
        product(m, n, 0, flag);
        product(m, n, 1, flag);
        row_dots(m, flag);
        outer(m, n, flag);
        standardize_tile(m, n, flag);
        strided_rows(m, n, n + 3 * flag);
    }
    dots(m, padded(n));
    transpose(m, n);
    sparse(m, n);
    one_row(n);
    scaling(n);
    argmax_rows(m, n);
}
