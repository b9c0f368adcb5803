/* Matrix products against one panel, with no packing. */
#include "../vector.h"

#define TILE_ROWS 6
/* A tile one vector wide needs more rows to keep the multiply-add units busy. */
#define NARROW_TILE_ROWS 8
/* The rows of b taken at a time, so that they stay in the first-level cache. */
#define DEPTH (FNN_VECTOR_BYTES == 64 ? 128 : 256)

typedef struct {
    fnn_size k, a_row, a_step, ldb, ldc;
    int accumulate;
} product_shape;

/* A lone row has too few sums to hide their latency, so it splits each into `ways`. */
INLINE void tile(const int rows, const int vectors, product_shape s, const real *a, const real *b,
                 real *c) {
    const int ways = rows > 1 ? 1 : vectors > 2 ? 2 : 4;
    vec sum[NARROW_TILE_ROWS][PANEL_VECTORS];
    UNROLL for (int i = 0; i < rows * ways; i++)
        UNROLL for (int j = 0; j < vectors; j++) sum[i][j] = splat(0);

    fnn_size left = s.k;
    for (; left >= ways; left -= ways)
        UNROLL for (int way = 0; way < ways; way++, a += s.a_step, b += s.ldb) {
            vec row[PANEL_VECTORS];
            UNROLL for (int j = 0; j < vectors; j++) row[j] = load(b + j * LANES);
            UNROLL for (int i = 0; i < rows; i++) {
                vec x = splat(a[i * s.a_row]);
                UNROLL for (int j = 0; j < vectors; j++) sum[i + way][j] += x * row[j];
            }
        }
    if (ways > 1) {
        for (; left > 0; left--, a += s.a_step, b += s.ldb)
            UNROLL for (int j = 0; j < vectors; j++) sum[0][j] += *a * load(b + j * LANES);
        UNROLL for (int j = 0; j < vectors; j++) {
            sum[0][j] += sum[1][j];
            if (ways == 4) sum[0][j] += sum[2][j] + sum[3][j];
        }
    }

    if (s.accumulate)
        UNROLL for (int i = 0; i < rows; i++)
            UNROLL for (int j = 0; j < vectors; j++) sum[i][j] += load(c + i * s.ldc + j * LANES);
    UNROLL for (int i = 0; i < rows; i++)
        UNROLL for (int j = 0; j < vectors; j++) store(c + i * s.ldc + j * LANES, sum[i][j]);
}

INLINE void tile_column(const int vectors, fnn_size m, product_shape s, const real *a,
                        const real *b, real *c) {
    const int full = vectors == 1 ? NARROW_TILE_ROWS : TILE_ROWS;
    while (m > 0) {
        /* Two middling tiles at the end run faster than a full one and a sliver. */
        int rows = m <= full ? (int)m : m < full + 4 ? (int)(m + 1) / 2 : full;
        switch (rows) {
#define CASE(n)                                                                                    \
    case n:                                                                                        \
        if (n <= full) tile(n, vectors, s, a, b, c);                                               \
        break;
            CASE(2) CASE(3) CASE(4) CASE(5) CASE(6) CASE(7) CASE(8)
#undef CASE
        }
        m -= rows, a += rows * s.a_row, c += rows * s.ldc;
    }
}

/* Apart from `product`, so that a lone row does not pay for setting up the tiles. */
static __attribute__((noinline)) void tiled_product(fnn_size m, fnn_size width, product_shape s,
                                                    const real *a, const real *b, real *c) {
    for (fnn_size left = s.k; left > 0; left -= s.k) {
        s.k = left < DEPTH + DEPTH / 4 ? left : DEPTH;
#define CASE(n) if (width == n * LANES) tile_column(n, m, s, a, b, c);
        FOR_PANEL_VECTORS(CASE)
#undef CASE
        a += s.k * s.a_step, b += s.k * s.ldb, s.accumulate = 1;
    }
}

/* c (m x width) = a (m x k) b (k x width), plus c if `accumulate`. Element (i, p) of a is
 * a[i * a_row + p * a_step], so a transposed matrix is read in place. k is at least 1. */
static void product(fnn_size m, fnn_size width, fnn_size k, const real *a, fnn_size a_row,
                    fnn_size a_step, const real *b, fnn_size ldb, real *c, fnn_size ldc,
                    int accumulate) {
    if (m != 1) {
        tiled_product(m, width, (product_shape){k, a_row, a_step, ldb, ldc, accumulate}, a, b, c);
        return;
    }
#define CASE(n)                                                                                    \
    if (width == n * LANES) tile(1, n, (product_shape){k, 0, a_step, ldb, 0, accumulate}, a, b, c);
    FOR_PANEL_VECTORS(CASE)
#undef CASE
}

INLINE vec some_row_dots(const int vectors, fnn_size rows, const real *panel, const real *x) {
    vec sum[LANES];
    UNROLL for (int i = 0; i < LANES; i++) {
        sum[i] = splat(0);
        if (i < rows)
            UNROLL for (int j = 0; j < vectors; j++)
                sum[i] += load(panel + (i * vectors + j) * LANES) * load(x + j * LANES);
    }
    return across_each(SUM, sum);
}

