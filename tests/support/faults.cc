#include "tests/support/faults.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstddef>

namespace {
thread_local FailNthAllocation *armed = nullptr;
}

FailNthAllocation::FailNthAllocation(long n) : remaining_(n) {
    armed = this;
}

FailNthAllocation::~FailNthAllocation() {
    armed = nullptr;
}

bool FailNthAllocation::Due() {
    if (!armed || armed->remaining_-- != 0) return false;
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker chooses these names
#define WRAP(type, name, failure, parameters, arguments)                     \
    extern "C" type __real_##name parameters;                                \
    extern "C" type __wrap_##name parameters {                               \
        return FailNthAllocation::Due() ? failure : __real_##name arguments; \
    }

WRAP(void *, malloc, nullptr, (size_t size), (size))
WRAP(void *, calloc, nullptr, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, nullptr, (void *old, size_t size), (old, size))
WRAP(void *, aligned_alloc, nullptr, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, strdup, nullptr, (const char *text), (text))
WRAP(int, mlock, -1, (const void *start, size_t size), (start, size))
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int protection, int flags, int fd, off_t offset),
     (at, size, protection, flags, fd, offset))
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
