/* Element-wise work on rows of any length. Nothing is read past a row's end unless it says so. */
#include "../vector.h"

static void axpy(fnn_size n, double a, const real *x, real *y) {
    fnn_size i = 0;
    for (; i + LANES <= n; i += LANES) store(y + i, load(y + i) + (real)a * load(x + i));
    for (; i < n; i++) y[i] += (real)a * x[i];
}

static void multiply(fnn_size n, const real *x, real *y) {
    for (fnn_size i = 0; i < n; i++) y[i] *= x[i];
}

static double dot(fnn_size n, const real *x, const real *y) {
    vec sum[4] = {0};
    fnn_size i = 0;
    for (; i + 4 * LANES <= n; i += 4 * LANES)
        UNROLL for (int j = 0; j < 4; j++) sum[j] += load(x + i + j * LANES) * load(y + i + j * LANES);
    for (; i + LANES <= n; i += LANES) sum[0] += load(x + i) * load(y + i);
    real total = across(SUM, (sum[0] + sum[1]) + (sum[2] + sum[3]))[0];
    for (; i < n; i++) total += x[i] * y[i];
    return total;
}

/* Runs `statement` for vectors at `i` that cover n >= LANES elements; the last two may overlap. */
#define COVER(n, statement)                                                                        \
    do {                                                                                           \
        fnn_size i = 0;                                                                            \
        for (; i + LANES < (n); i += LANES) statement;                                             \
        i = (n) - LANES;                                                                           \
        statement;                                                                                 \
    } while (0)

static void copy_rows(fnn_size rows, fnn_size n, const real *from, fnn_size ld_from, real *to,
                      fnn_size ld_to) {
    for (; rows > 0; rows--, from += ld_from, to += ld_to)
        if (n == 1)
            *to = *from;
        else if (n >= LANES)
            COVER(n, store(to + i, load(from + i)));
        else
            UNROLL for (int i = 0; i < LANES - 1; i++) if (i < n) to[i] = from[i];
}

/* x - x is zero, with no bit set, unless x is infinite or NaN. */
static int all_finite(fnn_size rows, fnn_size n, const real *x, fnn_size stride) {
    if (stride == n) n *= rows, rows = 1;
    bits seen = {0};
    real narrow = 0;
    for (; rows > 0; rows--, x += stride)
        if (n >= LANES)
            COVER(n, seen |= (bits)(load(x + i) - load(x + i)));
        else
            for (fnn_size i = 0; i < n; i++) narrow += x[i] - x[i];
    return across(SUM, (vec)seen)[0] + narrow == 0;
}

/* out = (x - shift) * scale. x may be of the other dtype; the difference is then taken in double. */
static void standardize(fnn_size n, const void *row, fnn_size x_itemsize, const real *shift,
                        const real *scale, real *restrict out) {
    const real *x = row;
    const BY_DTYPE(double, float) *other = row;
    if (x_itemsize != FNN_ITEMSIZE)
        for (fnn_size i = 0; i < n; i++) out[i] = (real)((other[i] - shift[i]) * scale[i]);
    else if (n >= LANES)
        COVER(n, store(out + i, (load(x + i) - load(shift + i)) * load(scale + i)));
    else
        UNROLL for (int i = 0; i < LANES - 1; i++) if (i < n) out[i] = (x[i] - shift[i]) * scale[i];
}

/* The same for several rows, or for those that `order` lists. Each gets a 1 after it, and needs
 * room to a whole vector. Returns whether all the results are finite. */
