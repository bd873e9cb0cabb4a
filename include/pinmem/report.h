/* A report for people on what is pinned, and what has not been freed. */
#ifndef PINMEM_REPORT_H
#define PINMEM_REPORT_H

#include <stdio.h>

#include "status.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Writes the pools with their peaks, waste and time spent pinning, the groups and pins, and every live block and
 * region. PINMEM_REPORT names a file that gets the same at exit, and while it is set blocks and regions carry their
 * call site. */
PINMEM_API pinmem_status pinmem_report(FILE *out);

#ifdef __cplusplus
}
#endif
#endif
