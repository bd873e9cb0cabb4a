#include "src/os/error.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/os/thread_exit.h"
#include "src/os/unload.h"

/* A thread that ends leaves its buffer to the next. They are listed for the sake of threads that outlive a dlclose. */
struct error_buffer {
    struct error_buffer *next;
    atomic_bool taken;
    char text[512];
};

static _Atomic(struct error_buffer *) error_buffers;
static PINM_THREAD_LOCAL struct pinm_thread_exit error_exit_hook;
static PINM_THREAD_LOCAL struct error_buffer *error_buffer;
static PINM_THREAD_LOCAL bool error_lost;
static PINM_THREAD_LOCAL const char *error_later_format;
static PINM_THREAD_LOCAL const void *error_later_address;

static void error_buffer_release(struct pinm_thread_exit *hook) {
    hook->run = NULL;
    /* Release: pairs with the exchange in error_buffer_take. */
    if (error_buffer) atomic_store_explicit(&error_buffer->taken, false, memory_order_release);
    error_buffer = NULL;
}

static struct error_buffer *error_buffer_take(void) {
    if (!error_exit_hook.run && !(pinm_unload_watch() && pinm_thread_exit_add(&error_exit_hook))) return NULL;
    error_exit_hook.run = error_buffer_release;
    /* Acquire: pairs with the release below. */
    struct error_buffer *buffer = atomic_load_explicit(&error_buffers, memory_order_acquire);
    while (buffer && atomic_exchange_explicit(&buffer->taken, true, memory_order_acquire)) buffer = buffer->next;
    if (buffer || !(buffer = malloc(sizeof *buffer))) return buffer;
    atomic_init(&buffer->taken, true);
    buffer->next = NULL;
    while (!atomic_compare_exchange_weak_explicit(&error_buffers, &buffer->next, buffer, memory_order_release,
                                                  memory_order_relaxed)) {
    }
    return buffer;
}

__attribute__((destructor(101))) static void error_buffers_free(void) {
    if (!pinm_unloading()) return;
    error_buffer = NULL;
    /* Acquire: pairs with the release in error_buffer_take. */
    struct error_buffer *buffer = atomic_exchange_explicit(&error_buffers, NULL, memory_order_acquire);
    for (struct error_buffer *next; buffer; buffer = next) {
        next = buffer->next;
        free(buffer);
    }
}

void pinm_error_set(const char *format, ...) {
    char text[sizeof error_buffer->text];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    error_later_format = NULL;
    if (!error_buffer) error_buffer = error_buffer_take();
    error_lost = !error_buffer;
    if (error_buffer) memcpy(error_buffer->text, text, strlen(text) + 1);
}

void pinm_error_set_later(const char *format, const void *address) {
    error_later_format = format;
    error_later_address = address;
}

const char *pinmem_last_error(void) {
    const char *later = error_later_format;
    if (later) pinm_error_set(later, error_later_address);
    if (error_lost) return "out of ordinary memory, even for this message; free some, or raise the process's limit";
    return error_buffer ? error_buffer->text : "";
}

struct pinm_size_text pinm_size_format(uint64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    unsigned unit = 0;
    while (unit < 6 && bytes >> (10 * (unit + 1))) unit++;
    struct pinm_size_text size;
    (void)snprintf(size.text, sizeof size.text, "%.4g %s", (double)bytes / (double)(UINT64_C(1) << (10 * unit)),
                   units[unit]);
    return size;
}
