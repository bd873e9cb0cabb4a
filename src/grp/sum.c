#include "src/grp/sum.h"

#include <stdint.h>

/* A vector may straddle cache lines and alias the doubles. Long arrays first bring `to` to a vector's boundary, since a
 * store that straddles two lines costs as much as two. The loop is not unrolled, which would be slower out of cache. */
#define SUM_KERNEL(name, attributes, bytes)                                                            \
    static attributes void name(double *to, const double *from, size_t count) {                        \
        typedef double vector __attribute__((vector_size(bytes), aligned(8), may_alias));              \
        const size_t lanes = sizeof(vector) / sizeof(double);                                          \
        if (count >= 16 * lanes) {                                                                     \
            for (; (uintptr_t)to % sizeof(vector) >= sizeof(double); count--) *to++ += *from++;        \
        }                                                                                              \
        const size_t whole = count - count % lanes;                                                    \
        for (size_t i = 0; i != whole; i += lanes) *(vector *)(to + i) += *(const vector *)(from + i); \
        for (size_t i = whole; i < count; i++) to[i] += from[i];                                       \
    }

SUM_KERNEL(sum_baseline, , 16)

#if defined(__x86_64__)
SUM_KERNEL(sum_avx2, __attribute__((target("avx2"))), 32)
SUM_KERNEL(sum_avx512, __attribute__((target("avx512f"), aligned(64))), 64)
#endif

pinm_sum_kernel *pinm_sum_choose(unsigned bits) {
#if defined(__x86_64__)
    __builtin_cpu_init(); /* a static constructor may get here before the compiler's own */
    if (bits >= 512 && __builtin_cpu_supports("avx512f")) return sum_avx512;
    if (bits >= 256 && __builtin_cpu_supports("avx2")) return sum_avx2;
#endif
    (void)bits;
    return sum_baseline;
}
