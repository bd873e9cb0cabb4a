/* The registry's part of pinmem_report. */
#ifndef PINM_REGISTRY_REPORT_H
#define PINM_REGISTRY_REPORT_H

#include <stdio.h>

/* Prints each domain with its heaps and every region that is still registered, with call sites if PINMEM_REPORT is
 * set. Prints nothing if the registry is empty. It holds no lock while it prints, and the caller must hold none. */
void pinm_registry_report(FILE *out);

#endif
