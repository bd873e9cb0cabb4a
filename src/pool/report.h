/* pinmem_report, and the report that PINMEM_REPORT asks for at exit. */
#ifndef PINM_POOL_REPORT_H
#define PINM_POOL_REPORT_H

#include <pinmem/report.h>

/* Opens the file that PINMEM_REPORT names, so that a bad name fails now and not at exit. Needs pinm_pools.lock. */
pinmem_status pinm_report_start(void);

/* Has a layer above the pool add to every report. Adding a section again does nothing. It is called with no lock held.
 */
void pinm_report_add_section(void (*section)(FILE *out));

#endif