/* out[i] = panel[i] . x, plus out[i] if `accumulate`. The padding of `out` gets zeros. */
static void row_dots(fnn_size rows, fnn_size width, const real *panel, const real *x, real *out,
                     int accumulate) {
    for (; rows > 0; rows -= LANES, panel += LANES * width, out += LANES) {
        vec dots = splat(0);
#define CASE(n)                                                                                    \
    if (width == n * LANES)                                                                        \
        dots = rows >= LANES ? some_row_dots(n, LANES, panel, x) : some_row_dots(n, rows, panel, x);
        FOR_PANEL_VECTORS(CASE)
#undef CASE
        store(out, accumulate ? dots + load(out) : dots);
    }
}

INLINE void some_dots(const int rows, fnn_size width, const real *matrix, const real *x, real *out) {
    vec sum[5][2] = {0};
    fnn_size j = 0;
    for (; j + 2 * LANES <= width; j += 2 * LANES)
        UNROLL for (int half = 0; half < 2; half++) {
            vec part = load(x + j + half * LANES);
            UNROLL for (int i = 0; i < rows; i++)
                sum[i][half] += part * load(matrix + i * width + j + half * LANES);
        }
    UNROLL for (int i = 0; i < rows; i++) {
        if (j < width) sum[i][0] += load(x + j) * load(matrix + i * width + j);
        out[i] = across(SUM, sum[i][0] + sum[i][1])[0];
    }
}

/* out[i] = matrix[i] . x, for rows of any width. */
static void dots(fnn_size rows, fnn_size width, const real *matrix, const real *x, real *out) {
    for (; rows >= 5; rows -= 5, matrix += 5 * width, out += 5) some_dots(5, width, matrix, x, out);
    for (; rows >= 2; rows -= 2, matrix += 2 * width, out += 2) some_dots(2, width, matrix, x, out);
    if (rows) some_dots(1, width, matrix, x, out);
}

/* out (m x n, with no padding) = a b', plus a2 b2' unless a2 is null. b and b2 are padded with
 * zeros, and fewer than LANES zeros are written past the end. */
static void outer(fnn_size m, fnn_size n, const real *a, const real *b, const real *a2,
                  const real *b2, real *out) {
    for (fnn_size i = 0; i < m; i++, out += n) {
        vec x = splat(a[i]);
        if (a2)
            for (fnn_size j = 0; j < n; j += LANES) store(out + j, x * load(b + j) + a2[i] * load(b2 + j));
        else
            for (fnn_size j = 0; j < n; j += LANES) store(out + j, x * load(b + j));
    }
}

INLINE void transpose_corner(fnn_size rows, fnn_size cols, const real *from, fnn_size ld_from,
                             real *to, fnn_size ld_to) {
    vec square[LANES];
    UNROLL for (int i = 0; i < LANES; i++) square[i] = i < rows ? load(from + i * ld_from) : splat(0);
    transpose_square(square);
    UNROLL for (int i = 0; i < LANES; i++) if (i < cols) store(to + i * ld_to, square[i]);
}

/* to (cols x rows) = from (rows x cols) transposed. Both are padded; `to` is, with zeros. */
static void transpose(fnn_size rows, fnn_size cols, const real *from, fnn_size ld_from, real *to,
                      fnn_size ld_to) {
    for (fnn_size i = 0; i < rows; i += LANES)
        for (fnn_size j = 0; j < cols; j += LANES) {
            const real *source = from + i * ld_from + j;
            if (rows - i >= LANES && cols - j >= LANES)
                transpose_corner(LANES, LANES, source, ld_from, to + j * ld_to + i, ld_to);
            else
                transpose_corner(rows - i, cols - j, source, ld_from, to + j * ld_to + i, ld_to);
        }
}

/* out = start + x panel, for the sparse row x[index[p]] = value[p] * scale[index[p]]. */
static void sparse_product(fnn_size count, const int32_t *index, const real *value,
                           const real *scale, fnn_size width, const real *panel, const real *start,
                           real *out) {
    vec sum[PANEL_VECTORS] = {0};
    for (fnn_size p = 0; p < count; p++) {
        real x = value[p] * scale[index[p]];
        UNROLL for (int j = 0; j < PANEL_VECTORS; j++)
            if (j * LANES < width) sum[j] += x * load(panel + index[p] * width + j * LANES);
    }
    UNROLL for (int j = 0; j < PANEL_VECTORS; j++)
        if (j * LANES < width) store(out + j * LANES, load(start + j * LANES) + sum[j]);
}

/* panel += the outer product of that same sparse row with `row`. */
static void sparse_outer(fnn_size count, const int32_t *index, const real *value,
                         const real *scale, fnn_size width, const real *row, real *panel) {
    for (fnn_size p = 0; p < count; p++) {
        real x = value[p] * scale[index[p]], *to = panel + index[p] * width;
        UNROLL for (int j = 0; j < PANEL; j += LANES)
            if (j < width) store(to + j, load(to + j) + x * load(row + j));
    }
}
