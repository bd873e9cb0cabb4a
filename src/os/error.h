/* Recording the message that pinmem_last_error returns. */
#ifndef PINM_OS_ERROR_H
#define PINM_OS_ERROR_H

#include <stdint.h>

#include <pinmem/status.h>

/* Sets this thread's message. An argument may be pinmem_last_error() itself, to add context to it. */
__attribute__((cold, format(printf, 1, 2))) void pinm_error_set(const char *format, ...);

/* Sets the message and yields the status: `return PINM_FAIL(PINMEM_ERR_RANGE, "...", ...)`. */
#define PINM_FAIL(status, ...) (pinm_error_set(__VA_ARGS__), (status))

/* Sets the message for a lookup that found nothing, which is too common to spend a formatting on. It allocates nothing
 * and is safe in a signal handler. `format` is a string literal with one %p, and is filled in when somebody asks. */
void pinm_error_set_later(const char *format, const void *address);

/* The failure for a malloc of the library's own. `what` is a string literal. */
#define PINM_FAIL_METADATA(what) \
    PINM_FAIL(PINMEM_ERR_NO_MEMORY, "out of ordinary memory for " what "; free some, or raise the process's limit")

/* A size as people write it, such as "1.5 GiB". */
struct pinm_size_text {
    char text[24];
};
struct pinm_size_text pinm_size_format(uint64_t bytes);

/* For a %s argument. The text lasts to the end of the full expression. */
#define PINM_SIZE(bytes) (pinm_size_format(bytes).text)

#endif
