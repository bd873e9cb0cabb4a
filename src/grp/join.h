/* Bringing the ranks of one machine together by name. */
#ifndef PINM_GRP_JOIN_H
#define PINM_GRP_JOIN_H

#include "src/grp/control.h"

/* Completes a node whose rank, size, patience and annex_bytes are set, once all its ranks are there. `listener` holds
 * the socket that occupies the name for as long as there is one, and changes only between pinm_grp_list_lock and
 * _unlock. */
pinmem_status pinm_join(struct pinm_grp_node *node, const char *name, unsigned timeout_ms, int *listener);

#endif
