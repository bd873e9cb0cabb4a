#include "src/grp/hello.h"

#include <string.h>
#include <unistd.h>

#include "src/grp/control.h"

struct hello_wire {
    char magic[6];
    uint16_t version;
    uint32_t rank, nranks;
};
_Static_assert(sizeof(struct hello_wire) == PINM_HELLO_BYTES, "the message has no padding");

/* The version also stands for the control block: raise it with any change to its layout or its protocols. */
static const struct hello_wire hello_ours = {{'p', 'i', 'n', 'm', 'e', 'm'}, 1, 0, 0};

socklen_t pinm_hello_address(const char *name, struct sockaddr_un *address) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a, for names longer than an address */
    for (const char *c = name; *c; c++) hash = (hash ^ (unsigned char)*c) * UINT64_C(0x100000001b3);
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "pinmem/%u/%016" PRIx64 "/%.64s",
                          geteuid(), hash, name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

void pinm_hello_write(struct pinm_hello hello, unsigned char bytes[PINM_HELLO_BYTES]) {
    struct hello_wire wire = hello_ours;
    wire.rank = (uint32_t)hello.rank;
    wire.nranks = (uint32_t)hello.nranks;
    memcpy(bytes, &wire, sizeof wire);
}

enum pinm_hello_verdict pinm_hello_parse(const void *bytes, size_t size, struct pinm_hello *hello) {
    struct hello_wire wire = {0};
    if (size < offsetof(struct hello_wire, rank)) return PINM_HELLO_GARBAGE;
    memcpy(&wire, bytes, size < sizeof wire ? size : sizeof wire);
    if (memcmp(wire.magic, hello_ours.magic, sizeof wire.magic) != 0) return PINM_HELLO_GARBAGE;
    if (wire.version != hello_ours.version) return PINM_HELLO_OTHER_VERSION;
    if (size != sizeof wire || wire.rank >= wire.nranks || wire.nranks > PINM_GRP_MAX_RANKS) return PINM_HELLO_GARBAGE;
    *hello = (struct pinm_hello){(int)wire.rank, (int)wire.nranks};
    return PINM_HELLO_VALID;
}
