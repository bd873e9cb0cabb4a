#include "src/os/report_file.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "src/os/cancel.h"
#include "src/os/outfile.h"

static pthread_mutex_t report_file_lock = PTHREAD_MUTEX_INITIALIZER;
static struct pinm_outfile report_file = {.fd = -1};
static bool report_file_finished;

/* The child trusts nothing that the lock guards without checking it, so fork need not take it. */
static void report_file_after_fork(void) {
    pthread_mutex_init(&report_file_lock, NULL);
}

__attribute__((constructor(101))) static void report_file_watch_forks(void) {
    pthread_atfork(NULL, NULL, report_file_after_fork);
}

/* A forked child opens the file again, for its own %p and its own lock. */
static pinmem_status report_file_open_locked(void) {
    if (report_file_finished || (report_file.opener == getpid() && pinm_outfile_is_open(&report_file)))
        return PINMEM_OK;
    return pinm_outfile_open(PINM_REPORT_VARIABLE, &report_file);
}

pinmem_status pinm_report_file_open(void) {
    int cancel_state = pinm_cancel_disable();
    pthread_mutex_lock(&report_file_lock);
    pinmem_status status = report_file_open_locked();
    pthread_mutex_unlock(&report_file_lock);
    pinm_cancel_restore(cancel_state);
    return status;
}

static void report_file_append(int fd, const char *text, size_t size) {
    pinm_outfile_lock(fd);
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, text + done, size - done);
        if (written > 0) {
            done += (size_t)written;
        } else if (written == 0 || errno != EINTR) {
            break;
        }
    }
    pinm_outfile_unlock(fd); /* closing would not, while a forked child has the descriptor */
}

void pinm_report_file_finish(const char *text, size_t size) {
    int cancel_state = pinm_cancel_disable();
    pthread_mutex_lock(&report_file_lock);
    if (size && report_file_open_locked() == PINMEM_OK && pinm_outfile_is_open(&report_file)) {
        report_file_append(report_file.fd, text, size);
    }
    pinm_outfile_close(&report_file);
    report_file_finished = true;
    pthread_mutex_unlock(&report_file_lock);
    pinm_cancel_restore(cancel_state);
}
