/* Every allocator with every type that it takes. It is compiled as C and as C++, and never run. */
#include <pinmem/direct.h>
#include <pinmem/pinmem.h>

#ifdef __cplusplus
#include <complex>
#else
#include <complex.h>
#endif

#if defined(PINMEM_BACKEND_CUDA)
#include <cuComplex.h>
#elif defined(PINMEM_BACKEND_HIP)
#include <hip/hip_complex.h>
#ifdef __HIP_PLATFORM_NVIDIA__
typedef cudaStream_t hipStream_t; /* HIP 5's header does not compile over CUDA 12, which dropped texture references */
#else
#include <hip/hip_runtime_api.h>
#endif
#endif

struct particle {
    double position[3];
    int kind;
};
PINMEM_DEFINE_TYPED(particle_malloc, struct particle)

/* NOLINTBEGIN(bugprone-macro-parentheses): T is a type */
#define BOTH_FORMS(name, T)                                                      \
    {                                                                            \
        __extension__ T *pooled = NULL, *direct = NULL;                          \
        failed |= pinmem_##name(&pooled, 3) || pinmem_direct_##name(&direct, 3); \
        failed |= pinmem_free(pooled) || pinmem_direct_free(direct);             \
        failed |= pinmem_new(&pooled, 3) || pinmem_free_async(pooled, NULL);     \
        failed |= pinmem_pool_new(NULL, &pooled, 3) || pinmem_free_now(pooled);  \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

int use_the_family(void) {
    int failed = 0;
    BOTH_FORMS(smalloc, float)
    BOTH_FORMS(dmalloc, double)
    BOTH_FORMS(imalloc, int)
    BOTH_FORMS(index_malloc, int32_t)
    BOTH_FORMS(cmalloc, float _Complex)
    BOTH_FORMS(zmalloc, double _Complex)
#ifdef __cplusplus
    BOTH_FORMS(cmalloc, std::complex<float>)
    BOTH_FORMS(zmalloc, std::complex<double>)
    BOTH_FORMS(malloc, struct particle)
#endif
#if defined(PINMEM_BACKEND_CUDA)
    BOTH_FORMS(cmalloc, cuFloatComplex)
    BOTH_FORMS(zmalloc, cuDoubleComplex)
#elif defined(PINMEM_BACKEND_HIP)
    BOTH_FORMS(cmalloc, hipFloatComplex)
    BOTH_FORMS(zmalloc, hipDoubleComplex)
#endif
    struct particle *particles = NULL;
    return failed || particle_malloc(&particles, 3) || pinmem_free(particles);
}

/* The vendor's stream needs no cast. */
#if defined(PINMEM_BACKEND_CUDA)
int use_a_stream(void *block, cudaStream_t stream) {
#elif defined(PINMEM_BACKEND_HIP)
int use_a_stream(void *block, hipStream_t stream) {
#else
int use_a_stream(void *block, pinmem_stream stream) {
#endif
    return pinmem_record_stream(block, stream) || pinmem_free_async(block, stream);
}

/* With WRONG_CALL and WRONG_TYPE defined, this must not compile. */
#ifdef WRONG_CALL
int use_the_wrong_type(WRONG_TYPE **ptr) {
    return (int)WRONG_CALL(ptr, 1);
}
#endif
