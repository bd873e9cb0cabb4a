/* The files that PINMEM_REPORT and PINMEM_TRACE name. */
#ifndef PINM_OS_OUTFILE_H
#define PINM_OS_OUTFILE_H

#include <pinmem/status.h>

/* The variable's value, or NULL when it is unset or empty, or the program is setuid. */
const char *pinm_outfile_name(const char *variable);

/* The descriptor that the variable names as /dev/stdout or /dev/stderr, or -1. */
int pinm_outfile_stream(const char *variable);

/* Opens for appending the file that the variable names, or sets *fd to -1 when it names none. In the name %p is the
 * process id and %% is %. /dev/stdout and /dev/stderr are those streams as they stand. Any other file is emptied first,
 * unless another pinmem has it open: the ranks of a job may share one. ARGUMENT names the variable and the cause. */
pinmem_status pinm_outfile_open(const char *variable, int *fd);

/* Keeps out the others who have opened the file. A forked child counts as another only once it has opened it again. */
void pinm_outfile_lock(int fd);
void pinm_outfile_unlock(int fd);

#endif
