/* What the checks share. They are compiled once per dtype, with FNN_REAL set. */
#ifndef FNN_CHECK_H
#define FNN_CHECK_H

#include <float.h>
#include <math.h>
#include <string.h>

#include "ops.h"

typedef fnn_real real;

#define EPSILON (sizeof(real) == 4 ? FLT_EPSILON : DBL_EPSILON)
#define FOR(i, n) for (fnn_size i = 0; i < (n); i++)

/* The table under test. Every call goes through OP, which records that the entry was run. */
extern const fnn_ops *ops, *singles; /* the second is its float32 twin */
void record_call(size_t offset);
#define OP(name) (record_call(offsetof(fnn_ops, name)), ops->name)

/* The tolerance is absolute below 1 and relative above. */
void expect(double got, double wanted, double tolerance, const char *file, int line);
#define WITHIN(got, wanted, tolerance) expect(got, wanted, tolerance, __FILE__, __LINE__)
#define CLOSE(got, wanted) WITHIN(got, wanted, 256 * EPSILON)
#define EQUAL(got, wanted) WITHIN(got, wanted, 0)

/* Arrays have exactly the size asked for, so that a sanitizer sees overruns. They last a round. */
void *zeroed(size_t bytes);
#define ZEROS(type, n) ((type *)zeroed((size_t)(n) * sizeof(type)))
real *between(fnn_size n, double low, double high);
real *copy(fnn_size n, const real *x);
int32_t *indices(fnn_size n, fnn_size limit);
uint64_t random_word(void);

static inline real *values(fnn_size n) { return between(n, -1, 1); }
static inline fnn_size below(fnn_size limit) { return (fnn_size)(random_word() % (uint64_t)limit); }
static inline fnn_size round_up(fnn_size n, fnn_size unit) { return (n + unit - 1) / unit * unit; }
static inline fnn_size padded(fnn_size n) { return round_up(n, ops->lanes); }
static inline fnn_size panel_width(void) { return ops->lanes * (1 + below(ops->panel / ops->lanes)); }
static inline double squared(double x) { return x * x; }

/* Each runs one round, on problems whose two main sizes are m and n. */
void check_algebra(fnn_size m, fnn_size n);
void check_learning(fnn_size m, fnn_size n);
void check_lookup(fnn_size m, fnn_size n);
void check_matching(fnn_size m, fnn_size n);
void check_binary(fnn_size m, fnn_size n);

#endif
