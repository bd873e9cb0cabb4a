// The default limit inside a container, whose cgroup files are played by a folder of the test's own.
#include <fcntl.h>

#include <cstdarg>
#include <filesystem>
#include <fstream>
#include <map>
#include <string_view>

#include "tests/gpu/pools.h"
#include "tests/sim/sim.h"

namespace {

const std::string *played_root = nullptr;

void EnterContainer(const std::map<std::string, std::string> &files) {
    played_root = new std::string(testing::TempDir() + "container" + std::to_string(getpid()));
    for (const auto &[name, text] : files) {
        const std::filesystem::path path = *played_root + name;
        std::filesystem::create_directories(path.parent_path());
        std::ofstream(path) << text << "\n";
    }
}

// The cgroup allows 1000 MiB, of which others use 600.
void ExpectTheCgroupToRule() {
    EXPECT_EQ(Stats().limit_bytes, 900 * kMiB);
    void *ptr = nullptr;
    EXPECT_FAILS(pinmem_malloc(&ptr, 901 * kMiB), PINMEM_ERR_LIMIT, "900 MiB");
    EXPECT_FAILS(pinmem_malloc(&ptr, 500 * kMiB), PINMEM_ERR_NO_MEMORY, "400 MiB available");
    EXPECT_EQ(sim::Calls(sim::Call::kHostAlloc), 0U);
    EXPECT_OK(pinmem_free(Malloc(300 * kMiB)));
    std::filesystem::remove_all(*played_root);
}

TEST(Container, TheDefaultLimitReadsTheTightestAncestorInCgroupVersion2) {
    InNewProcess([] {
        EnterContainer({{"/proc/self/cgroup", "0::/pod/job"},
                        {"/sys/fs/cgroup/pod/job/memory.max", "max"},
                        {"/sys/fs/cgroup/pod/memory.max", std::to_string(1000 * kMiB)},
                        {"/sys/fs/cgroup/pod/memory.current", std::to_string(600 * kMiB)}});
        ExpectTheCgroupToRule();
    });
}

TEST(Container, TheDefaultLimitReadsTheMountsRootInCgroupVersion1) {
    InNewProcess([] {
        EnterContainer({{"/proc/self/cgroup", "5:cpu:/docker/1\n4:memory:/docker/1"},
                        {"/sys/fs/cgroup/memory/memory.limit_in_bytes", std::to_string(1000 * kMiB)},
                        {"/sys/fs/cgroup/memory/memory.usage_in_bytes", std::to_string(600 * kMiB)}});
        ExpectTheCgroupToRule();
    });
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
extern "C" int __real_open(const char *path, int flags, ...);
extern "C" int __wrap_open(const char *path, int flags, ...) {
    if (played_root && std::string_view(path).contains("/cgroup")) {
        return __real_open((*played_root + path).c_str(), flags);
    }
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return __real_open(path, flags, mode);
}
// NOLINTEND(bugprone-reserved-identifier)
