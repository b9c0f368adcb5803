/* matrix[i, j] += (a[i] - b[i]) * (c[j] - d[j]), for rows whose `width` is whole vectors. */
#include "doubles.h"

/* Up to a panel of columns at a time, whose differences stay in registers down the rows. */
#define DEFINE_ADD_OUTER(name, scalar, vector, lanes)                                              \
    INLINE void name##_panel(const int vectors, scalar *restrict matrix, fnn_size rows,            \
                             fnn_size width, const scalar *down, const scalar *c,                  \
                             const scalar *d) {                                                    \
        vector along[4];                                                                           \
        UNROLL for (int v = 0; v < vectors; v++) along[v] =                                        \
            ((const vector *)c)[v] - ((const vector *)d)[v];                                       \
        _Pragma("GCC unroll 2") for (fnn_size i = 0; i < rows; i++, matrix += width) {             \
            const scalar factor = down[i];                                                         \
            UNROLL for (int v = 0; v < vectors; v++)((vector *)matrix)[v] += factor * along[v];    \
        }                                                                                          \
    }                                                                                              \
    /* Not inlined, since the loop that calls it needs its registers. */                           \
    __attribute__((noinline)) static void name(scalar *matrix, fnn_size rows, fnn_size width,      \
                                               const scalar *a, const scalar *b, const scalar *c,  \
                                               const scalar *d, scalar *spare) {                   \
        for (fnn_size j = 0; j < width; j += lanes)                                                \
            *(vector *)(spare + j) = *(const vector *)(a + j) - *(const vector *)(b + j);          \
        for (fnn_size j = 0; j < width; j += 4 * lanes) {                                          \
            const fnn_size left = smaller((width - j) / lanes, 4);                                 \
            UNROLL for (int vectors = 1; vectors <= 4; vectors++) if (vectors == left)             \
                name##_panel(vectors, matrix + j, rows, width, spare, c + j, d + j);               \
        }                                                                                          \
    }

DEFINE_ADD_OUTER(add_outer_float, float, loose_vec, LANES)
DEFINE_ADD_OUTER(add_outer_double, double, doubles, DOUBLE_LANES)
#undef DEFINE_ADD_OUTER
