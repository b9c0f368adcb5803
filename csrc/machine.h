/* Prefetching, and the calling thread's floating-point mode.
 *
 * Decaying weights and moments become denormal, and arithmetic on those is many times slower.
 * A kernel that flushes them must restore the mode before Python runs again.
 */
#ifndef FNN_MACHINE_H
#define FNN_MACHINE_H

#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#define FNN_FLUSH_BITS 0x8040u /* flush to zero, denormals are zero */
static inline uint64_t fnn_fp_mode(void) { return _mm_getcsr(); }
static inline void fnn_set_fp_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#elif defined(__aarch64__)
#define FNN_FLUSH_BITS (1u << 24)
static inline uint64_t fnn_fp_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static inline void fnn_set_fp_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" ::"r"(mode)); }
#else
#error "fastnn builds for x86-64 and AArch64"
#endif

/* GCC takes a function that only prefetches for one with no effect, and drops calls to it. */
static inline void fnn_prefetch(const void *address) {
    __builtin_prefetch(address);
    __asm__ volatile("");
}

/* Returns the mode to restore. */
static inline uint64_t fnn_flush_denormals(void) {
    uint64_t mode = fnn_fp_mode();
    fnn_set_fp_mode(mode | FNN_FLUSH_BITS);
    return mode;
}

#endif
