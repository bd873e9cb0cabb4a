/* The monotonic clock. */
#ifndef PINM_OS_CLOCK_H
#define PINM_OS_CLOCK_H

#include <stdint.h>
#include <time.h>

#define PINM_NS_PER_MS UINT64_C(1000000)
#define PINM_NS_PER_S UINT64_C(1000000000)

static inline uint64_t pinm_clock_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * PINM_NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t pinm_clock_ns(void) {
    return pinm_clock_read(CLOCK_MONOTONIC);
}

/* Several times cheaper, and up to a scheduler tick behind. */
static inline uint64_t pinm_clock_coarse_ns(void) {
    return pinm_clock_read(CLOCK_MONOTONIC_COARSE);
}

/* The cheapest clock, for heuristics alone: it follows the wall clock, which may be set back. */
static inline uint32_t pinm_clock_seconds(void) {
    return (uint32_t)time(NULL);
}

static inline struct timespec pinm_clock_timespec(uint64_t ns) {
    return (struct timespec){.tv_sec = (time_t)(ns / PINM_NS_PER_S), .tv_nsec = (long)(ns % PINM_NS_PER_S)};
}

#endif
