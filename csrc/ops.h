/* The table of vector primitives. There is one per instruction set and dtype.
 *
 * Sizes and strides count elements. A "width" is a multiple of `lanes`, and a "panel" is a matrix
 * whose width is at most `panel`, the columns that one register tile covers. No pointer needs
 * alignment, though aligned ones are faster.
 */
#ifndef FNN_OPS_H
#define FNN_OPS_H

#include <stddef.h>
#include <stdint.h>

/* The primitives see their own element type; callers, which serve both dtypes, see void. */
#ifndef FNN_REAL
#define FNN_REAL void
#endif
typedef FNN_REAL fnn_real;
typedef ptrdiff_t fnn_size;

typedef enum {
    FNN_IDENTITY,
    FNN_RELU,
    FNN_LOGISTIC,
    FNN_TANH,
    FNN_SOFTSIGN,
    FNN_SATURATING,
    FNN_GAUSSIAN,
    FNN_WAVELET,
    FNN_EXP,
    FNN_SOFTMAX,
    FNN_STEP,
    FNN_SIGN
} fnn_activation;

/* Those from FNN_ABSOLUTE_ERROR on have no use for a second derivative. */
typedef enum {
    FNN_SQUARED_ERROR,
    FNN_LOG_LOSS,
    FNN_POISSON,
    FNN_ABSOLUTE_ERROR,
    FNN_HUBER,
    FNN_QUANTILE
} fnn_loss;

/* A layer of `n` units, each giving f(steepness * potential). Its matrices hold a row per sample,
 * `stride` apart and padded to a width. */
typedef struct {
    fnn_size n, stride;
    fnn_activation activation;
    double steepness;
    double flat_spot; /* added to the slope of logistic units, as Fahlman does */
    double dropped;   /* the share of outputs that `drop` has zeroed, magnifying the others */
} fnn_units;

/* The constants of one gradient step. `decay` times the weight is added to the gradient. */
typedef struct {
    double rate, decay, momentum, beta_2, epsilon;
    int nesterov;
    double shrink; /* Adam also takes this share off each weight, apart from its gradient */
} fnn_step;

/* Feature k has the inputs from starts[k] to starts[k + 1], which are (value - shift) * scale. The
 * first `n_ramped` features have a trend, then a ramp from each knot to the next; the others have a
 * flag per level. A feature's last input is the flag for no value, and its others are then zero. */
typedef struct {
    fnn_size n_features, n_ramped;
    const int32_t *starts;
    const fnn_real *shift, *scale;
    const fnn_real *trend; /* its value at each knot */
} fnn_lookup;

typedef enum { FNN_EUCLIDEAN, FNN_MANHATTAN, FNN_COSINE } fnn_metric;

/* A row of `n` features to be matched. Each feature's term is multiplied by its `factor`. */
typedef struct {
    fnn_size n;
    fnn_metric metric;
    int plain; /* Euclidean, and every factor is 1 */
    const fnn_real *x, *factor;
    double inverse_length; /* for the cosine */
} fnn_query;

/* A move of every unit: w += rate[unit] * gate * (x - w), kept between `low` and `high`. */
typedef struct {
    int plain; /* every gate is 1, and there are no limits */
    const fnn_real *x, *gate, *low, *high, *rate;
} fnn_pull;

typedef enum { FNN_GAUSSIAN_BELL, FNN_BUBBLE, FNN_MEXICAN_HAT } fnn_neighborhood;
enum { FNN_MAX_AXES = 8 };

/* Units on a lattice. With q = distance^2 / 2 radius^2, the hat is (1 - lobe q) e^-q. */
typedef struct {
    fnn_neighborhood kind;
    int n_axes;
    fnn_size width;
    const fnn_real *places; /* n_axes x width whole numbers */
    double period[FNN_MAX_AXES], squared_pitch[FNN_MAX_AXES], lobe;
} fnn_grid;

/* The units in a tile of the best-match screen. */
enum { FNN_SCREEN_GROUP = 6 };

/* How a flip is accepted. The "logistic" rule is Gibbs's, except that a fall is always taken. */
typedef enum { FNN_METROPOLIS, FNN_GIBBS, FNN_LOGISTIC_RULE } fnn_acceptance;

