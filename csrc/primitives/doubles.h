/* Float64 vectors, for kernels whose `vec` is float32. */
#include "../vector.h"

typedef double doubles __attribute__((vector_size(FNN_VECTOR_BYTES), aligned(1), may_alias));
enum { DOUBLE_LANES = FNN_VECTOR_BYTES / 8 };
