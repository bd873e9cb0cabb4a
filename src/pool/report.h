/* pinmem_report, and the report that PINMEM_REPORT asks for at exit. */
#ifndef PINM_POOL_REPORT_H
#define PINM_POOL_REPORT_H

#include <pinmem/report.h>

/* Has a layer above the pool add to every report. Adding a section again does nothing. It is called with no lock held.
 */
void pinm_report_add_section(void (*section)(FILE *out));

#endif
