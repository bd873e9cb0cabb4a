/* Describing a group. */
#ifndef PINM_GRP_PRINT_H
#define PINM_GRP_PRINT_H

#include <pinmem/grp.h>

/* One line. */
void pinm_grp_print_summary(const pinmem_grp *grp, FILE *out);

#endif
