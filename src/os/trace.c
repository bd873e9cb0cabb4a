#include "src/os/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/os/cancel.h"
#include "src/os/clock.h"
#include "src/os/error.h"
#include "src/os/outfile.h"
#include "src/os/text.h"
#include "src/os/unload.h"

#define TRACE_VARIABLE "PINMEM_TRACE"

/* The head holds an event, so that every later one can start with a comma. */
#define TRACE_HEAD "{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"name\":\"pinmem\",\"args\":{}}"
#define TRACE_TAIL "\n]}\n"

enum {
    TRACE_NAME_BYTES = 2048,
    TRACE_KEY_BYTES = 128,
    TRACE_MOST_VALUES = 8,
    TRACE_EVENT_BYTES = 2 * TRACE_NAME_BYTES + TRACE_MOST_VALUES * (TRACE_KEY_BYTES + 32) + 512,
    TRACE_FLUSH_BYTES = 64 * 1024,
    TRACE_TAIL_BYTES = sizeof TRACE_TAIL - 1,
};

bool pinm_trace_enabled;
static atomic_bool trace_started;
static pthread_mutex_t trace_lock = PTHREAD_MUTEX_INITIALIZER;

static struct pinm_outfile trace_out = {.fd = -1};

static struct {
    bool abandoned; /* trace_out is not to be opened again */
    bool exiting;   /* nothing will flush later */
    uint64_t flushed_ns;
    size_t used;
    char buffer[TRACE_FLUSH_BYTES + TRACE_EVENT_BYTES];
} trace_file;

static bool trace_write_at(int fd, const char *text, size_t size, off_t offset) {
    return pwrite(fd, text, size, offset) == (ssize_t)size;
}

static pinmem_status trace_open(void) {
    trace_out.fd = -1;
    pinmem_status status = pinm_outfile_open(TRACE_VARIABLE, &trace_out);
    int fd = trace_out.fd;
    if (fd < 0) return status;
    struct stat file;
    const char *cause = NULL;
    pinm_outfile_lock(fd);
    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode) || pinm_outfile_stream(TRACE_VARIABLE) >= 0) {
        cause = "it is a stream or a device";
    } else if (fcntl(fd, F_SETFL, 0) != 0 || /* O_APPEND would defeat pwrite */
               (file.st_size == 0 && !trace_write_at(fd, TRACE_HEAD TRACE_TAIL, strlen(TRACE_HEAD TRACE_TAIL), 0))) {
        cause = strerror(errno);
    }
    pinm_outfile_unlock(fd);
    if (!cause) return PINMEM_OK;
    pinm_outfile_close(&trace_out);
    return PINM_FAIL(PINMEM_ERR_ARGUMENT, "cannot write " TRACE_VARIABLE "=%s: %s; name a regular file, or unset it",
                     PINM_QUOTE(pinm_outfile_name(TRACE_VARIABLE)), cause);
}

/* Writes the buffer over the file's tail, and a new tail after it. */
static void trace_append(int fd) {
    char tail[TRACE_TAIL_BYTES];
    struct stat file;
    pinm_outfile_lock(fd);
    off_t end = fstat(fd, &file) == 0 ? file.st_size - TRACE_TAIL_BYTES : -1;
    /* Another ending means that something else has written the file. */
    if (pread(fd, tail, sizeof tail, end) == sizeof tail && memcmp(tail, TRACE_TAIL, sizeof tail) == 0) {
        memcpy(trace_file.buffer + trace_file.used, TRACE_TAIL, sizeof tail);
        if (!trace_write_at(fd, trace_file.buffer, trace_file.used + sizeof tail, end)) {
            trace_write_at(fd, TRACE_TAIL, sizeof tail, end); /* the disk is full: go back to the last whole event */
            (void)!ftruncate(fd, end + TRACE_TAIL_BYTES);
        }
    }
    pinm_outfile_unlock(fd);
}

static void trace_flush(void) {
    if (trace_file.used == 0) return;
    int saved_errno = errno;
    if (!trace_file.abandoned && !pinm_outfile_is_open(&trace_out)) trace_file.abandoned = trace_open() != PINMEM_OK;
    if (trace_out.fd >= 0) trace_append(trace_out.fd);
    trace_file.used = 0;
    errno = saved_errno;
}

/* The child keeps nothing that the lock guards, so fork need not take it. */
static void trace_after_fork(void) {
    pthread_mutex_init(&trace_lock, NULL);
    trace_file.used = 0;
    int cancel_state = pinm_cancel_disable();
    pinm_outfile_close(&trace_out); /* or a parent that died while writing would leave the file locked */
    pinm_cancel_restore(cancel_state);
}