enum { FNN_BLOCK_WORDS = 8 }; /* a block of templates has a bit each in this many words */

/* Totals of n columns, in arrays padded to whole vectors. NaN is left out of all of them. */
typedef struct {
    fnn_size n;
    const fnn_real *floor, *ceiling; /* values are clipped to these limits */
    fnn_real *low, *high;            /* the range of those that needed no clipping */
    const double *pivot;
    double *sum, *squares;     /* of x - pivot, weighted */
    double *present, *nonzero; /* the weight of such values */
} fnn_moments;

typedef struct {
    fnn_size itemsize, lanes, panel;

    /* product.h */
    void (*product)(fnn_size m, fnn_size width, fnn_size k, const fnn_real *a, fnn_size a_row,
                    fnn_size a_step, const fnn_real *b, fnn_size ldb, fnn_real *c, fnn_size ldc,
                    int accumulate);
    void (*row_dots)(fnn_size rows, fnn_size width, const fnn_real *panel, const fnn_real *x,
                     fnn_real *out, int accumulate);
    void (*dots)(fnn_size rows, fnn_size width, const fnn_real *matrix, const fnn_real *x,
                 fnn_real *out);
    void (*outer)(fnn_size m, fnn_size n, const fnn_real *a, const fnn_real *b, const fnn_real *a2,
                  const fnn_real *b2, fnn_real *out);
    void (*transpose)(fnn_size rows, fnn_size cols, const fnn_real *from, fnn_size ld_from,
                      fnn_real *to, fnn_size ld_to);
    void (*sparse_product)(fnn_size count, const int32_t *index, const fnn_real *value,
                           const fnn_real *scale, fnn_size width, const fnn_real *panel,
                           const fnn_real *start, fnn_real *out);
    void (*sparse_outer)(fnn_size count, const int32_t *index, const fnn_real *value,
                         const fnn_real *scale, fnn_size width, const fnn_real *row,
                         fnn_real *panel);

    /* lookup.h */
    void (*fill_table)(const fnn_lookup *lookup, fnn_size width, const fnn_real *weights,
                       fnn_real *table);
    void (*fold_table)(const fnn_lookup *lookup, fnn_size width, fnn_real *gradient);
    void (*look_up)(const fnn_lookup *lookup, fnn_size count, const float *const *rows, fnn_size width,
                    const fnn_real *table, const fnn_real *biases, fnn_real *z, fnn_size stride);
    void (*scatter)(const fnn_lookup *lookup, fnn_size count, const float *const *rows, fnn_size width,
                    const fnn_real *deltas, fnn_size stride, fnn_real *table);

    /* rows.h */
    void (*axpy)(fnn_size n, double a, const fnn_real *x, fnn_real *y);
    void (*multiply)(fnn_size n, const fnn_real *x, fnn_real *y);
    double (*dot)(fnn_size n, const fnn_real *x, const fnn_real *y);
    void (*copy_rows)(fnn_size rows, fnn_size n, const fnn_real *from, fnn_size ld_from,
                      fnn_real *to, fnn_size ld_to);
    int (*all_finite)(fnn_size rows, fnn_size n, const fnn_real *x, fnn_size stride);
    void (*standardize)(fnn_size n, const void *x, fnn_size x_itemsize, const fnn_real *shift,
                        const fnn_real *scale, fnn_real *out);
    int (*standardize_tile)(fnn_size rows, fnn_size n, const fnn_real *x, fnn_size stride,
                            const fnn_size *order, const fnn_real *shift, const fnn_real *scale,
                            fnn_real *out, fnn_size out_stride);
    void (*clip_row)(fnn_size n, const void *x, fnn_size x_itemsize, const double *low,
                     const double *high, const fnn_real *shift, const fnn_real *scale, fnn_real *out);
    void (*add_moments)(fnn_size count, const fnn_real *const *rows, const double *weights,
                        const fnn_moments *moments);
    void (*argmax_rows)(fnn_size rows, fnn_size n, const fnn_real *x, fnn_size stride,
                        fnn_size *out);

    /* activation.h */
    void (*activate)(const fnn_units *units, fnn_size rows, const fnn_real *z, fnn_real *y);
    void (*chain_slope)(const fnn_units *units, fnn_size rows, const fnn_real *z,
                        const fnn_real *y, fnn_real *delta);
    void (*drop)(const fnn_units *units, fnn_size rows, uint32_t key, fnn_size first_row, fnn_real *x);
    void (*add_curvature)(const fnn_units *units, fnn_size rows, const fnn_real *z, const fnn_real *y,
                     const fnn_real *e, const fnn_real *dz, fnn_real *out);

    /* loss.h */
    double (*loss)(fnn_loss loss, double parameter, const fnn_units *units, fnn_size rows, const fnn_real *z,
                   const fnn_real *y, const fnn_real *weight, fnn_real *target_to_delta);

    /* step.h */
    double (*adam)(const fnn_step *step, fnn_size n, fnn_size n_decayed, const fnn_real *g,
                   fnn_real *w, fnn_real *mean, fnn_real *square);
    double (*momentum)(const fnn_step *step, fnn_size n, fnn_size n_decayed, const fnn_real *g,
                       fnn_real *w, fnn_real *velocity);
    double (*momentum_outer)(const fnn_step *step, fnn_size n_in, fnn_size width,
                             const fnn_real *x, const fnn_real *delta, fnn_real *w,
                             fnn_real *velocity);

    /* match.h */
    void (*match)(const fnn_query *query, const fnn_pull *pull, fnn_size width, fnn_real *panels,
                  fnn_real *out);
    void (*match_many)(fnn_size rows, fnn_size n, const fnn_real *x, const fnn_real *factor,
                       fnn_size width, const fnn_real *panels, fnn_real *out, fnn_size stride);
    void (*pull_unit)(fnn_size n, fnn_size width, fnn_real *panels, fnn_size unit, double rate,
                      const fnn_real *x);
    fnn_size (*smallest)(fnn_size n, const fnn_real *values);
    void (*neighborhood)(const fnn_grid *grid, fnn_size winner, double radius, double rate,
                         fnn_size first, fnn_size stop, fnn_real *out);
    void (*scaled_root)(fnn_size n, double factor, fnn_real *x);
    void (*spline)(fnn_size n, int cubic, fnn_real *x);

    /* screen.h. It takes a panel of the float32 table, whatever the dtype. */
    void (*screen_rows)(fnn_size rows, fnn_size n, const fnn_real *x, fnn_size stride,
                        const fnn_real *centre, const fnn_real *scale, float *z);

    /* precise.h */
    double (*distance)(fnn_metric metric, fnn_size n, const fnn_real *x, const fnn_real *w,
                       const double *scale);
    void (*add_to_units)(fnn_size rows, fnn_size n, const fnn_real *x, fnn_size stride,
                         const fnn_size *units, const double *weights, const fnn_real *origin,
                         int missing, double *totals);

    /* spins.h */
    void (*noise)(fnn_acceptance rule, fnn_size first, fnn_size count, fnn_size width,
                  const uint32_t *keys, double scale, fnn_real *out);
    fnn_size (*next_flip)(fnn_size i, fnn_size n, fnn_size width, fnn_real *spins,
                          const fnn_real *fields, const fnn_real *limits, fnn_real *change);
    void (*spread)(fnn_size count, const int32_t *index, const fnn_real *weight, fnn_size width,
                   const fnn_real *change, fnn_real *fields);
    void (*spread_bytes)(fnn_size width, const int8_t *weight, double change, fnn_real *fields);

    /* overlap.h */
    void (*common_bits)(fnn_size count, const int32_t *which, fnn_size words,
                        const uint64_t *templates, const uint64_t *x, double *out);
    fnn_size (*set_bits)(fnn_size words, const uint64_t *x, int32_t base, int32_t *out);
    void (*reach_count)(fnn_size count, const int32_t *features, fnn_size least, fnn_size words,
                        const uint64_t *columns, uint64_t *out);
    fnn_size (*fuzzy_overlaps)(fnn_size count, fnn_size n, const fnn_real *panels,
                               const fnn_real *x, double least, int32_t *which, double *out);
} fnn_ops;

/* An instruction set that was compiled in. */
typedef struct {
    const char *name;
    int (*supported)(void);
    const fnn_ops *f32, *f64;
} fnn_isa;

/* Slowest first; ends with a null name. */
extern const fnn_isa fnn_isas[];

#endif
