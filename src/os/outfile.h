/* The files that PINMEM_REPORT and PINMEM_TRACE name. */
#ifndef PINM_OS_OUTFILE_H
#define PINM_OS_OUTFILE_H

#include <stdbool.h>
#include <sys/types.h>

#include <pinmem/status.h>

/* It starts as {.fd = -1}. The program may close the descriptor and reuse its number, so ask pinm_outfile_is_open
 * before each use. The caller keeps other threads out, and disables cancellation. */
struct pinm_outfile {
    int fd;
    pid_t opener; /* 0 until it is first opened */
    dev_t device;
    ino_t inode;
};

/* The variable's value, or NULL when it is unset or empty, or the program is setuid. */
const char *pinm_outfile_name(const char *variable);

/* The descriptor that the variable names as /dev/stdout or /dev/stderr, or -1. */
int pinm_outfile_stream(const char *variable);

/* Opens for appending the file that the variable names, in place of any that was open. In the name %p is the process id
 * and %% is %. /dev/stdout and /dev/stderr are those streams as they stand. Any other file is emptied first, unless it
 * is the same as before or another pinmem has it open: the ranks of a job may share one. Changes nothing when the
 * variable names none, or on ARGUMENT, whose message has the variable and the cause. */
pinmem_status pinm_outfile_open(const char *variable, struct pinm_outfile *file);

/* Whether the descriptor still leads to the file that was opened. */
bool pinm_outfile_is_open(const struct pinm_outfile *file);

/* Closes the descriptor, if it does. */
void pinm_outfile_close(struct pinm_outfile *file);

/* Keeps out the others who have opened the file. A forked child counts as another only once it has opened it again. */
void pinm_outfile_lock(int fd);
void pinm_outfile_unlock(int fd);

#endif
