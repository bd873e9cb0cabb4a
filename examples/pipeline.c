/* A double-buffered upload with backpressure, for CUDA and HIP.
 *
 * The CPU fills one pinned buffer while the GPU copies the other. The pool has room for exactly two, so a producer that
 * runs ahead of the copies waits in pinmem_pool_malloc_wait. The program keeps no event and no buffer index of its own.
 *
 *     ./bazelw run --config=cuda //examples:pipeline      (or hip; cuda_sim or hip_sim with no GPU) */
#include <pinmem/pinmem.h>
#include <stdio.h>
#include <stdlib.h>

#include "examples/gpu.h"

enum { BATCHES = 64, BATCH_ITEMS = 1 << 17, TIMEOUT_MS = 10000 };
static const size_t batch_bytes = BATCH_ITEMS * sizeof(double);

static void check(pinmem_status status) {
    if (status == PINMEM_OK) return;
    fprintf(stderr, "pipeline: %s\n", pinmem_last_error());
    exit(EXIT_FAILURE);
}

static void check_gpu(gpuError_t error) {
    if (error == gpuSuccess) return;
    fprintf(stderr, "pipeline: %s\n", gpuGetErrorString(error));
    exit(EXIT_FAILURE);
}

/* Stands for reading or decoding the input. */
static double item(size_t index) {
    return 0.5 * (double)index;
}

static void upload(pinmem_pool *pool, double *device, gpuStream_t stream) {
    for (size_t first = 0; first < (size_t)BATCHES * BATCH_ITEMS; first += BATCH_ITEMS) {
        void *buffer;
        check(pinmem_pool_malloc_wait(pool, &buffer, batch_bytes, TIMEOUT_MS));
        for (size_t i = 0; i < BATCH_ITEMS; i++) ((double *)buffer)[i] = item(first + i);
        check_gpu(gpuMemcpyAsync(device + first, buffer, batch_bytes, gpuMemcpyHostToDevice, stream));
        /* A kernel that consumes the batch would be launched here. */
        check(pinmem_free_async(buffer, stream));
    }
}

/* Reads every batch back, and counts the items that differ from the input. */
static size_t count_wrong(pinmem_pool *pool, const double *device, gpuStream_t stream) {
    size_t wrong = 0;
    void *buffer;
    check(pinmem_pool_malloc_wait(pool, &buffer, batch_bytes, TIMEOUT_MS));
    for (size_t first = 0; first < (size_t)BATCHES * BATCH_ITEMS; first += BATCH_ITEMS) {
        check_gpu(gpuMemcpyAsync(buffer, device + first, batch_bytes, gpuMemcpyDeviceToHost, stream));
        check_gpu(gpuStreamSynchronize(stream));
        for (size_t i = 0; i < BATCH_ITEMS; i++) wrong += ((double *)buffer)[i] != item(first + i);
    }
    check(pinmem_free_now(buffer));
    return wrong;
}

int main(void) {
    const pinmem_pool_options two_buffers = {
        .name = "staging", .limit_bytes = 2 * batch_bytes, .reserve_bytes = 2 * batch_bytes};
    pinmem_pool *pool;
    void *device;
    gpuStream_t stream;
    check(pinmem_pool_create(&two_buffers, &pool));
    check_gpu(gpuMalloc(&device, BATCHES * batch_bytes));
    check_gpu(gpuStreamCreateWithFlags(&stream, gpuStreamNonBlocking));

    upload(pool, device, stream);
    const size_t wrong = count_wrong(pool, device, stream);

    pinmem_stats stats;
    check(pinmem_pool_stats(pool, &stats));
    printf("sent %zu MiB through %zu MiB of pinned memory; %zu items arrived wrong\n", BATCHES * batch_bytes >> 20,
           stats.peak_pinned_bytes >> 20, wrong);

    check(pinmem_pool_destroy(pool));
    check_gpu(gpuStreamDestroy(stream));
    check_gpu(gpuFree(device));
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
