#include "src/grp/control.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/os/error.h"

pinmem_status pinm_control_errno(const char *what) {
    int error = errno;
    char buffer[128];
    const char *text = strerror_r(error, buffer, sizeof buffer);
    if (error == EMFILE)
        return PINM_FAIL(PINMEM_ERR_LIMIT, "cannot %s: %s; raise the limit with ulimit -n", what, text);
    if (error == ENOMEM || error == ENOSPC || error == ENOBUFS) {
        return PINM_FAIL(PINMEM_ERR_NO_MEMORY, "cannot %s: %s; free some memory, or ask for less", what, text);
    }
    return PINM_FAIL(PINMEM_ERR_BACKEND, "cannot %s: %s", what, text);
}

pinmem_status pinm_control_reserve(int fd, uint64_t offset, uint64_t bytes) {
    struct rlimit limit;
    if (bytes && getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + bytes > limit.rlim_cur) { /* or SIGXFSZ would kill */
        return PINM_FAIL(
            PINMEM_ERR_LIMIT,
            "the group's shared memory needs a file of %s, and RLIMIT_FSIZE is %s; raise it with ulimit -f",
            PINM_SIZE(offset + bytes), PINM_SIZE(limit.rlim_cur));
    }
    /* A signal undoes the whole call, so a profiler's timer would keep a long one from ever finishing. */
    for (uint64_t end = offset + bytes, most = 2 << 20; offset < end;) {
        uint64_t step = end - offset < most ? end - offset : most;
        if (fallocate(fd, 0, (off_t)offset, (off_t)step) == 0) {
            offset += step;
        } else if (errno != EINTR) {
            return pinm_control_errno("reserve the group's shared memory");
        } else if (most > 4096) {
            most /= 2;
        }
    }
    return PINMEM_OK;
}

static size_t control_align(size_t bytes, size_t alignment) {
    return (bytes + alignment - 1) / alignment * alignment;
}

struct control_layout {
    size_t members, seats, annex, claims, end;
};

static struct control_layout control_lay_out(struct pinm_grp_node *node) {
    struct control_layout at;
    node->seat_count = 1024 + 32 * (uint32_t)node->size;
    at.members = sizeof *node->control;
    at.seats = control_align(at.members + (size_t)node->size * sizeof *node->members, sizeof *node->seats);
    at.annex = control_align(at.seats + node->seat_count * sizeof *node->seats, (size_t)getpagesize());
    at.claims = control_align(at.annex + node->annex_bytes, PINM_GRP_LINE);
    at.end = at.claims + (size_t)node->seat_count * PINM_GRP_CLAIMS_EACH * sizeof *node->claims;
    return at;
}

pinmem_status pinm_control_map(struct pinm_grp_node *node) {
    struct control_layout at = control_lay_out(node);
    char *base = mmap(NULL, at.end, PROT_READ | PROT_WRITE, MAP_SHARED, node->control_fd, 0);
    if (base == MAP_FAILED) return pinm_control_errno("map the group's control block");
    (void)madvise(base, at.end, MADV_DONTFORK);
    node->mapped_bytes = at.end;
    node->control = (struct pinm_grp_control *)base;
    node->members = (struct pinm_grp_member *)(base + at.members);
    node->seats = (struct pinm_grp_seat *)(base + at.seats);
    node->annex = base + at.annex;
    node->claims = (struct pinm_claim *)(base + at.claims);
    node->crowded = node->size > sysconf(_SC_NPROCESSORS_ONLN);
    return PINMEM_OK;
}

/* Sealed, so that no rank can truncate it under the others. */
static pinmem_status control_file(const char *name, int *fd) {
    *fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd >= 0 && fchmod(*fd, 0600) == 0 && fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0)
        return PINMEM_OK;
    return pinm_control_errno("create the group's shared memory");
}

pinmem_status pinm_control_create(struct pinm_grp_node *node) {
    pinmem_status status = control_file("pinmem-grp-control", &node->control_fd);
    if (!status) status = control_file("pinmem-grp-data", &node->data_fd);
    if (!status)
        status = pinm_control_reserve(node->control_fd, 0, control_lay_out(node).claims + sizeof *node->claims);
    if (!status) status = pinm_control_map(node);
    if (status) return status;

    node->control->claims_used = node->control->claims_reserved = 1;
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    int error = pthread_mutex_init(&node->control->table_mutex, &robust);
    for (uint32_t i = 0; i < node->seat_count && !error; i++)
        error = pthread_mutex_init(&node->seats[i].alive, &robust);
    pthread_mutexattr_destroy(&robust);
    errno = error;
    return error ? pinm_control_errno("make a robust mutex") : PINMEM_OK;
}

void pinm_control_close(struct pinm_grp_node *node) {
    if (node->control_fd >= 0) close(node->control_fd);
    if (node->data_fd >= 0) close(node->data_fd);
    node->control_fd = node->data_fd = -1;
}

void pinm_control_unmap(struct pinm_grp_node *node) {
    if (node->control) munmap(node->control, node->mapped_bytes);
    node->control = NULL;
}

/* Presence is a POSIX record lock on the rank's byte of the control file. Such a lock belongs to the process, whichever
 * thread took it, and fork does not pass it on. Ranks in one process lose theirs when any of them closes the file, but
 * by then that rank has left, which ends the group anyway. */
static struct flock control_presence(int rank) {
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = rank, .l_len = 1};
}

pinmem_status pinm_control_enter(struct pinm_grp_node *node) {
    struct flock lock = control_presence(node->rank);
    if (fcntl(node->control_fd, F_SETLK, &lock) != 0) return pinm_control_errno("lock the group's control file");
    /* Pairs with the acquire of whoever calls the roll. */
    atomic_store_explicit(&node->members[node->rank].pid, getpid(), memory_order_release);
    return PINMEM_OK;
}

bool pinm_control_present(const struct pinm_grp_node *node, int rank) {
    struct flock lock = control_presence(rank);
    /* Unlike F_GETLK, this also reports the locks of the caller's own process. */
    return fcntl(node->control_fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}
