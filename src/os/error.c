#include "src/os/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/os/thread_exit.h"

struct error_buffer {
    struct pinm_thread_exit hook;
    char text[512];
};

static PINM_THREAD_LOCAL struct error_buffer *error_buffer;
static PINM_THREAD_LOCAL bool error_lost;
static PINM_THREAD_LOCAL const char *error_later_format;
static PINM_THREAD_LOCAL const void *error_later_address;

static void error_buffer_release(struct pinm_thread_exit *hook) {
    error_buffer = NULL;
    free(hook);
}

static struct error_buffer *error_buffer_create(void) {
    struct error_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer) return NULL;
    buffer->hook.run = error_buffer_release;
    if (pinm_thread_exit_add(&buffer->hook)) return buffer;
    free(buffer);
    return NULL;
}

void pinm_error_set(const char *format, ...) {
    char text[sizeof error_buffer->text];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    error_later_format = NULL;
    if (!error_buffer) error_buffer = error_buffer_create();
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
