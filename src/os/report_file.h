/* The file that PINMEM_REPORT names, which the pool and the registry each open at their first use. That empties an
 * earlier run's report, and keeps the ranks that end first from losing theirs. Any other lock may be held. */
#ifndef PINM_OS_REPORT_FILE_H
#define PINM_OS_REPORT_FILE_H

#include <stddef.h>

#include <pinmem/status.h>

#define PINM_REPORT_VARIABLE "PINMEM_REPORT"

/* Does nothing if this process has it open, or has finished it. Fails as pinm_outfile_open does. */
pinmem_status pinm_report_file_open(void);

/* Appends the text, if there is any, and closes the file for good. */
void pinm_report_file_finish(const char *text, size_t size);

#endif
