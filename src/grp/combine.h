/* Sums into other nodes' bytes that have not been sent yet. They gather in one bounded log, where a sum into the same
 * range as an earlier one is added to it. Sending merges those that overlap, and takes one lock for each owner. */
#ifndef PINM_GRP_COMBINE_H
#define PINM_GRP_COMBINE_H

#include "src/grp/group.h"

enum { PINM_COMBINE_LARGEST = 256 << 10 };

/* Under the cluster's mutex. */
struct pinm_combiner {
    struct pinm_combine_log *log; /* made for the first sum */
    struct pinm_combine_owner {
        struct pinm_range bounds; /* around its entries */
        bool contended;           /* the last try at sending them met another claim */
    } *owners;
    size_t entries, doubles;
    struct pinm_range lost; /* a sum that has run into damage and that no sync has reported */
};

/* Logs a sum into one owner's bytes, first sending the others if there is no room. Returns whether it did. The caller
 * has the mutex. */
bool pinm_combine_add(pinmem_grp *grp, int owner, struct pinm_range range, const double *terms);

/* Drops the log, sums and all. The combiner can be used again. */
void pinm_combine_destroy(struct pinm_combiner *combiner);

/* Returns once no logged sum overlaps the range, which is not empty. It takes the mutex. */
pinmem_status pinm_combine_settle(pinmem_grp *grp, struct pinm_range range);

#endif
