#include "src/grp/list.h"

#include "src/grp/print.h"
#include "src/grp/seat.h"
#include "src/os/error.h"
#include "src/pool/report.h"

static pthread_mutex_t grp_list_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t grp_list_once = PTHREAD_ONCE_INIT;
static pinmem_grp *grp_list_first;
static int grp_list_error;

void pinm_grp_list_lock(void) {
    pthread_mutex_lock(&grp_list_mutex);
}

void pinm_grp_list_unlock(void) {
    pthread_mutex_unlock(&grp_list_mutex);
}

/* The child must not keep a group's name or its files. It has no control block, which is mapped MADV_DONTFORK. */
static void grp_list_forked(void) {
    for (pinmem_grp *grp = grp_list_first; grp; grp = grp->next) {
        grp->forked = true;
        grp->open = false;
        grp->node.control = NULL;
        pinm_control_close(&grp->node);
        if (grp->listener >= 0) close(grp->listener);
        grp->listener = -1;
    }
    pinm_seat_forget();
    pinm_grp_list_unlock();
}

static void grp_list_report(FILE *out) {
    pinm_grp_list_lock();
    for (const pinmem_grp *grp = grp_list_first; grp; grp = grp->next) {
        if (grp->open) pinm_grp_print_summary(grp, out);
    }
    pinm_grp_list_unlock();
}

static void grp_list_start(void) {
    grp_list_error = pthread_atfork(pinm_grp_list_lock, pinm_grp_list_unlock, grp_list_forked);
    pinm_report_add_section(grp_list_report);
}

pinmem_status pinm_grp_list_add(pinmem_grp *grp) {
    pthread_once(&grp_list_once, grp_list_start);
    if (grp_list_error) return PINM_FAIL_METADATA("a fork handler");
    pinm_grp_list_lock();
    grp->next = grp_list_first;
    grp_list_first = grp;
    pinm_grp_list_unlock();
    return PINMEM_OK;
}

void pinm_grp_list_remove(pinmem_grp *grp) {
    pinm_grp_list_lock();
    pinmem_grp **link = &grp_list_first;
    while (*link && *link != grp) link = &(*link)->next;
    if (*link) *link = grp->next;
    pinm_control_close(&grp->node);
    pinm_grp_list_unlock();
}
