// Sizes as people type them, and the memory that a container really has.
#include <gtest/gtest.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>

extern "C" {
#include "src/os/memory.h"
#include "src/os/size_parse.h"
}

namespace {

constexpr uint64_t kMiB = 1 << 20, kGiB = 1 << 30;

TEST(SizeParse, ReadsSizesAsPeopleTypeThem) {
    const std::map<const char *, uint64_t> cases = {
        {"4096", 4096},
        {"512M", 512 * kMiB},
        {"512 MB", 512 * kMiB},
        {"512Mi", 512 * kMiB},
        {"2g", 2 * kGiB},
        {"1.5GiB", 1536 * kMiB},
        {" 1.5 gib\r\n", 1536 * kMiB},
        {"\".5G\"", 512 * kMiB},
        {"25%", 2 * kGiB},
        {"12.5 %", kGiB},
        {"100%", 8 * kGiB},
        {"+1k", 1024},
        {"007 bytes", 7},
        {"1T", 1024 * kGiB},
        {"0", 0},
    };
    for (const auto &[text, wanted] : cases) {
        uint64_t bytes = 1;
        EXPECT_STREQ(pinm_size_parse(text, 8 * kGiB, &bytes), nullptr) << text;
        EXPECT_EQ(bytes, wanted) << text;
    }
}

TEST(SizeParse, SaysWhatIsWrongWithTheRest) {
    const std::map<const char *, const char *> cases = {
        {"", "number"},     {"G", "number"},     {"-1", "negative"},      {"1,5G", "comma"},
        {"1e9", "unit"},    {"0x100", "unit"},   {"1G 2", "unit"},        {"101%", "100%"},
        {"100.1%", "100%"}, {"1.5", "fraction"}, {"16384P", "too large"}, {"99999999999999999999", "too large"},
    };
    for (const auto &[text, words] : cases) {
        uint64_t bytes = 1;
        const char *fault = pinm_size_parse(text, kGiB, &bytes);
        EXPECT_TRUE(fault && std::strstr(fault, words)) << text;
        EXPECT_EQ(bytes, 1U);
    }
}

pinm_memory ReadMachine(const std::map<std::string, std::string> &files) {
    const std::string root = testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name();
    for (const auto &[name, text] : files) {
        std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
        std::ofstream(root + name) << text;
    }
    return pinm_memory_read(root.c_str());
}

TEST(Memory, TheTightestCgroupCountsAndItsPageCacheIsAvailable) {
    const pinm_memory memory = ReadMachine({
        {"/proc/meminfo", "MemTotal: 99999999 kB\nMemAvailable:   88888888 kB\n"},
        {"/proc/self/cgroup", "0::/job/step\n"},
        {"/sys/fs/cgroup/job/step/memory.max", "max\n"},
        {"/sys/fs/cgroup/job/memory.max", "1000\n"},
        {"/sys/fs/cgroup/job/memory.current", "900\n"},
        {"/sys/fs/cgroup/job/memory.stat", "anon 600\ninactive_file 200\nactive_file 100\n"},
    });
    EXPECT_EQ(memory.cgroup_limit, 1000U);
    EXPECT_EQ(memory.available, 400U);
}

TEST(Memory, AContainerOnCgroupVersion1SeesItsLimitAtTheMount) {
    const pinm_memory memory = ReadMachine({
        {"/proc/meminfo", "MemAvailable: 2 kB\n"},
        {"/proc/self/cgroup", "5:cpu:/a\n4:memory:/docker/abc\n"},
        {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n"},
    });
    EXPECT_EQ(memory.cgroup_limit, 5000U);
    EXPECT_EQ(memory.available, 2048U);
}

TEST(Memory, WithNoCgroupThereIsNoLimit) {
    const pinm_memory memory = ReadMachine({
        {"/proc/self/cgroup", "4:memory:/\n"},
        {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"},
    });
    EXPECT_EQ(memory.cgroup_limit, UINT64_MAX);
}

}  // namespace
