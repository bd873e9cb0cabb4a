/* The few driver calls that see and choose contexts without creating any. The runtime looks them up, so a program needs
 * neither cuda.h nor libcuda to build. They return the runtime's codes, and do not set its last error. */
#ifndef PINMEM_BACKENDS_CUDA_DRIVER_H
#define PINMEM_BACKENDS_CUDA_DRIVER_H

#include <cuda_runtime_api.h>
#include <string.h>

struct CUctx_st;

/* In the order of the names in pinmem_cuda_driver_get. */
struct pinmem_cuda_driver {
    int (*device_get)(int *handle, int device);
    int (*primary_get_state)(int handle, unsigned *flags, int *active);
    int (*primary_retain)(struct CUctx_st **context, int handle);
    int (*primary_release)(int handle);
    int (*context_get_current)(struct CUctx_st **context);
    int (*context_push)(struct CUctx_st *context);
    int (*context_pop)(struct CUctx_st **context);
};

static inline int pinmem_cuda_driver_find(const char *name, void **function) {
    int count = 0;
    int code = (int)cudaGetDeviceCount(&count); /* initialises the driver, or says why there is none */
#if CUDART_VERSION >= 12050
    if (!code) code = (int)cudaGetDriverEntryPointByVersion(name, function, 12000, cudaEnableLegacyStream, NULL);
#else
    if (!code) code = (int)cudaGetDriverEntryPoint(name, function, cudaEnableLegacyStream, NULL);
#endif
    return code || *function ? code : cudaErrorSymbolNotFound;
}

/* Threads that race to look the functions up all store the same addresses, so none has to wait for another. */
static inline int pinmem_cuda_driver_get(struct pinmem_cuda_driver *driver) {
    static const char *const names[] = {
        "cuDeviceGet",     "cuDevicePrimaryCtxGetState", "cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease",
        "cuCtxGetCurrent", "cuCtxPushCurrent",           "cuCtxPopCurrent"};
    static void *found[sizeof names / sizeof *names];
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        void *function = __atomic_load_n(&found[i], __ATOMIC_ACQUIRE); /* pairs with the store below */
        if (!function) {
            int code = pinmem_cuda_driver_find(names[i], &function);
            if (code) return code;
            __atomic_store_n(&found[i], function, __ATOMIC_RELEASE);
        }
        memcpy((char *)driver + i * sizeof function, &function, sizeof function);
    }
    return 0;
}

#endif
