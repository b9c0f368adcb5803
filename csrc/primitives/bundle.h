/* A bundle is a float64 for each of 16 chains, held in vector registers. */
#include "doubles.h"

enum { BUNDLE_VECTORS = 16 / DOUBLE_LANES };
typedef struct {
    doubles part[BUNDLE_VECTORS];
} __attribute__((may_alias)) bundle;

#define EACH_PART UNROLL for (int i = 0; i < BUNDLE_VECTORS; i++)

INLINE bundle bundle_splat(double value) {
    bundle x;
    EACH_PART x.part[i] = value - (doubles){0};
    return x;
}

INLINE bundle bundle_times(bundle x, const bundle *factor) {
    EACH_PART x.part[i] *= factor->part[i];
    return x;
}

/* total + x * factor */
INLINE bundle bundle_add_product(bundle total, bundle x, const bundle *factor) {
    EACH_PART total.part[i] += x.part[i] * factor->part[i];
    return total;
}

/* What a flip from x to `both` - x adds to x * field. */
INLINE bundle bundle_rise(const bundle *x, double both, bundle field) {
    EACH_PART field.part[i] *= both - 2 * x->part[i];
    return field;
}

/* Flip x to `both` - x wherever rise + temperature * noise < -least. */
INLINE void bundle_flip(bundle *x, double both, bundle rise, const float *noise, double temperature,
                        double least) {
    typedef float floats __attribute__((vector_size(4 * DOUBLE_LANES), aligned(1), may_alias));
    EACH_PART {
        const doubles felt = __builtin_convertvector(((const floats *)noise)[i], doubles);
        const mask taken = (mask)(rise.part[i] + temperature * felt < -least);
        x->part[i] = (doubles)choose(taken, both - x->part[i], x->part[i]);
    }
}

#undef EACH_PART
