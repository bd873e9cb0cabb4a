#include "tools/info/speed.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/os/clock.h"

#ifndef PINMEM_BACKEND_HOST
#include "examples/gpu.h"
#endif

static constexpr uint64_t SPEED_MOST_BYTES = (uint64_t)256 << 20;
static constexpr uint64_t SPEED_STEP_NS = 200 * PINM_NS_PER_MS;
static constexpr int SPEED_PAIRS = 10000;

struct speed_work {
    size_t bytes;
    unsigned flags;
    void *to, *from;
};

/* Does the work once and gives the time of the part that counts. Returns nullptr, or why it failed. */
typedef const char *speed_round(const struct speed_work *work, uint64_t *ns);

static const char *speed_pin(const struct speed_work *work, uint64_t *ns) {
    pinmem_pool *pool;
    uint64_t start = pinm_clock_ns();
    pinmem_status status =
        pinmem_pool_create(&(pinmem_pool_options){.reserve_bytes = work->bytes, .flags = work->flags}, &pool);
    *ns = pinm_clock_ns() - start;
    return status || pinmem_pool_destroy(pool) ? pinmem_last_error() : nullptr;
}

static const char *speed_pairs(const struct speed_work *work, uint64_t *ns) {
    uint64_t start = pinm_clock_ns();
    for (int i = 0; i < SPEED_PAIRS; i++) {
        void *block;
        if (pinmem_malloc(&block, work->bytes) || pinmem_free_now(block)) return pinmem_last_error();
    }
    *ns = pinm_clock_ns() - start;
    return nullptr;
}

static const char *speed_copy(const struct speed_work *work, uint64_t *ns) {
    uint64_t start = pinm_clock_ns();
#ifdef PINMEM_BACKEND_HOST
    memcpy(work->to, work->from, work->bytes);
#else
    gpuError_t error = gpuMemcpy(work->to, work->from, work->bytes, (enum gpuMemcpyKind)work->flags);
    if (!error) error = gpuDeviceSynchronize(); /* a copy from pageable memory returns once it is staged */
    if (error) return gpuGetErrorString(error);
#endif
    *ns = pinm_clock_ns() - start;
    return nullptr;
}

static void speed_fail(struct info_speed *speed, const char *why) {
    if (why && !speed->failure[0]) (void)snprintf(speed->failure, sizeof speed->failure, "%s", why);
}

/* Keeps the best of at least two rounds, as the first may pay for a cold start. */
static void speed_step(struct info_speed *speed, int steps, const char *key, const char *label, speed_round *round,
                       struct speed_work work) {
    if (speed->failure[0]) return;
    bool terminal = isatty(STDERR_FILENO);
    (void)fprintf(stderr, "%s[%d/%d] %s%s", terminal ? "\r\033[K" : "", speed->count + 1, steps, label,
                  terminal ? "" : "\n");
    uint64_t best = UINT64_MAX, end = pinm_clock_ns() + SPEED_STEP_NS;
    for (int rounds = 0; rounds < 2 || pinm_clock_ns() < end; rounds++) {
        uint64_t ns = 0;
        speed_fail(speed, round(&work, &ns));
        if (speed->failure[0]) return;
        if (ns < best) best = ns + !ns;
    }
    struct info_rate *rate = &speed->rates[speed->count++];
    bool pairs = round == speed_pairs;
    rate->unit = pairs ? "ns" : "GB/s";
    rate->figure = pairs ? (double)best / SPEED_PAIRS : (double)work.bytes / (double)best;
    (void)snprintf(rate->key, sizeof rate->key, "%s_%s", key, pairs ? "ns" : "gb_per_s");
    (void)snprintf(rate->label, sizeof rate->label, "%s", label);
}

#ifdef PINMEM_BACKEND_HOST

static int speed_steps(int device_count) {
    (void)device_count;
    return 5;
}

static void speed_copies(struct info_speed *speed, int device_count, void *pinned, void *pageable) {
    int steps = speed_steps(device_count);
    speed_step(speed, steps, "memcpy_to_pinned", "memcpy to pinned", speed_copy,
               (struct speed_work){speed->bytes, 0, pinned, pageable});
    speed_step(speed, steps, "memcpy_from_pinned", "memcpy from pinned", speed_copy,
               (struct speed_work){speed->bytes, 0, pageable, pinned});
}

#else

static int speed_steps(int device_count) {
    return 4 + 4 * device_count;
}

static void speed_copies(struct info_speed *speed, int device_count, void *pinned, void *pageable) {
    for (int device = 0; device < device_count && !speed->failure[0]; device++) {
        void *remote = nullptr;
        gpuError_t error = gpuSetDevice(device);
        if (!error) error = gpuMalloc(&remote, speed->bytes);
        if (error) speed_fail(speed, gpuGetErrorString(error));
        for (int i = 0; i < 4; i++) {
            bool upload = i < 2;
            void *local = i % 2 ? pageable : pinned;
            const char *kind = i % 2 ? "pageable" : "pinned", *way = upload ? "to" : "from";
            char key[32], label[48];
            (void)snprintf(key, sizeof key, "%s_%s_device_%d", kind, way, device);
            (void)snprintf(label, sizeof label, "%s, %s device %d", kind, way, device);
            speed_step(speed, speed_steps(device_count), key, label, speed_copy,
                       (struct speed_work){speed->bytes, upload ? gpuMemcpyHostToDevice : gpuMemcpyDeviceToHost,
                                           upload ? remote : local, upload ? local : remote});
        }
        if (remote) (void)gpuFree(remote);
    }
}

#endif

void info_speed_measure(struct info_speed *speed, uint64_t can_pin, int device_count) {
    size_t bytes = SPEED_MOST_BYTES;
    while (bytes > can_pin / 2 && bytes > 1) bytes /= 2;
    *speed = (struct info_speed){.bytes = bytes};
    int steps = speed_steps(device_count);
    speed_step(speed, steps, "pin", "pin", speed_pin, (struct speed_work){.bytes = bytes});
    speed_step(speed, steps, "pin_base_pages", "pin without huge pages", speed_pin,
               (struct speed_work){.bytes = bytes, .flags = PINMEM_NO_HUGE_PAGES});
#ifndef PINMEM_BACKEND_HOST
    speed_step(speed, steps, "pin_map_and_register", "pin by map and register", speed_pin,
               (struct speed_work){.bytes = bytes, .flags = PINMEM_MAP_AND_REGISTER});
#endif
    speed_step(speed, steps, "warm_pair", "warm malloc and free_now", speed_pairs, (struct speed_work){.bytes = 1024});

    void *pinned = nullptr, *pageable = malloc(bytes);
    if (!pageable) {
        speed_fail(speed, "out of ordinary memory for the copies");
    } else if (pinmem_malloc(&pinned, bytes) != PINMEM_OK) {
        speed_fail(speed, pinmem_last_error());
    } else {
        speed_copies(speed, device_count, memset(pinned, 1, bytes), memset(pageable, 1, bytes));
    }
    (void)pinmem_free(pinned);
    free(pageable);
    if (isatty(STDERR_FILENO)) (void)fputs("\r\033[K", stderr);
}
