/* The instruction sets in this build, and whether the CPU runs each. */
#include "ops.h"

extern const fnn_ops fnn_baseline_4, fnn_baseline_8;

static int always(void) { return 1; }

#ifdef __x86_64__
extern const fnn_ops fnn_avx2_4, fnn_avx2_8, fnn_avx512_4, fnn_avx512_8;

/* These built-ins also ask whether the operating system saves the wide registers. */
static int has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
           __builtin_cpu_supports("popcnt");
}

static int has_avx512(void) {
#ifdef FNN_EMULATE_AVX512
    return has_avx2();
#else
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#endif
}
#endif

const fnn_isa fnn_isas[] = {
    {"baseline", always, &fnn_baseline_4, &fnn_baseline_8},
#ifdef __x86_64__
    {"avx2", has_avx2, &fnn_avx2_4, &fnn_avx2_8},
    {"avx512", has_avx512, &fnn_avx512_4, &fnn_avx512_8},
#endif
    {NULL, NULL, NULL, NULL},
};
