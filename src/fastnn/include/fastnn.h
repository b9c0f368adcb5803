/* fastnn's kernels, for C extension modules. docs/embedding.md has the rules and the ABI policy.
 *
 * Call import_fastnn() once, holding the GIL, in each source file that uses `fastnn`. Then:
 *
 *     fastnn_model *model = fastnn->open(estimator);
 *     fastnn->mlp_predict(model, n_rows, x, out);      (no GIL needed)
 *     fastnn->close(model);
 *
 * Rows are contiguous, and their values are floats or doubles as `describe` says.
 */
#ifndef FASTNN_H
#define FASTNN_H

#include <Python.h>
#include <stddef.h>
#include <stdint.h>

#define FASTNN_API_VERSION 1

/* What the functions that need no GIL return. After an error the model is unchanged, except after
 * FASTNN_DIVERGED, when it can only be closed, and FASTNN_NO_MEMORY, when the earlier rows of the
 * call have been learnt. */
enum {
    FASTNN_OK = 0,
    FASTNN_WRONG_KIND = 1, /* this model does not have that operation */
    FASTNN_BAD_INPUT = 2,  /* a value is not finite or out of range, or a needed pointer is null */
    FASTNN_DIVERGED = 3,
    FASTNN_NO_MEMORY = 4
};

enum { FASTNN_METROPOLIS = 0, FASTNN_GIBBS = 1, FASTNN_LOGISTIC = 2 };

/* A private copy of a model, with working space. One thread may use it at a time. */
typedef struct fastnn_model fastnn_model;

typedef struct {
    ptrdiff_t itemsize;  /* 4 for float, 8 for double or ART1's words, 1 for spins */
    ptrdiff_t n_inputs;  /* features, or variables */
    ptrdiff_t n_outputs; /* output units, prototypes, or the categories so far */
} fastnn_shape;

/* Entries are only ever appended. */
typedef struct {
    int version;

    /* These three need the GIL. On failure they set an exception, and return NULL or -1. */
    fastnn_model *(*open)(PyObject *model);
    int (*store)(fastnn_model *model); /* writes what it has learnt back to the Python model */
    void (*close)(fastnn_model *model);

    fastnn_shape (*describe)(fastnn_model *model);

    /* MLPClassifier, MLPRegressor. `out` and `targets` have n_outputs per row, in raw units. A step
     * is taken for each `batch_size` rows (at most 4,096), by "adam" or "sgd". `loss`, their mean,
     * may be null. */
    int (*mlp_predict)(fastnn_model *model, ptrdiff_t n_rows, const void *x, void *out);
    int (*mlp_step)(fastnn_model *model, ptrdiff_t n_rows, const void *x, const void *targets,
                    double *loss);

    /* SOM, CompetitiveLearning, LVQ; `distances` may be null. Only a SOM has `map_update`, which
     * learns the rows in turn at this rate and radius. */
    int (*best_match)(fastnn_model *model, ptrdiff_t n_rows, const void *x, ptrdiff_t *winners,
                      double *distances);
    int (*map_update)(fastnn_model *model, ptrdiff_t n_rows, const void *x, double rate,
                      double radius);

    /* Ising (-1 and 1), QUBO and BoltzmannMachine (0 and 1). Sweeps `state` in place, once at each
     * temperature. Give each call a new seed. `flips` may be null. */
    int (*sweep)(fastnn_model *model, int8_t *state, ptrdiff_t n_sweeps, const double *temperatures,
                 int rule, uint64_t seed, ptrdiff_t *flips);

    /* ART1, FuzzyART. ART1's rows are whole 64-bit words, with feature i at bit i % 64 of word i / 64.
     * A category is -1 if none resonates. `matches` may be null. When the categories outgrow their
     * room, learning takes the GIL for a moment. */
    int (*vigilance_search)(fastnn_model *model, ptrdiff_t n_rows, const void *x, int learn,
                            ptrdiff_t *categories, double *matches);
} fastnn_api;

#ifndef FASTNN_PROVIDER
static const fastnn_api *fastnn;

/* Returns 0, or -1 with an exception set. */
static inline int import_fastnn(void) {
    const fastnn_api *api = (const fastnn_api *)PyCapsule_Import("fastnn._C_API", 0);
    if (api == NULL) return -1;
    if (api->version < FASTNN_API_VERSION) {
        PyErr_Format(PyExc_ImportError, "This module needs version %d of fastnn's C API, not %d.",
                     FASTNN_API_VERSION, api->version);
        return -1;
    }
    fastnn = api;
    return 0;
}
#endif

#endif
