/* Opening a group over a wire: finding the nodes, joining this one, and making the windows. */
#include "src/grp/cluster.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "src/grp/board.h"
#include "src/os/error.h"
#include "src/os/thread_exit.h"

enum { CLUSTER_CALLS_PER_PROGRESS = 64 };

static void cluster_progress(void *link) {
    struct pinm_wire *wire = link;
    wire->calls->progress(wire);
}

pinmem_status pinm_cluster_check(const pinmem_grp *grp) {
    static PINM_THREAD_LOCAL unsigned calls;
    const char *refusal = grp->wire.calls->refusal(&grp->wire);
    if (refusal) return PINM_FAIL(PINMEM_ERR_UNSUPPORTED, "%s", refusal);
    if (++calls % CLUSTER_CALLS_PER_PROGRESS == 0) cluster_progress(grp->patience.link);
    return PINMEM_OK;
}

pinmem_status pinm_cluster_vote(pinmem_grp *grp, struct pinm_vote *vote) {
    if (grp->cluster->timed && pinm_collective_may_time_out(vote->call)) vote->abandoned = &grp->cluster->abandoned;
    vote->timeout_ms = grp->patience.timeout_ms;
    return pinm_vote(&grp->wire, vote);
}

/* A leader's own place is 0, so meanwhile its entry can hold its node's running total. */
uint64_t pinm_cluster_place(const pinmem_grp *grp, struct pinm_grp_memory *memory) {
    const struct pinm_cluster_rank *ranks = grp->cluster->ranks;
    for (int rank = 0; rank < grp->n; rank++) {
        memory->places[rank] = ranks[rank].leader == rank ? 0 : memory->places[ranks[rank].leader];
        memory->places[ranks[rank].leader] += memory->offsets[rank + 1] - memory->offsets[rank];
    }
    uint64_t bytes = memory->places[ranks[grp->me].leader];
    for (int rank = 0; rank < grp->n; rank++) memory->places[ranks[rank].leader] = 0;
    return bytes;
}

/* Freeing a window is collective, so one that some rank lacks is left to MPI. */
static pinmem_status cluster_expose(struct pinm_wire *wire, enum pinm_collective call, void *base, uint64_t bytes,
                                    void **window) {
    void *made = wire->calls->expose(wire, base, bytes);
    struct pinm_vote vote = {.call = call, .flag = !made};
    pinmem_status status = pinm_vote(wire, &vote);
    *window = vote.flag ? NULL : made;
    return status;
}

pinmem_status pinm_cluster_expose(pinmem_grp *grp, struct pinm_grp_memory *memory) {
    if (!memory->total) return PINMEM_OK;
    uint64_t place = memory->places[grp->me], before = place % PINM_CLUSTER_WINDOW_ALIGNMENT;
    uint64_t bytes = memory->offsets[grp->me + 1] - memory->offsets[grp->me];
    return cluster_expose(&grp->wire, PINM_CALL_RESIZE_STEP, bytes ? memory->base + place - before : grp->node.annex,
                          bytes ? before + bytes : 0, &memory->window);
}

void pinm_cluster_destroy(pinmem_grp *grp) {
    struct pinm_cluster *cluster = grp->cluster;
    if (grp->memory.window) grp->wire.calls->hide(&grp->wire, grp->memory.window);
    if (cluster->boards) grp->wire.calls->hide(&grp->wire, cluster->boards);
    pinm_combine_destroy(&cluster->combiner);
    pinm_staging_destroy(&cluster->staging);
    pthread_mutex_destroy(&cluster->mutex);
    free(cluster->ranks);
    free(cluster);
    grp->cluster = NULL;
}

static pinmem_status cluster_agree(struct pinm_wire *wire, pinmem_status status) {
    return pinm_vote(wire, &(struct pinm_vote){.call = PINM_CALL_OPEN, .status = status});
}

