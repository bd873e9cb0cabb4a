/* The first rank to bind an abstract socket is the host. It makes the node's files and hands them to one guest at a
 * time. A guest maps them, becomes present, hangs up, and waits in the barrier, where it learns of whatever goes wrong
 * later. Neither an abstract socket nor a memfd outlives its processes, so nothing is ever left to clean up. */
#include "src/grp/join.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

#include "src/grp/barrier.h"
#include "src/grp/hello.h"
#include "src/grp/list.h"
#include "src/os/error.h"

enum { JOIN_FILES = 2 };

static unsigned join_ms_left(uint64_t deadline) {
    uint64_t now = pinm_clock_ns();
    return now < deadline ? (unsigned)((deadline - now + PINM_NS_PER_MS - 1) / PINM_NS_PER_MS) : 0;
}

static bool join_readable(const struct pinm_grp_node *node, int fd, uint64_t deadline) {
    struct pollfd wanted = {.fd = fd, .events = POLLIN};
    for (;;) {
        unsigned left = join_ms_left(deadline);
        unsigned most = node->patience->progress ? 1 : INT_MAX;
        if (poll(&wanted, 1, (int)(left < most ? left : most)) > 0) return true;
        if (!left) return false;
        if (node->patience->progress) node->patience->progress(node->patience->link);
    }
}

static bool join_same_user(int fd, uid_t *uid) {
    struct ucred peer = {.uid = (uid_t)-1};
    (void)getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    *uid = peer.uid;
    return peer.uid == geteuid();
}

struct join_packet {
    unsigned char bytes[PINM_HELLO_BYTES + 1]; /* one more, so that a longer message shows */
    alignas(struct cmsghdr) char files[CMSG_SPACE(JOIN_FILES * sizeof(int))];
    struct iovec part;
    struct msghdr header;
};

static void join_packet_init(struct join_packet *packet, size_t bytes, bool with_files) {
    memset(packet, 0, sizeof *packet);
    packet->part = (struct iovec){packet->bytes, bytes};
    packet->header.msg_iov = &packet->part;
    packet->header.msg_iovlen = 1;
    packet->header.msg_control = with_files ? packet->files : NULL;
    packet->header.msg_controllen = with_files ? sizeof packet->files : 0;
}

/* Says who we are, and passes the files if we have them. */
static bool join_send(int fd, const struct pinm_grp_node *node) {
    struct join_packet packet;
    join_packet_init(&packet, PINM_HELLO_BYTES, node->control);
    pinm_hello_write((struct pinm_hello){node->rank, node->size}, packet.bytes);
    struct cmsghdr *files = CMSG_FIRSTHDR(&packet.header);
    if (files) {
        int fds[JOIN_FILES] = {node->control_fd, node->data_fd};
        files->cmsg_level = SOL_SOCKET;
        files->cmsg_type = SCM_RIGHTS;
        files->cmsg_len = CMSG_LEN(sizeof fds);
        memcpy(CMSG_DATA(files), fds, sizeof fds);
    }
    return sendmsg(fd, &packet.header, MSG_NOSIGNAL) == PINM_HELLO_BYTES;
}

/* False if the other end hung up or kept silent. Files that came along go to `fds`, unless that is NULL. */
static bool join_receive(const struct pinm_grp_node *node, int fd, uint64_t deadline, enum pinm_hello_verdict *verdict,
                         struct pinm_hello *hello, int *fds) {
    struct join_packet packet;
    join_packet_init(&packet, sizeof packet.bytes, fds);
    ssize_t size = join_readable(node, fd, deadline) ? recvmsg(fd, &packet.header, MSG_CMSG_CLOEXEC) : -1;
    if (size <= 0) return false;
    struct cmsghdr *files = CMSG_FIRSTHDR(&packet.header);
    if (fds && files && files->cmsg_level == SOL_SOCKET && files->cmsg_type == SCM_RIGHTS) {
        memcpy(fds, CMSG_DATA(files), files->cmsg_len - CMSG_LEN(0));
    }
    *verdict = pinm_hello_parse(packet.bytes, (size_t)size, hello);
    return true;
}

/* Whether a rank of this user is at the other end. One of another version is given an nranks of 0. */
static bool join_greet(const struct pinm_grp_node *node, int fd, uint64_t deadline, struct pinm_hello *guest) {
    uid_t uid;
    enum pinm_hello_verdict verdict;
    *guest = (struct pinm_hello){0, 0};
    return join_same_user(fd, &uid) && join_receive(node, fd, deadline, &verdict, guest, NULL) &&
           verdict != PINM_HELLO_GARBAGE;
}

