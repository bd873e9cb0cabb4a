/* Where joining ranks meet, and the message that each end of a connection sends the other. */
#ifndef PINM_GRP_HELLO_H
#define PINM_GRP_HELLO_H

#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { PINM_HELLO_BYTES = 16 };

struct pinm_hello {
    int rank, nranks;
};

enum pinm_hello_verdict { PINM_HELLO_VALID, PINM_HELLO_OTHER_VERSION, PINM_HELLO_GARBAGE };

/* The abstract socket at which this user's ranks of that name meet. Returns the address's length. */
socklen_t pinm_hello_address(const char *name, struct sockaddr_un *address);

void pinm_hello_write(struct pinm_hello hello, unsigned char bytes[PINM_HELLO_BYTES]);

/* Reads any bytes at all. It sets `hello` only if they are valid, and then 0 <= rank < nranks <= PINM_GRP_MAX_RANKS. */
enum pinm_hello_verdict pinm_hello_parse(const void *bytes, size_t size, struct pinm_hello *hello);

#endif
