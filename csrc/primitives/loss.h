/* Losses of an output layer, with their derivatives. */
#include "activation.h"

/* One output's loss, from its steepened potential x, its value y and its target t. */
INLINE vec unit_loss(const fnn_loss kind, vec x, vec y, vec t) {
    switch (kind) {
    case FNN_LOG_LOSS: /* from the potential, so that it stays exact when y rounds to 0 or 1 */
        return vmax(splat(0), x) - t * x - vlog(vmax(1 - y, y));
    case FNN_POISSON: return t * (vlog(t) - x) - t + y;
    default: return 0.5f * (y - t) * (y - t);
    }
}

/* The cross-entropy of softmax rows with one-hot targets. */
static double softmax_loss(const fnn_units *units, fnn_size rows, const real *y, const real *weight,
                           const real *t) {
    const fnn_size stride = units->stride;
    vec total = splat(0);
    for (fnn_size i = 0; i < rows; i += LANES) {
        vec chance = reduce_rows(SUM, smaller(rows - i, LANES), units->n, stride, y + i * stride,
                                 t + i * stride);
        /* vlog drops NaN; adding chance - chance brings it back. */
        total -= keep(first_lanes(rows - i), load(weight + i) * (vlog(chance) + (chance - chance)));
    }
    return across(SUM, total)[0];
}

/* Returns the weighted sum of the rows' losses, and replaces the targets with its derivatives with
 * respect to z, padded with zeros. `weight` is padded. Log loss goes with logistic or softmax
 * units and Poisson loss with exp units, whose slopes then cancel. `parameter` is Huber's
 * threshold, or the quantile. */
static double loss(fnn_loss kind, double parameter, const fnn_units *units, fnn_size rows,
                   const real *z, const real *y, const real *weight, real *t) {
    const fnn_size n = units->n, stride = units->stride;
    const real steepness = (real)units->steepness;
    vec total = splat(0);
#define SWEEP(factor, term)                                                                        \
    FOR_TILE(rows, n, stride) {                                                                    \
        mask live = first_lanes(end - at);                                                         \
        total += keep(live, weight[i] * term);                                                     \
        store(t + at, keep(live, (factor * weight[i]) * (load(y + at) - load(t + at))));           \
    }
#define TERM(kind) unit_loss(kind, steepness * load(z + at), load(y + at), load(t + at))
    if (kind == FNN_SQUARED_ERROR) {
        SWEEP(1, TERM(FNN_SQUARED_ERROR))
        if (units->activation != FNN_IDENTITY) chain_slope(units, rows, z, y, t);
    } else if (kind >= FNN_ABSOLUTE_ERROR) {
        const real p = (real)parameter;
        const vec over = splat(kind == FNN_QUANTILE ? 1 - p : 1), under = splat(kind == FNN_QUANTILE ? p : 1);
        FOR_TILE(rows, n, stride) {
            const vec error = keep(first_lanes(end - at), load(y + at) - load(t + at));
            const vec slope =
                kind == FNN_HUBER ? clip(error, -p, p) : keep(error > 0, over) - keep(error < 0, under);
            total += weight[i] * slope * (kind == FNN_HUBER ? error - 0.5f * slope : error);
            store(t + at, weight[i] * slope);
        }
        if (units->activation != FNN_IDENTITY) chain_slope(units, rows, z, y, t);
    } else if (kind == FNN_POISSON) {
        SWEEP(steepness, TERM(FNN_POISSON))
    } else if (units->activation == FNN_LOGISTIC) {
        SWEEP(steepness, TERM(FNN_LOG_LOSS))
    } else {
        double entropy = softmax_loss(units, rows, y, weight, t);
        SWEEP(steepness, splat(0))
        return entropy;
    }
#undef TERM
#undef SWEEP
    return across(SUM, total)[0];
}
