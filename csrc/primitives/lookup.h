/* A first layer that looks its inputs up in a table, on one panel of its columns. */
#include "../vector.h"

#define FOR_VECTORS UNROLL for (int j = 0; j < vectors; j++)
#define BY_WIDTH(function, ...)                                                                    \
    switch (width / LANES) {                                                                       \
    case 1: function(1, __VA_ARGS__); break;                                                       \
    case 2: function(2, __VA_ARGS__); break;                                                       \
    case 3: function(PANEL_VECTORS > 2 ? 3 : 1, __VA_ARGS__); break;                               \
    default: function(PANEL_VECTORS, __VA_ARGS__);                                                 \
    }

INLINE void fill_table_of(const int vectors, const fnn_lookup *f, const real *weights, real *table) {
    const fnn_size width = vectors * LANES;
    for (fnn_size k = 0; k < f->n_features; k++) {
        const fnn_size first = f->starts[k], last = f->starts[k + 1] - 1;
        const int ramps = k < f->n_ramped;
        vec sum[PANEL_VECTORS], slope[PANEL_VECTORS];
        FOR_VECTORS sum[j] = splat(0);
        for (fnn_size i = first; i < last; i++) {
            const real mean = f->shift[i] * f->scale[i];
            FOR_VECTORS sum[j] -= mean * load(weights + i * width + j * LANES);
        }
        FOR_VECTORS slope[j] = f->scale[first] * load(weights + first * width + j * LANES);
        for (fnn_size i = first; i < last; i++) {
            const real scale = ramps && i == first ? 0 : f->scale[i];
            FOR_VECTORS {
                const vec value = sum[j] + scale * load(weights + i * width + j * LANES);
                if (ramps) sum[j] = value;
                store(table + i * width + j * LANES, ramps ? value + f->trend[i] * slope[j] : value);
            }
        }
        FOR_VECTORS store(table + last * width + j * LANES,
                          f->scale[last] * load(weights + last * width + j * LANES));
    }
}

/* Each row of the table is what its feature adds to the potentials at that knot or level. */
static void fill_table(const fnn_lookup *lookup, fnn_size width, const real *weights, real *table) {
    BY_WIDTH(fill_table_of, lookup, weights, table)
}

INLINE void fold_table_of(const int vectors, const fnn_lookup *f, real *g) {
    const fnn_size width = vectors * LANES;
    for (fnn_size k = 0; k < f->n_features; k++) {
        const fnn_size first = f->starts[k], last = f->starts[k + 1] - 1;
        const int ramps = k < f->n_ramped;
        vec total[PANEL_VECTORS], slope[PANEL_VECTORS], above[PANEL_VECTORS];
        FOR_VECTORS total[j] = slope[j] = above[j] = splat(0);
        for (fnn_size i = first; i < last; i++)
            FOR_VECTORS {
                total[j] += load(g + i * width + j * LANES);
                slope[j] += f->trend[i] * load(g + i * width + j * LANES);
            }
        for (fnn_size i = last - 1; i >= first; i--) {
            const real scale = f->scale[i], shift = f->shift[i];
            FOR_VECTORS {
                const vec own = load(g + i * width + j * LANES);
                above[j] = !ramps ? own : i == first ? slope[j] : above[j] + own;
                store(g + i * width + j * LANES, scale * (above[j] - shift * total[j]));
            }
        }
        FOR_VECTORS store(g + last * width + j * LANES, f->scale[last] * load(g + last * width + j * LANES));
    }
}

/* The transpose of `fill_table`, in place: from the table's gradient to the weights'. */
static void fold_table(const fnn_lookup *lookup, fnn_size width, real *gradient) {
    BY_WIDTH(fold_table_of, lookup, gradient)
}

INLINE void look_up_of(const int vectors, const fnn_lookup *f, fnn_size count, const float *const *rows,
                       const real *table, const real *biases, real *z, fnn_size stride) {
    const fnn_size width = vectors * LANES;
    for (fnn_size r = 0; r < count; r++, z += stride) {
        vec sum[PANEL_VECTORS], next[PANEL_VECTORS];
        FOR_VECTORS sum[j] = load(biases + j * LANES), next[j] = splat(0);
        fnn_size k = 0;
        for (; k < f->n_ramped; k++) {
            const int knot = (int)rows[r][k];
            const real share = rows[r][k] - (float)knot, *at = table + (f->starts[k] + knot) * width;
            FOR_VECTORS sum[j] += (1 - share) * load(at + j * LANES);
            FOR_VECTORS next[j] += share * load(at + width + j * LANES);
        }
        for (; k < f->n_features; k++) {
            const real *at = table + (f->starts[k] + (int)rows[r][k]) * width;
            FOR_VECTORS sum[j] += load(at + j * LANES);
        }
        FOR_VECTORS store(z + j * LANES, sum[j] + next[j]);
    }
}

/* z = the biases plus, for each feature, the table interpolated at the row's position. */
static void look_up(const fnn_lookup *lookup, fnn_size count, const float *const *rows, fnn_size width,
                    const real *table, const real *biases, real *z, fnn_size stride) {
    BY_WIDTH(look_up_of, lookup, count, rows, table, biases, z, stride)
}

/* This many features at a time keep their part of the table in the first-level cache. */
#define SCATTER_FEATURES 6

INLINE void scatter_of(const int vectors, const fnn_lookup *f, fnn_size count, const float *const *rows,
                       const real *deltas, fnn_size stride, real *table) {
    const fnn_size width = vectors * LANES;
    for (fnn_size first = 0; first < f->n_features; first += SCATTER_FEATURES) {
        const fnn_size stop = smaller(first + SCATTER_FEATURES, f->n_features);
        const fnn_size ramped = smaller(stop, f->n_ramped);
        for (fnn_size r = 0; r < count; r++) {
            vec delta[PANEL_VECTORS];
            FOR_VECTORS delta[j] = load(deltas + r * stride + j * LANES);
            const float *row = rows[r];
            fnn_size k = first;
            for (; k < ramped; k++) {
                const int knot = (int)row[k];
                const real share = row[k] - (float)knot;
                real *at = table + (f->starts[k] + knot) * width;
                FOR_VECTORS store(at + j * LANES, load(at + j * LANES) + (1 - share) * delta[j]);
                at += width;
                FOR_VECTORS store(at + j * LANES, load(at + j * LANES) + share * delta[j]);
            }
            for (; k < stop; k++) {
                real *at = table + (f->starts[k] + (int)row[k]) * width;
                FOR_VECTORS store(at + j * LANES, load(at + j * LANES) + delta[j]);
            }
        }
    }
}

/* The transpose of `look_up`: add each row's deltas to the table rows that it read. */
static void scatter(const fnn_lookup *lookup, fnn_size count, const float *const *rows, fnn_size width,
                    const real *deltas, fnn_size stride, real *table) {
    BY_WIDTH(scatter_of, lookup, count, rows, deltas, stride, table)
}

#undef BY_WIDTH
#undef FOR_VECTORS