__attribute__((constructor(101))) static void trace_watch_forks(void) {
    pthread_atfork(NULL, NULL, trace_after_fork);
}

/* At exit the file stays open, for the destructors and threads that are still to run. */
__attribute__((destructor(101))) static void trace_finish(void) {
    int cancel_state = pinm_cancel_disable();
    pthread_mutex_lock(&trace_lock);
    trace_file.exiting = true;
    trace_flush();
    if (pinm_unloading()) {
        pinm_outfile_close(&trace_out);
        trace_file.abandoned = true;
    }
    pthread_mutex_unlock(&trace_lock);
    pinm_cancel_restore(cancel_state);
}

pinmem_status pinm_trace_start(void) {
    /* Pairs with the release below, so that the caller goes on to see pinm_trace_enabled. */
    if (atomic_load_explicit(&trace_started, memory_order_acquire)) return PINMEM_OK;
    pinmem_status status = PINMEM_OK;
    int cancel_state = pinm_cancel_disable();
    pthread_mutex_lock(&trace_lock);
    if (!atomic_load_explicit(&trace_started, memory_order_relaxed)) {
        (void)pinm_unload_watch();
        status = trace_open();
        trace_file.flushed_ns = pinm_clock_ns();
        __atomic_store_n(&pinm_trace_enabled, trace_out.fd >= 0, __ATOMIC_RELAXED);
        atomic_store_explicit(&trace_started, status == PINMEM_OK, memory_order_release);
    }
    pthread_mutex_unlock(&trace_lock);
    pinm_cancel_restore(cancel_state);
    return status;
}

__attribute__((format(printf, 1, 2))) static void trace_print(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t used = trace_file.used;
    trace_file.used += (size_t)vsnprintf(trace_file.buffer + used, sizeof trace_file.buffer - used, format, arguments);
    va_end(arguments);
}

static void trace_print_text(const char *before, const char *text, size_t most) {
    trace_print("%s", before);
    trace_file.used += pinm_text_quote(trace_file.buffer + trace_file.used, most, text);
}

/* In microseconds. Integers, because %f follows the locale. */
static void trace_print_time(const char *key, uint64_t ns) {
    trace_print(",\"%s\":%" PRIu64 ".%03" PRIu64, key, ns / 1000, ns % 1000);
}

/* `detail` is a slice's start, or a range's id. */
static void trace_event(char phase, const char *category, const char *name, uint64_t detail,
                        const struct pinm_trace_value *values, size_t count) {
    if (!pinm_trace_on()) return;
    uint64_t now = pinm_clock_ns();
    long thread = syscall(SYS_gettid);
    int process = getpid();
    int cancel_state = pinm_cancel_disable();
    pthread_mutex_lock(&trace_lock);

    trace_print(",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%ld", phase, process, thread);
    trace_print_time("ts", phase == 'X' ? detail : now);
    if (phase == 'X') trace_print_time("dur", now - detail);
    if (phase == 'i') trace_print(",\"s\":\"t\"");
    if (phase == 'b' || phase == 'e') trace_print(",\"id2\":{\"local\":\"0x%" PRIx64 "\"}", detail);
    trace_print_text(",\"cat\":", category, TRACE_NAME_BYTES);
    trace_print_text(",\"name\":", name, TRACE_NAME_BYTES);
    trace_print(",\"args\":{");
    for (size_t i = 0; i < count && i < TRACE_MOST_VALUES; i++) {
        trace_print_text(i ? "," : "", values[i].key, TRACE_KEY_BYTES);
        trace_print(":%" PRIu64, values[i].value);
    }
    trace_print("}}");

    if (trace_file.used >= TRACE_FLUSH_BYTES || trace_file.exiting || now >= trace_file.flushed_ns + PINM_NS_PER_S) {
        trace_flush();
        trace_file.flushed_ns = now;
    }
    pthread_mutex_unlock(&trace_lock);
    pinm_cancel_restore(cancel_state);
}

void pinm_trace_counters(const char *name, const struct pinm_trace_value *values, size_t count) {
    trace_event('C', "pinmem", name, 0, values, count);
}

void pinm_trace_slice(const char *category, const char *name, uint64_t start_ns, const struct pinm_trace_value *values,
                      size_t count) {
    trace_event('X', category, name, start_ns, values, count);
}

void pinm_trace_instant(const char *category, const char *name) {
    trace_event('i', category, name, 0, NULL, 0);
}

void pinm_trace_range_begin(const char *category, const char *name, uint64_t id) {
    trace_event('b', category, name, id, NULL, 0);
}

void pinm_trace_range_end(const char *category, const char *name, uint64_t id) {
    trace_event('e', category, name, id, NULL, 0);
}
