/* The wire of wire.h on MPI-3: nonblocking collectives, and passive-target RMA in one epoch that lasts a window's life.
 */
#include <pinmem/grp_mpi.h>

#include <sched.h>
#include <string.h>

#include "src/grp/wire.h"

enum {
    WIRE_PIECE_BYTES = 1 << 30,    /* MPI counts in ints */
    WIRE_SUM_BYTES = 4 << 20,      /* the target adds one piece of a sum while the next travels */
    WIRE_SUM_IN_FLIGHT = 64 << 20, /* it may buffer all that has not been flushed */
    WIRE_SHORT_RUN_BYTES = 16 << 10,
    WIRE_RUNS = 2048 /* short runs travel together, as one datatype */
};

_Static_assert(sizeof(MPI_Comm) <= sizeof(uint64_t) && sizeof(MPI_Request) <= sizeof(uint64_t) &&
                   sizeof(MPI_Win) <= sizeof(void *),
               "MPI's handles fit the wire's");

/* At MPI_THREAD_SERIALIZED, for all groups. */
static pthread_mutex_t wire_mutex = PTHREAD_MUTEX_INITIALIZER;

static void wire_enter(const struct pinm_wire *wire) {
    if (wire->thread_level == MPI_THREAD_SERIALIZED) pthread_mutex_lock(&wire_mutex);
}

enum { WIRE_WELL, WIRE_FAILING, WIRE_FAILED };

