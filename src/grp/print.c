#include "src/grp/print.h"

#include "src/grp/board.h"
#include "src/grp/table.h"
#include "src/os/error.h"
#include "src/os/text.h"

void pinm_grp_print_summary(const pinmem_grp *grp, FILE *out) {
    (void)fprintf(out, "group %s: rank %d of %d, %s in all, %s on this node of %d, %s\n", PINM_QUOTE(grp->name),
                  grp->me, grp->n, PINM_SIZE(grp->memory.total), PINM_SIZE(grp->memory.bytes), grp->node.size,
                  grp->pins ? "pinned" : "not pinned");
}

pinmem_status pinmem_grp_print(const pinmem_grp *grp, FILE *out) {
    pinmem_status status = pinm_grp_check(grp);
    if (status) return status;
    if (!out) return PINM_FAIL(PINMEM_ERR_ARGUMENT, "out is NULL; pass a stream such as stdout");
    pinm_grp_print_summary(grp, out);
    for (int rank = 0; rank < grp->n; rank++) {
        struct pinm_range bytes = pinm_grp_bytes_of(grp, rank);
        (void)fprintf(out, "  rank %d has " PINM_RANGE_FORMAT "\n", rank, PINM_RANGE_VALUES(bytes));
    }
    status = grp->cluster ? pinm_board_print((pinmem_grp *)grp, out) : pinm_table_print(&grp->node, out);
    if (!status && ferror(out)) return PINM_FAIL(PINMEM_ERR_BACKEND, "cannot write to the stream; open it for writing");
    return status;
}
