/* matrix[i, j] += (a[i] - b[i]) * (c[j] - d[j]), for rows whose `width` is whole vectors. */
#include "doubles.h"

#define DEFINE_ADD_OUTER(name, scalar, vector, lanes)                                              \
    INLINE void name(scalar *restrict matrix, fnn_size rows, fnn_size width, const scalar *a,      \
                     const scalar *b, const scalar *c, const scalar *d, scalar *restrict spare) {  \
        for (fnn_size j = 0; j < width; j += lanes)                                                \
            *(vector *)(spare + j) = *(const vector *)(a + j) - *(const vector *)(b + j);          \
        for (fnn_size j = 0; j < width; j += lanes) {                                              \
            const vector across_ = *(const vector *)(c + j) - *(const vector *)(d + j);            \
            _Pragma("GCC unroll 4") for (fnn_size i = 0; i < rows; i++)                            \
                *(vector *)(matrix + i * width + j) += spare[i] * across_;                         \
        }                                                                                          \
    }

DEFINE_ADD_OUTER(add_outer_float, float, loose_vec, LANES)
DEFINE_ADD_OUTER(add_outer_double, double, doubles, DOUBLE_LANES)
#undef DEFINE_ADD_OUTER
