/* Distances and sums in double, whatever the dtype. They leave out the features that are NaN. */
#include "../vector.h"

#define WIDE_LANES (FNN_VECTOR_BYTES / 8)
typedef double wide __attribute__((vector_size(FNN_VECTOR_BYTES), aligned(1), may_alias));
typedef int64_t wide_mask __attribute__((vector_size(FNN_VECTOR_BYTES)));
typedef real part_vec __attribute__((vector_size(WIDE_LANES * FNN_ITEMSIZE), aligned(1), may_alias));

INLINE wide widen(const real *p) { return __builtin_convertvector(*(const part_vec *)p, wide); }
INLINE wide where_present(wide x, wide value) { return (wide)((wide_mask)(x == x) & (wide_mask)value); }

/* The sum of the squares, or of the sizes, of scale * (a x - b w). */
INLINE double gap_sum(const int squares, fnn_size n, const real *x, double a, const real *w, double b,
                      const double *scale) {
    wide sums = {0};
    double total = 0;
    fnn_size i = 0;
    for (; i + WIDE_LANES <= n; i += WIDE_LANES) {
        wide row = widen(x + i);
        wide gap = where_present(row, (a * row - b * widen(w + i)) * *(const wide *)(scale + i));
        if (squares) sums += gap * gap;
        else sums += (wide)((wide_mask)gap & INT64_MAX);
    }
    if (i) UNROLL for (int j = 0; j < WIDE_LANES; j++) total += sums[j];
    for (; i < n; i++) {
        double gap = x[i] == x[i] ? (a * x[i] - b * w[i]) * scale[i] : 0;
        total += squares ? gap * gap : fabs(gap);
    }
    return total;
}

/* As `match` gives it, for features multiplied by `scale`. 1 - cos is taken as half the squared
 * distance between unit vectors, which does not cancel. */
static double distance(fnn_metric metric, fnn_size n, const real *x, const real *w,
                       const double *scale) {
    if (metric == FNN_EUCLIDEAN) return gap_sum(1, n, x, 1, w, 1, scale);
    if (metric == FNN_MANHATTAN) return gap_sum(0, n, x, 1, w, 1, scale);
    double xx = gap_sum(1, n, x, 1, w, 0, scale), ww = gap_sum(1, n, x, 0, w, 1, scale);
    return xx > 0 && ww > 0 ? 0.5 * gap_sum(1, n, x, 1 / sqrt(xx), w, 1 / sqrt(ww), scale) : 1;
}

/* Adds each row's weighted offset from `origin` to its unit's sums, and its weight to the count
 * that follows them; with `missing`, to a count per feature. A negative unit gets nothing. */
static void add_to_units(fnn_size rows, fnn_size n, const real *x, fnn_size stride,
                         const fnn_size *units, const double *weights, const real *origin,
                         int missing, double *restrict totals) {
    for (fnn_size row = 0; row < rows; row++, x += stride) {
        if (units[row] < 0) continue;
        const double weight = weights ? weights[row] : 1;
        double *sums = totals + units[row] * (missing ? 2 * n : n + 1);
        fnn_size i = 0;
        if (missing) {
            for (; i < n; i++) {
                sums[i] += x[i] == x[i] ? weight * ((double)x[i] - origin[i]) : 0;
                sums[n + i] += x[i] == x[i] ? weight : 0;
            }
            continue;
        }
        for (; i + WIDE_LANES <= n; i += WIDE_LANES)
            *(wide *)(sums + i) += weight * (widen(x + i) - widen(origin + i));
        UNROLL for (int j = 0; j < WIDE_LANES - 1; j++)
            if (i + j < n) sums[i + j] += weight * ((double)x[i + j] - origin[i + j]);
        sums[n] += weight;
    }
}