/* `homes` has each rank's leader in its low half, and is used up. */
static pinmem_status cluster_create(pinmem_grp *grp, uint64_t *homes, bool timed) {
    struct pinm_cluster *cluster = grp->cluster = malloc(sizeof *cluster);
    if (!cluster) return PINM_FAIL_METADATA("a group");
    *cluster = (struct pinm_cluster){
        .ranks = calloc((size_t)grp->n, sizeof *cluster->ranks), .timed = timed, .mutex = PTHREAD_MUTEX_INITIALIZER};
    if (!cluster->ranks) return PINM_FAIL_METADATA("a group");
    for (int rank = 0; rank < grp->n; rank++) {
        int leader = (int)(uint32_t)homes[rank];
        homes[rank] = 0;
        cluster->ranks[rank] = (struct pinm_cluster_rank){leader, (int)homes[leader]++};
    }
    return pinm_staging_init(&cluster->staging, grp);
}

static pinmem_status cluster_open(pinmem_grp *grp) {
    struct pinm_wire *wire = &grp->wire;
    grp->patience.progress = cluster_progress;
    grp->patience.link = wire;

    /* The ranks of a node meet at a key with their leader's random number in it. */
    uint32_t random = (uint32_t)getpid();
    (void)!getrandom(&random, sizeof random, GRND_NONBLOCK);
    int leader = wire->calls->find_leader(wire, grp->options.ranks_per_node), local_rank = 0, local_size = 0;
    uint64_t *homes = grp->memory.places;
    struct pinm_vote vote = {.call = PINM_CALL_OPEN,
                             .flag = grp->patience.timeout_ms,
                             .value = (uint64_t)random << 32 | (uint32_t)leader,
                             .values = homes};
    pinmem_status status = pinm_vote(wire, &vote);
    if (status) return status;
    for (int rank = 0; rank < grp->n; rank++) {
        if ((uint32_t)homes[rank] != (uint32_t)leader) continue;
        local_size++;
        if (rank < grp->me) local_rank++;
    }
    char key[32];
    (void)snprintf(key, sizeof key, "mpi/%" PRIx64, homes[leader]);

    if (local_size > PINM_GRP_MAX_RANKS) {
        status = PINM_FAIL(PINMEM_ERR_ARGUMENT, "a node takes up to %d ranks, and this has %d; set ranks_per_node",
                           PINM_GRP_MAX_RANKS, local_size);
    } else if (local_size < grp->n) {
        status = cluster_create(grp, homes, vote.flag);
    }
    memset(homes, 0, (size_t)grp->n * sizeof *homes);
    if ((status = cluster_agree(wire, status))) return status;
    size_t annex_bytes = grp->cluster ? (size_t)local_size * pinm_board_bytes() : 0;
    status = cluster_agree(wire, pinm_grp_join(grp, key, local_rank, local_size, annex_bytes));
    if (status || !grp->cluster) return status;
    return cluster_expose(wire, PINM_CALL_OPEN, grp->node.annex + (size_t)local_rank * pinm_board_bytes(),
                          pinm_board_bytes(), &grp->cluster->boards);
}

pinmem_status pinmem_private_grp_open_wire(int version, const struct pinm_wire *wire, pinmem_status status,
                                           const char *why, const pinmem_grp_options *options, size_t options_size,
                                           pinmem_grp **grp) {
    if (grp) *grp = NULL;
    if (version != PINM_WIRE_VERSION) {
        return PINM_FAIL(PINMEM_ERR_UNSUPPORTED,
                         "libpinmem_mpi and libpinmem are of different releases; install both from one");
    }
    if (!wire) return PINM_FAIL(status, "%s", why);
    struct pinm_wire first = *wire;
    pinmem_grp *made = NULL;
    status = grp ? PINMEM_OK : PINM_FAIL(PINMEM_ERR_ARGUMENT, "grp is NULL; pass the address of a pointer");
    if (!status) status = pinm_grp_new(wire->name, options, options_size, wire->rank, wire->size, &made);
    status = cluster_agree(&first, status);
    if (status || !made) {
        first.calls->close(&first);
    } else {
        made->wire = first;
        made->wire.name = made->name;
        status = cluster_open(made);
    }
    return pinm_grp_finish_open(made, status, grp);
}
