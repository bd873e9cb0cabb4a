// Gives any bytes to the reader of a joining rank's message, and uses them as a group's name.
#include <cstdint>
#include <cstring>
#include <string>

#include "tests/fuzz/require.h"

extern "C" {
#include "src/grp/hello.h"
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pinm_hello hello = {-1, -1};
    if (pinm_hello_parse(data, size, &hello) == PINM_HELLO_VALID) {
        unsigned char again[PINM_HELLO_BYTES];
        pinm_hello_write(hello, again);
        Require(0 <= hello.rank && hello.rank < hello.nranks && hello.nranks <= 1024);
        Require(size == sizeof again && std::memcmp(again, data, size) == 0);
    } else {
        Require(hello.rank == -1 && hello.nranks == -1);
    }

    // Names that differ only past the length of an address must still meet at different ones.
    const std::string name(reinterpret_cast<const char *>(data),
                           size ? strnlen(reinterpret_cast<const char *>(data), size) : 0);
    sockaddr_un address, other;
    Require(pinm_hello_address(name.c_str(), &address) <= sizeof address && address.sun_path[0] == 0);
    pinm_hello_address((name + "x").c_str(), &other);
    Require(std::memcmp(&address, &other, sizeof address) != 0);
    return 0;
}
