#include "src/os/outfile.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/os/error.h"
#include "src/os/text.h"

/* Two advisory locks, on a byte each. All who have the file open share the first. A writer holds the second. */
enum { OUTFILE_PRESENT = 0, OUTFILE_WRITING = 1 };

/* False only when another holds the lock: on a file system without locks everyone is alone. */
static bool outfile_set_lock(int fd, int command, off_t byte, short type) {
    struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    while (fcntl(fd, command, &lock) != 0) {
        if (errno != EINTR) return errno != EAGAIN && errno != EACCES;
    }
    return true;
}

void pinm_outfile_lock(int fd) {
    outfile_set_lock(fd, F_OFD_SETLKW, OUTFILE_WRITING, F_WRLCK);
}

void pinm_outfile_unlock(int fd) {
    outfile_set_lock(fd, F_OFD_SETLK, OUTFILE_WRITING, F_UNLCK);
}

const char *pinm_outfile_name(const char *variable) {
    const char *name = secure_getenv(variable);
    return name && *name ? name : NULL;
}

int pinm_outfile_stream(const char *variable) {
    const char *name = pinm_outfile_name(variable);
    if (name && strcmp(name, "/dev/stdout") == 0) return STDOUT_FILENO;
    return name && strcmp(name, "/dev/stderr") == 0 ? STDERR_FILENO : -1;
}

static bool outfile_expand(const char *name, char path[PATH_MAX]) {
    size_t used = 0;
    for (; *name && used < PATH_MAX - sizeof "-2147483648"; name++) {
        if (name[0] == '%' && name[1] == 'p') {
            used += (size_t)snprintf(path + used, PATH_MAX - used, "%d", (int)getpid());
            name++;
        } else {
            path[used++] = *name;
            name += name[0] == '%' && name[1] == '%';
        }
    }
    path[used] = '\0';
    return !*name;
}

static bool outfile_is_at(const struct pinm_outfile *file, int fd) {
    struct stat found;
    return file->opener && fstat(fd, &found) == 0 && found.st_dev == file->device && found.st_ino == file->inode;
}

bool pinm_outfile_is_open(const struct pinm_outfile *file) {
    return file->fd >= 0 && outfile_is_at(file, file->fd);
}

void pinm_outfile_close(struct pinm_outfile *file) {
    if (pinm_outfile_is_open(file)) close(file->fd);
    file->fd = -1;
}

static int outfile_open_name(const char *name, const struct pinm_outfile *before) {
    char path[PATH_MAX];
    if (!outfile_expand(name, path)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666);
    if (fd < 0) return -1;
    if (!outfile_is_at(before, fd)) {
        pinm_outfile_lock(fd);
        /* A pipe or a terminal cannot be emptied, and need not be. */
        if (outfile_set_lock(fd, F_OFD_SETLK, OUTFILE_PRESENT, F_WRLCK)) (void)!ftruncate(fd, 0);
    }
    outfile_set_lock(fd, F_OFD_SETLKW, OUTFILE_PRESENT, F_RDLCK);
    pinm_outfile_unlock(fd);
    return fd;
}

pinmem_status pinm_outfile_open(const char *variable, struct pinm_outfile *file) {
    const char *name = pinm_outfile_name(variable);
    if (!name) return PINMEM_OK;
    int stream = pinm_outfile_stream(variable);
    int fd = stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0) : outfile_open_name(name, file);
    struct stat opened;
    if (fd >= 0 && fstat(fd, &opened) == 0) {
        if (fd != file->fd) pinm_outfile_close(file); /* only now, so that nobody finds the file unused meanwhile */
        *file = (struct pinm_outfile){fd, getpid(), opened.st_dev, opened.st_ino};
        return PINMEM_OK;
    }
    const char *cause = strerror(errno);
    if (fd >= 0) close(fd);
    return PINM_FAIL(PINMEM_ERR_ARGUMENT, "cannot open %s=%s: %s; name a file that can be written, or unset it",
                     variable, PINM_QUOTE(name), cause);
}
