/* Streams a file through pinned buffers, checks what comes out, and compares the pool with pinning each buffer afresh.
 * On a CUDA or HIP build the data goes to the GPU and back. The pieces vary in size, as a real program's messages do.
 *
 *     ./bazelw run //:demo [-- FILE] */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pinmem/direct.h>
#include <pinmem/pinmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LEAST_PIECE = 4 << 10, MOST_PIECE = 1 << 20, GENERATED_BYTES = 256 << 20 };

static _Noreturn void fail(const char *what, const char *why) {
    fprintf(stderr, "demo: %s: %s\n", what, why);
    exit(EXIT_FAILURE);
}

#ifdef PINMEM_BACKEND_HOST
static void round_trip(void *out, const void *in, size_t size) {
    memcpy(out, in, size);
}
#else
#include "examples/gpu.h"

static void round_trip(void *out, const void *in, size_t size) {
    static void *device;
    gpuError_t error = device ? gpuSuccess : gpuMalloc(&device, MOST_PIECE);
    if (!error) error = gpuMemcpyAsync(device, in, size, gpuMemcpyHostToDevice, nullptr);
    if (!error) error = gpuMemcpyAsync(out, device, size, gpuMemcpyDeviceToHost, nullptr);
    if (!error) error = gpuStreamSynchronize(nullptr);
    if (error) fail("a copy failed", gpuGetErrorString(error));
}
#endif

struct allocator {
    const char *name;
    pinmem_status (*allocate)(void **ptr, size_t size);
    pinmem_status (*release)(void *ptr);
};

struct input {
    const char *name;
    int fd;
    size_t size;
    const char *contents; /* a mapping, which the pieces are checked against */
};

struct pass {
    double seconds, allocator_seconds;
    size_t buffers;
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static uint64_t next_random(uint64_t *state) {
    *state = *state * UINT64_C(6364136223846793005) + 1;
    return *state ^ *state >> 32;
}

static void check(const struct allocator *allocator, pinmem_status status) {
    /* The direct calls set no message. */
    if (status)
        fail(allocator->name, allocator->allocate == pinmem_malloc ? pinmem_last_error() : pinmem_strerror(status));
}

static struct pass stream_file(const struct input *input, const struct allocator *allocator) {
    struct pass pass = {.seconds = -now()};
    uint64_t random = 1;
    for (size_t at = 0; at < input->size; pass.buffers += 2) {
        size_t size = LEAST_PIECE + next_random(&random) % (MOST_PIECE - LEAST_PIECE);
        void *in, *out;
        pass.allocator_seconds -= now();
        check(allocator, allocator->allocate(&in, size));
        check(allocator, allocator->allocate(&out, size));
        pass.allocator_seconds += now();

        ssize_t got = pread(input->fd, in, size < input->size - at ? size : input->size - at, (off_t)at);
        if (got <= 0) fail(input->name, got ? strerror(errno) : "it got shorter while it was being read");
        round_trip(out, in, (size_t)got);
        if (memcmp(out, input->contents + at, (size_t)got) != 0) fail(input->name, "what came back differs from it");
        at += (size_t)got;

        pass.allocator_seconds -= now();
        check(allocator, allocator->release(in));
        check(allocator, allocator->release(out));
        pass.allocator_seconds += now();
    }
    pass.seconds += now();
    printf("  %-15s %7.2f GB/s, with %8.2f ms spent allocating and freeing\n", allocator->name,
           (double)input->size / pass.seconds / 1e9, pass.allocator_seconds * 1e3);
    return pass;
}

static int generate_file(void) {
    static uint64_t words[1 << 16];
    uint64_t random = 2;
    FILE *file = tmpfile();
    for (size_t done = 0; file && done < GENERATED_BYTES; done += sizeof words) {
        for (size_t i = 0; i < sizeof words / sizeof *words; i++) words[i] = next_random(&random);
        if (fwrite(words, sizeof words, 1, file) != 1) return -1;
    }
    return file && fflush(file) == 0 ? fileno(file) : -1;
}

static struct input open_input(const char *path) {
    /* `bazel run` starts a program elsewhere, and says here where the user was. */
    const char *folder = getenv("BUILD_WORKING_DIRECTORY");
    if (folder && chdir(folder) != 0) fail(folder, strerror(errno));
    struct input input = {path ? path : "a generated file", path ? open(path, O_RDONLY | O_NONBLOCK) : generate_file(),
                          0, nullptr};
    struct stat status;
    if (input.fd < 0 || fstat(input.fd, &status) != 0) fail(input.name, strerror(errno));
    if (!S_ISREG(status.st_mode)) fail(input.name, "it is not a regular file, and the demo reads its input twice");
    if (!status.st_size) fail(input.name, "it is empty, so there is nothing to stream");
    input.size = (size_t)status.st_size;
    input.contents = mmap(nullptr, input.size, PROT_READ, MAP_SHARED | MAP_POPULATE, input.fd, 0);
    if (input.contents == MAP_FAILED) fail(input.name, strerror(errno));
    return input;
}

int main(int argc, char **argv) {
    if (argc > 2 || (argc == 2 && (!strcmp(argv[1], "-h") || !strcmp(argv[1], "--help")))) {
        fputs("usage: demo [FILE]\nStreams FILE, or one that it generates, through pinned buffers.\n",
              argc > 2 ? stderr : stdout);
        return argc > 2 ? 2 : EXIT_SUCCESS;
    }
    const struct allocator pool = {"pool", pinmem_malloc, pinmem_free_now};
    const struct allocator direct = {"direct pinning", pinmem_direct_malloc, pinmem_direct_free};
    const struct input input = open_input(argc == 2 ? argv[1] : nullptr);

    /* Starts the runtime, so that neither pass pays for that. */
    void *first;
    check(&pool, pinmem_malloc(&first, 2));
    round_trip((char *)first + 1, memset(first, 0, 1), 1);
    check(&pool, pinmem_free(first));

    printf("Streaming %s, %zu bytes, on the %s backend\n", input.name, input.size, pinmem_backend_name());
    const struct pass pooled = stream_file(&input, &pool);
    pinmem_stats stats;
    check(&pool, pinmem_pool_stats(nullptr, &stats));
    check(&pool, pinmem_pool_trim(nullptr, 0));
    const struct pass plain = stream_file(&input, &direct);

    printf(
        "Both passes were verified. The pool pinned %llu times for %zu buffers, held at most %.1f MiB, and saved %.2f "
        "ms.\n",
        (unsigned long long)stats.pin_calls, pooled.buffers, (double)stats.peak_pinned_bytes / (1 << 20),
        (plain.allocator_seconds - pooled.allocator_seconds) * 1e3);
    return EXIT_SUCCESS;
}
