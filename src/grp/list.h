/* The process's groups, for a fork and for pinmem_report. */
#ifndef PINM_GRP_LIST_H
#define PINM_GRP_LIST_H

#include <pinmem/grp.h>

pinmem_status pinm_grp_list_add(pinmem_grp *grp);
void pinm_grp_list_remove(pinmem_grp *grp);

/* Keeps out a fork and a report. Take no other lock meanwhile. */
void pinm_grp_list_lock(void);
void pinm_grp_list_unlock(void);

#endif