static int standardize_tile(fnn_size rows, fnn_size n, const real *x, fnn_size stride,
                            const fnn_size *order, const real *shift, const real *scale,
                            real *restrict out, fnn_size out_stride) {
    const fnn_size last = n & -(fnn_size)LANES, rest = n - last;
    const vec last_shift = load_first(shift + last, rest), last_scale = load_first(scale + last, rest);
    const vec one = keep(lane_index() == (lane_int)rest, splat(1));
    bits seen = {0};
    for (fnn_size r = 0; r < rows; r++, out += out_stride) {
        const real *row = x + (order ? order[r] : r) * stride;
        vec value;
        for (fnn_size i = 0; i < last; i += LANES) {
            store(out + i, value = (load(row + i) - load(shift + i)) * load(scale + i));
            seen |= (bits)(value - value);
        }
        store(out + last, value = (load_first(row + last, rest) - last_shift) * last_scale + one);
        seen |= (bits)(value - value);
    }
    return across(SUM, (vec)seen)[0] == 0;
}

/* As `standardize`, after clipping x to [low, high]; without `shift`, it only clips. NaN and
 * infinity pass, for the caller to find. The compiler vectorises these loops. */
INLINE double clipped(double x, double low, double high) {
    const double floored = x < low ? low : x, inside = floored > high ? high : floored;
    return x - x == 0 ? inside : x;
}

static void clip_row(fnn_size n, const void *row, fnn_size x_itemsize, const double *low,
                     const double *high, const real *shift, const real *scale, real *restrict out) {
    const float *floats = row;
    const double *others = row;
    if (x_itemsize == 4)
        for (fnn_size i = 0; i < n; i++) out[i] = (real)clipped(floats[i], low[i], high[i]);
    else
        for (fnn_size i = 0; i < n; i++) out[i] = (real)clipped(others[i], low[i], high[i]);
    if (shift)
        for (fnn_size i = 0; i < n; i++) out[i] = (out[i] - shift[i]) * scale[i];
}

typedef double doubles __attribute__((vector_size(8 * LANES), aligned(1), may_alias));
#define as_doubles(v) __builtin_convertvector(v, doubles)

/* Adds weighted rows to each column's totals, which stay in registers down the rows. */
static void add_moments(fnn_size count, const real *const *rows, const double *weights,
                        const fnn_moments *m) {
    const vec one = splat(1);
    for (fnn_size j = 0; j < m->n; j += LANES) {
        const vec floor = load(m->floor + j), ceiling = load(m->ceiling + j);
        const doubles pivot = *(const doubles *)(m->pivot + j);
        vec low = load(m->low + j), high = load(m->high + j);
        doubles sum = {0}, squares = {0}, present = {0}, nonzero = {0};
        for (fnn_size r = 0; r < count; r++) {
            const vec x = load_first(rows[r] + j, m->n - j), inside = vmin(vmax(x, floor), ceiling);
            const mask known = (mask)(x == x), unclipped = (mask)(x == inside);
            const doubles weight = as_doubles(keep(known, one)) * weights[r];
            const doubles offset = as_doubles(keep(known, inside)) - pivot, moment = weight * offset;
            sum += moment, squares += moment * offset, present += weight;
            nonzero += as_doubles(keep(x != 0, one)) * weight;
            low = choose(unclipped, vmin(x, low), low), high = choose(unclipped, vmax(x, high), high);
        }
        store(m->low + j, low), store(m->high + j, high);
        *(doubles *)(m->sum + j) += sum, *(doubles *)(m->squares + j) += squares;
        *(doubles *)(m->present + j) += present, *(doubles *)(m->nonzero + j) += nonzero;
    }
}

/* The first largest column of each padded row; some valid column where there is a NaN. */
static void argmax_rows(fnn_size rows, fnn_size n, const real *x, fnn_size stride, fnn_size *out) {
    const vec lanes = __builtin_convertvector(lane_index(), vec);
    for (; rows > 0; rows--, x += stride) {
        vec best = splat(-INFINITY), where = splat(0);
        for (fnn_size j = 0; j < n; j += LANES) {
            mask better = (mask)(load(x + j) > best) & first_lanes(n - j);
            best = choose(better, load(x + j), best);
            where = choose(better, lanes + (real)j, where);
        }
        vec first = across(MIN, choose(best == across(MAX, best), where, splat(INFINITY)));
        *out++ = smaller((fnn_size)first[0], n - 1);
    }
}