static int join_accept(int listener) {
    return accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

static void join_hang_up(int fd) {
    shutdown(fd, SHUT_RDWR); /* a child forked meanwhile has a copy */
    close(fd);
}

/* Ends the group for the guests in line as well, who would otherwise start another and wait there in vain. The line
 * closes first, so that no rank that tries again meets the same failure. */
static void join_refuse(struct pinm_grp_node *node, int listener, enum pinm_ending why, struct pinm_hello guest,
                        uint64_t deadline) {
    shutdown(listener, SHUT_RD);
    pinm_barrier_end(node, why, guest.rank, guest.nranks);
    for (int fd; (fd = join_accept(listener)) >= 0; join_hang_up(fd)) {
        if (join_greet(node, fd, deadline, &guest)) (void)join_send(fd, node);
    }
}

/* Returns whether the guest has become a rank. A guest that cannot be one ends the group. */
static bool join_admit(struct pinm_grp_node *node, int listener, int fd, uint64_t deadline) {
    struct pinm_hello guest;
    if (!join_greet(node, fd, deadline, &guest) || pinm_barrier_failed(node)) return false;
    if (guest.nranks != node->size) {
        join_refuse(node, listener, guest.nranks ? PINM_END_SIZE : PINM_END_VERSION, guest, deadline);
    } else if (atomic_load(&node->members[guest.rank].pid)) {
        join_refuse(node, listener, PINM_END_DUPLICATE, guest, deadline);
    }
    bool sent = join_send(fd, node);
    if (pinm_barrier_failed(node) || (sent && !join_readable(node, fd, deadline))) return false;
    if (atomic_load(&node->members[guest.rank].pid)) return true;
    pinm_barrier_end(node, PINM_END_DIED, guest.rank, 0);
    return false;
}

static pinmem_status join_host(struct pinm_grp_node *node, int listener, uint64_t deadline) {
    pinmem_status status = pinm_control_create(node);
    if (!status) status = pinm_control_enter(node);
    for (int joined = 1; !status && joined < node->size && !pinm_barrier_failed(node) && join_ms_left(deadline);) {
        uint64_t look_again = pinm_clock_ns() + PINM_WAIT_NAP_NS;
        if (!join_readable(node, listener, look_again < deadline ? look_again : deadline)) continue;
        int fd = join_accept(listener);
        if (fd >= 0) {
            joined += join_admit(node, listener, fd, deadline);
            join_hang_up(fd);
        } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
            status = pinm_control_errno("accept a joining rank");
        }
    }
    return status;
}

/* Succeeds with no control block if the host went away first: it may have been filling an earlier group of this name.
 */
static pinmem_status join_visit(struct pinm_grp_node *node, int fd, uint64_t deadline) {
    uid_t uid;
    if (!join_same_user(fd, &uid)) {
        return PINM_FAIL(PINMEM_ERR_PERMISSION, "a process of user %u holds the group's name; choose another name",
                         uid);
    }
    enum pinm_hello_verdict verdict;
    struct pinm_hello host = {0, 0};
    int fds[JOIN_FILES] = {-1, -1};
    if (!join_send(fd, node) || !join_receive(node, fd, deadline, &verdict, &host, fds)) return PINMEM_OK;
    node->control_fd = fds[0];
    node->data_fd = fds[1];
    if (verdict != PINM_HELLO_VALID) {
        return PINM_FAIL(PINMEM_ERR_UNSUPPORTED,
                         "another version of pinmem, or another program, holds the group's name");
    }
    if (host.nranks != node->size) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "rank %d gave nranks %d and another gave %d; all must give the same",
                         node->rank, node->size, host.nranks);
    }
    if (node->data_fd < 0) {
        errno = EMFILE;
        return pinm_control_errno("receive the group's shared memory");
    }
    pinmem_status status = pinm_control_map(node);
    return status || pinm_barrier_failed(node) ? status : pinm_control_enter(node);
}

static pinmem_status join_try(struct pinm_grp_node *node, const char *name, uint64_t deadline, int *listener) {
    struct sockaddr_un address;
    socklen_t length = pinm_hello_address(name, &address);
    pinm_grp_list_lock();
    int fd = *listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    pinmem_status status = fd < 0 ? pinm_control_errno("make a socket to join the group") : PINMEM_OK;
    pinm_grp_list_unlock();
    if (fd < 0) return status;

    if (bind(fd, (struct sockaddr *)&address, length) == 0 && listen(fd, PINM_GRP_MAX_RANKS) == 0) {
        status = join_host(node, fd, deadline);
    } else if (errno != EADDRINUSE) {
        status = pinm_control_errno("bind the group's name");
    } else if (connect(fd, (struct sockaddr *)&address, length) == 0) {
        status = join_visit(node, fd, deadline);
    }
    pinm_grp_list_lock();
    close(fd);
    *listener = -1;
    pinm_grp_list_unlock();
    return status;
}

pinmem_status pinm_join(struct pinm_grp_node *node, const char *name, unsigned timeout_ms, int *listener) {
    uint64_t deadline = pinm_wait_deadline(pinm_clock_ns(), timeout_ms);
    pinmem_status status = node->size == 1 ? join_host(node, -1, deadline) : join_try(node, name, deadline, listener);
    while (!status && !node->control) {
        if (!join_ms_left(deadline)) {
            return PINM_FAIL(PINMEM_ERR_TIMEOUT,
                             "pinmem_grp_open timed out: the process that holds the group's name did not answer in %u "
                             "ms; see that it is running, or choose another name",
                             timeout_ms);
        }
        (void)usleep(200);
        status = join_try(node, name, deadline, listener);
    }
    if (status) return status;
    unsigned left = join_ms_left(deadline);
    struct pinm_patience patience = *node->patience;
    patience.timeout_ms = left ? left : 1;
    return pinm_barrier_wait(node, PINM_CALL_OPEN, &patience);
}
