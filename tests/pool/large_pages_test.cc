// The pool where pages are 64 KiB, as on many Arm machines. The linker routes sysconf and mmap here.
#include <sys/mman.h>

#include <vector>

#include "tests/pool/model.h"

constexpr size_t kPage = 64 * KiB;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
extern "C" {
long __real_sysconf(int name);
void *__real_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset);

long __wrap_sysconf(int name) {
    return name == _SC_PAGESIZE ? long{kPage} : __real_sysconf(name);
}

void *__wrap_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset) {
    auto *mapped = static_cast<char *>(__real_mmap(at, size + kPage, protection, flags, fd, offset));
    if (mapped == MAP_FAILED) return mapped;
    const size_t lead = -Address(mapped) % kPage;
    if (lead) munmap(mapped, lead);
    munmap(mapped + lead + size, kPage - lead);
    return mapped + lead;
}
}
// NOLINTEND(bugprone-reserved-identifier)

namespace {

using LargePages = PoolTest;

TEST_F(LargePages, TheModelHolds) {
    ASSERT_EQ(PageSize(), kPage);
    RunPoolModel(1, 5 * MiB, 0, 0);
    RunPoolModel(2, 3 * MiB, 3 * MiB, 0);
}

TEST_F(LargePages, TheRestOfABlocksLastPageIsUsed) {
    constexpr size_t kBlocks = 16, kRest = 60 * KiB;
    Pool pool(2 * kBlocks * kPage, 2 * kBlocks * kPage);
    std::vector<char *> blocks;
    for (size_t size : {2 * kPage - kRest, kRest}) {
        for (size_t i = 0; i < kBlocks; i++) blocks.push_back(Malloc(size, pool));
    }
    for (char *block : blocks) EXPECT_OK(pinmem_free_now(block));
}

}  // namespace
