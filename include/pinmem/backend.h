/* The choice of backend, and the types that depend on it. Includes no vendor header. */
#ifndef PINMEM_BACKEND_H
#define PINMEM_BACKEND_H

#if !defined(PINMEM_BACKEND_CUDA) && !defined(PINMEM_BACKEND_HIP) && !defined(PINMEM_BACKEND_HOST)
#if defined(__HIPCC__) || defined(__HIP__)
#define PINMEM_BACKEND_HIP 1
#elif defined(__CUDACC__) || defined(__NVCC__)
#define PINMEM_BACKEND_CUDA 1
#else
#error "pinmem needs a backend: define PINMEM_BACKEND_CUDA, PINMEM_BACKEND_HIP or PINMEM_BACKEND_HOST"
#endif
#endif

#if defined(PINMEM_BACKEND_CUDA) + defined(PINMEM_BACKEND_HIP) + defined(PINMEM_BACKEND_HOST) > 1
#error "pinmem takes one backend: define only one of PINMEM_BACKEND_CUDA, PINMEM_BACKEND_HIP and PINMEM_BACKEND_HOST"
#endif

/* pinmem_stream is the backend's own stream type. On the host backend the only stream is NULL. */
#if defined(PINMEM_BACKEND_CUDA)
#define PINMEM_BACKEND_NAME "cuda"
#define PINMEM_BACKEND_SYMBOL pinmem_library_built_for_cuda
typedef struct CUstream_st *pinmem_stream;
#elif defined(PINMEM_BACKEND_HIP)
#define PINMEM_BACKEND_NAME "hip"
#define PINMEM_BACKEND_SYMBOL pinmem_library_built_for_hip
#if defined(__HIP_PLATFORM_NVIDIA__) || defined(__NVCC__)
typedef struct CUstream_st *pinmem_stream;
#else
typedef struct ihipStream_t *pinmem_stream;
#endif
#else
#define PINMEM_BACKEND_NAME "host"
#define PINMEM_BACKEND_SYMBOL pinmem_library_built_for_host
typedef struct pinmem_host_stream *pinmem_stream;
#endif

/* How a pool's memory is pinned. A backend that has no such kind of memory ignores the first two. */
enum {
    PINMEM_WRITE_COMBINED = 1,   /* uncached by the CPU: for buffers that it only writes */
    PINMEM_NONCOHERENT = 2,      /* HIP's coarse-grained memory */
    PINMEM_MAP_AND_REGISTER = 4, /* always map and prefault huge pages, then register them with the runtime */
    PINMEM_NO_HUGE_PAGES = 8     /* map base pages, and on a GPU only where an option asks for mapping */
};

#endif
