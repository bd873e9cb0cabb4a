/* The Chrome trace that PINMEM_TRACE names.
 *
 * Events gather in one fixed buffer, and each write leaves the file as complete JSON, so a crash loses only the latest
 * events. Processes that name the same file share it. Every call is thread-safe and may be made under any other lock.
 * Categories and names are any text, cut at about 2 KiB. An event does nothing while tracing is off. */
#ifndef PINM_OS_TRACE_H
#define PINM_OS_TRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <pinmem/status.h>

/* Reads PINMEM_TRACE and opens the file. Once it has succeeded, with or without a file, it costs one load. A failure
 * is ARGUMENT, with a message that names the variable, and the next call tries again. */
pinmem_status pinm_trace_start(void);

extern bool pinm_trace_enabled;

/* False until pinm_trace_start has opened a file. */
static inline bool pinm_trace_on(void) {
    return __builtin_expect(__atomic_load_n(&pinm_trace_enabled, __ATOMIC_RELAXED), false);
}

/* A figure on an event. An event keeps its first 8. */
struct pinm_trace_value {
    const char *key;
    uint64_t value;
};

/* Each value is a series of its own over time. */
void pinm_trace_counters(const char *name, const struct pinm_trace_value *values, size_t count);

/* Work on this thread that began at start_ns, by pinm_clock_ns, and ends now. */
void pinm_trace_slice(const char *category, const char *name, uint64_t start_ns, const struct pinm_trace_value *values,
                      size_t count);

void pinm_trace_instant(const char *category, const char *name);

/* A range that need not nest, and may end on another thread. Both ends give the same category, name and id. */
void pinm_trace_range_begin(const char *category, const char *name, uint64_t id);
void pinm_trace_range_end(const char *category, const char *name, uint64_t id);

#endif