static bool wire_leave(struct pinm_wire *wire, int error, const char *call) {
    int well = WIRE_WELL, length;
    if (error != MPI_SUCCESS &&
        __atomic_compare_exchange_n(&wire->failed, &well, WIRE_FAILING, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
        char text[MPI_MAX_ERROR_STRING] = "";
        MPI_Error_string(error, text, &length);
        (void)snprintf(wire->failure, sizeof wire->failure, "%s failed: %.200s", call, text);
        __atomic_store_n(&wire->failed, WIRE_FAILED, __ATOMIC_RELEASE); /* pairs with wire_failure */
    }
    if (wire->thread_level == MPI_THREAD_SERIALIZED) pthread_mutex_unlock(&wire_mutex);
    return error == MPI_SUCCESS;
}

/* Makes an MPI call, and yields whether it succeeded. */
#define WIRE_CALL(wire, call, ...) (wire_enter(wire), wire_leave(wire, call(__VA_ARGS__), #call))

static const char *wire_failure(const struct pinm_wire *wire) {
    int failed = __atomic_load_n(&wire->failed, __ATOMIC_ACQUIRE);
    return failed == WIRE_WELL ? NULL : failed == WIRE_FAILED ? wire->failure : "MPI failed on another thread";
}

static MPI_Comm wire_comm(const struct pinm_wire *wire) {
    MPI_Comm comm;
    memcpy(&comm, &wire->communicator, sizeof(MPI_Comm));
    return comm;
}

static MPI_Win wire_win(void *window) {
    MPI_Win win;
    memcpy(&win, &window, sizeof(MPI_Win));
    return win;
}

static MPI_Request *wire_request(struct pinm_wire_request *request) {
    return (MPI_Request *)(void *)request;
}

static bool wire_finalized(void) {
    int finalized = 0;
    MPI_Finalized(&finalized);
    return finalized;
}

static const char wire_not_main[] =
    "MPI allows only its main thread to call it; ask MPI_Init_thread for MPI_THREAD_SERIALIZED or MPI_THREAD_MULTIPLE, "
    "or use the group from that thread alone";

static const char *wire_refusal(const struct pinm_wire *wire) {
    if (wire_finalized()) return "MPI is finalized; finish with the group, and close it, before MPI_Finalize";
    return wire->thread_level < MPI_THREAD_SERIALIZED && !pthread_equal(wire->opener, pthread_self()) ? wire_not_main
                                                                                                      : NULL;
}

static void wire_progress(struct pinm_wire *wire) {
    int found;
    if (!wire_refusal(wire)) WIRE_CALL(wire, MPI_Iprobe, MPI_ANY_SOURCE, 0, wire_comm(wire), &found, MPI_STATUS_IGNORE);
}

static int wire_find_leader(struct pinm_wire *wire, int ranks_per_node) {
    MPI_Comm machine, node;
    int place = 0, leader = wire->rank;
    if (!WIRE_CALL(wire, MPI_Comm_split_type, wire_comm(wire), MPI_COMM_TYPE_SHARED, wire->rank, MPI_INFO_NULL,
                   &machine))
        return leader;
    WIRE_CALL(wire, MPI_Comm_rank, machine, &place);
    if (WIRE_CALL(wire, MPI_Comm_split, machine, ranks_per_node ? place / ranks_per_node : 0, place, &node)) {
        WIRE_CALL(wire, MPI_Bcast, &leader, 1, MPI_INT, 0, node);
        WIRE_CALL(wire, MPI_Comm_free, &node);
    }
    WIRE_CALL(wire, MPI_Comm_free, &machine);
    return leader;
}

/* The boards need the unified memory model, where the CPU and RMA see one copy of a window. */
static int wire_require_unified(MPI_Win win) {
    int *model, found = 0, error = MPI_Win_get_attr(win, MPI_WIN_MODEL, (void *)&model, &found);
    return error != MPI_SUCCESS || (found && *model == MPI_WIN_UNIFIED) ? error : MPI_ERR_UNSUPPORTED_OPERATION;
}

static void *wire_expose(struct pinm_wire *wire, void *base, uint64_t bytes) {
    MPI_Win win;
    void *window = NULL;
    if (!WIRE_CALL(wire, MPI_Win_create, base, (MPI_Aint)bytes, 1, MPI_INFO_NULL, wire_comm(wire), &win)) return NULL;
    WIRE_CALL(wire, MPI_Win_set_errhandler, win, MPI_ERRORS_RETURN);
    WIRE_CALL(wire, wire_require_unified, win);
    WIRE_CALL(wire, MPI_Win_lock_all, MPI_MODE_NOCHECK, win);
    memcpy(&window, &win, sizeof(MPI_Win));
    return window;
}

static void wire_hide(struct pinm_wire *wire, void *window) {
    MPI_Win win = wire_win(window);
    if (wire_finalized()) return;
    WIRE_CALL(wire, MPI_Win_unlock_all, win);
    WIRE_CALL(wire, MPI_Win_free, &win);
}

static void wire_close(struct pinm_wire *wire) {
    MPI_Comm comm = wire_comm(wire);
    if (!wire_finalized()) WIRE_CALL(wire, MPI_Comm_free, &comm);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): wire_test completes the requests */
static void wire_maximum(struct pinm_wire *wire, int64_t *values, int count, struct pinm_wire_request *request) {
    *wire_request(request) = MPI_REQUEST_NULL;
    request->failed = !WIRE_CALL(wire, MPI_Iallreduce, MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_MAX,
                                 wire_comm(wire), wire_request(request));
}

static void wire_gather(struct pinm_wire *wire, uint64_t *values, struct pinm_wire_request *request) {
    *wire_request(request) = MPI_REQUEST_NULL;
    request->failed = !WIRE_CALL(wire, MPI_Iallgather, MPI_IN_PLACE, 1, MPI_UINT64_T, values, 1, MPI_UINT64_T,
                                 wire_comm(wire), wire_request(request));
}

static void wire_broadcast(struct pinm_wire *wire, char *text, int bytes, int root, struct pinm_wire_request *request) {
    *wire_request(request) = MPI_REQUEST_NULL;
    request->failed = !WIRE_CALL(wire, MPI_Ibcast, text, bytes, MPI_CHAR, root, wire_comm(wire), wire_request(request));
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static bool wire_test(struct pinm_wire *wire, struct pinm_wire_request *request) {
    int done = 0;
    if (WIRE_CALL(wire, MPI_Test, wire_request(request), &done, MPI_STATUS_IGNORE)) return done;
    request->failed = true;
    return true;
}

static void wire_flush(struct pinm_wire *wire, void *window, int rank) {
    WIRE_CALL(wire, MPI_Win_flush, rank, wire_win(window));
}

static void wire_sync(struct pinm_wire *wire, void *window) {
    WIRE_CALL(wire, MPI_Win_sync, wire_win(window));
}

static int wire_least(uint64_t left, int most) {
    return left < (uint64_t)most ? (int)left : most;
}

static void wire_get(struct pinm_wire *wire, struct pinm_wire_place from, void *to, uint64_t bytes) {
    for (uint64_t done = 0; done < bytes; done += WIRE_PIECE_BYTES) {
        int count = wire_least(bytes - done, WIRE_PIECE_BYTES);
        WIRE_CALL(wire, MPI_Get, (char *)to + done, count, MPI_BYTE, from.rank, (MPI_Aint)(from.offset + done), count,
                  MPI_BYTE, wire_win(from.window));
    }
}

static void wire_put(struct pinm_wire *wire, struct pinm_wire_place to, const void *from, uint64_t bytes) {
    for (uint64_t done = 0; done < bytes; done += WIRE_PIECE_BYTES) {
        int count = wire_least(bytes - done, WIRE_PIECE_BYTES);
        WIRE_CALL(wire, MPI_Put, (const char *)from + done, count, MPI_BYTE, to.rank, (MPI_Aint)(to.offset + done),
                  count, MPI_BYTE, wire_win(to.window));
    }
}

static void wire_add_word(struct pinm_wire *wire, struct pinm_wire_place to, const uint64_t *term) {
    WIRE_CALL(wire, MPI_Accumulate, term, 1, MPI_UINT64_T, to.rank, (MPI_Aint)to.offset, 1, MPI_UINT64_T, MPI_SUM,
              wire_win(to.window));
}

/* Through a request, because MPI_Win_flush_local can hang on Open MPI 4 over TCP. */
static void wire_await(struct pinm_wire *wire, struct pinm_wire_request *request) {
    while (!wire_test(wire, request)) sched_yield();
}

static void wire_fetch(struct pinm_wire *wire, struct pinm_wire_place from, void *to, uint64_t bytes) {
    struct pinm_wire_request request;
    if (bytes > WIRE_PIECE_BYTES) {
        wire_get(wire, from, to, bytes);
        wire_flush(wire, from.window, from.rank);
    } else if (WIRE_CALL(wire, MPI_Rget, to, (int)bytes, MPI_BYTE, from.rank, (MPI_Aint)from.offset, (int)bytes,
                         MPI_BYTE, wire_win(from.window), wire_request(&request))) {
        wire_await(wire, &request);
    }
}

static uint64_t wire_fetch_add(struct pinm_wire *wire, struct pinm_wire_place word, uint64_t term) {
    struct pinm_wire_request request;
    uint64_t old = 0;
    if (WIRE_CALL(wire, MPI_Rget_accumulate, &term, 1, MPI_UINT64_T, &old, 1, MPI_UINT64_T, word.rank,
                  (MPI_Aint)word.offset, 1, MPI_UINT64_T, MPI_SUM, wire_win(word.window), wire_request(&request))) {
        wire_await(wire, &request);
    }
    return old;
}

static void wire_add_run(struct pinm_wire *wire, struct pinm_wire_place to, struct pinm_range run,
                         const double *terms) {
    for (uint64_t done = 0, bytes = run.end - run.start; done < bytes; done += WIRE_SUM_BYTES) {
        int count = wire_least(bytes - done, WIRE_SUM_BYTES) / (int)sizeof(double);
        if (done && done % WIRE_SUM_IN_FLIGHT == 0) wire_flush(wire, to.window, to.rank);
        WIRE_CALL(wire, MPI_Accumulate, (const char *)terms + done, count, MPI_DOUBLE, to.rank,
                  (MPI_Aint)(to.offset + run.start + done), count, MPI_DOUBLE, MPI_SUM, wire_win(to.window));
    }
}

static void wire_add_doubles(struct pinm_wire *wire, struct pinm_wire_place to, const struct pinm_range *runs,
                             size_t count, const double *terms) {
    while (count) {
        int lengths[WIRE_RUNS], taken = 0, doubles = 0;
        MPI_Aint starts[WIRE_RUNS];
        for (; taken < wire_least(count, WIRE_RUNS) && runs[taken].end - runs[taken].start <= WIRE_SHORT_RUN_BYTES;
             taken++) {
            starts[taken] = (MPI_Aint)(runs[taken].start - runs->start);
            doubles += lengths[taken] = (int)((runs[taken].end - runs[taken].start) / sizeof(double));
        }
        MPI_Datatype scattered;
        if (taken <= 1) {
            wire_add_run(wire, to, *runs, terms);
            taken = 1;
        } else if (WIRE_CALL(wire, MPI_Type_create_hindexed, taken, lengths, starts, MPI_DOUBLE, &scattered)) {
            WIRE_CALL(wire, MPI_Type_commit, &scattered);
            WIRE_CALL(wire, MPI_Accumulate, terms, doubles, MPI_DOUBLE, to.rank, (MPI_Aint)(to.offset + runs->start), 1,
                      scattered, MPI_SUM, wire_win(to.window));
            WIRE_CALL(wire, MPI_Type_free, &scattered);
        }
        terms += taken == 1 ? (runs->end - runs->start) / sizeof(double) : (size_t)doubles;
        runs += taken;
        count -= (size_t)taken;
    }
}

static const struct pinm_wire_calls wire_calls = {
    .failure = wire_failure,
    .refusal = wire_refusal,
    .finalized = wire_finalized,
    .progress = wire_progress,
    .find_leader = wire_find_leader,
    .expose = wire_expose,
    .hide = wire_hide,
    .close = wire_close,
    .maximum = wire_maximum,
    .gather = wire_gather,
    .broadcast = wire_broadcast,
    .test = wire_test,
    .fetch = wire_fetch,
    .fetch_add = wire_fetch_add,
    .get = wire_get,
    .put = wire_put,
    .add_word = wire_add_word,
    .add_doubles = wire_add_doubles,
    .flush = wire_flush,
    .sync = wire_sync,
};

static pinmem_status wire_refuse(pinmem_status status, const char *why, pinmem_grp **grp) {
    return pinmem_private_grp_open_wire(PINM_WIRE_VERSION, NULL, status, why, NULL, 0, grp);
}

static pinmem_status wire_check_running(pinmem_grp **grp) {
    int initialized = 0;
    MPI_Initialized(&initialized);
    if (initialized && !wire_finalized()) return PINMEM_OK;
    return wire_refuse(PINMEM_ERR_UNSUPPORTED, "MPI is not running; open the group between MPI_Init and MPI_Finalize",
                       grp);
}

pinmem_status pinmem_grp_open_mpi_sized(MPI_Comm comm, const pinmem_grp_options *options, size_t size,
                                        pinmem_grp **grp) {
    pinmem_status status = wire_check_running(grp);
    if (status) return status;
    char name[MPI_MAX_OBJECT_NAME] = "";
    struct pinm_wire wire = {.calls = &wire_calls, .name = name, .opener = pthread_self()};
    int main_thread = 0, between = 0, length;
    MPI_Query_thread(&wire.thread_level);
    MPI_Is_thread_main(&main_thread);
    if (wire.thread_level < MPI_THREAD_SERIALIZED && !main_thread)
        return wire_refuse(PINMEM_ERR_UNSUPPORTED, wire_not_main, grp);
    if (comm == MPI_COMM_NULL)
        return wire_refuse(PINMEM_ERR_ARGUMENT,
                           "comm is MPI_COMM_NULL; only the members of a communicator open its group", grp);
    if (WIRE_CALL(&wire, MPI_Comm_test_inter, comm, &between) && between) {
        return wire_refuse(PINMEM_ERR_ARGUMENT, "comm is an intercommunicator; merge it with MPI_Intercomm_merge", grp);
    }
    MPI_Comm own;
    if (!WIRE_CALL(&wire, MPI_Comm_dup, comm, &own)) return wire_refuse(PINMEM_ERR_BACKEND, wire.failure, grp);
    memcpy(&wire.communicator, &own, sizeof(MPI_Comm));
    WIRE_CALL(&wire, MPI_Comm_set_errhandler, own, MPI_ERRORS_RETURN);
    WIRE_CALL(&wire, MPI_Comm_rank, own, &wire.rank);
    WIRE_CALL(&wire, MPI_Comm_size, own, &wire.size);
    WIRE_CALL(&wire, MPI_Comm_get_name, comm, name, &length);
    if (!*name) wire.name = "MPI";
    return pinmem_private_grp_open_wire(PINM_WIRE_VERSION, &wire, PINMEM_OK, NULL, options, size, grp);
}

pinmem_status pinmem_grp_open_mpi_fortran_sized(MPI_Fint comm, const pinmem_grp_options *options, size_t size,
                                                pinmem_grp **grp) {
    pinmem_status status = wire_check_running(grp);
    return status ? status : pinmem_grp_open_mpi_sized(MPI_Comm_f2c(comm), options, size, grp);
}
