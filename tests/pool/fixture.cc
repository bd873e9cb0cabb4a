#include "tests/pool/fixture.h"

#include <sys/mman.h>

#include <fstream>

void InNewProcess(const std::function<void()> &body) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_EXIT(
        {
            body();
            // The child's failures are not printed for it.
            const testing::TestResult *result = testing::UnitTest::GetInstance()->current_test_info()->result();
            for (int i = 0; i < result->total_part_count(); i++) std::cerr << result->GetTestPartResult(i);
            std::exit(testing::Test::HasFailure());
        },
        testing::ExitedWithCode(0), "");
}

void InForkedChild(const std::function<void()> &body) {
    (void)std::fflush(nullptr);
    const pid_t child = fork();
    ASSERT_GE(child, 0);
    if (child == 0) {
        alarm(30);
        body();
        (void)std::fflush(nullptr);
        _exit(testing::Test::HasFailure());
    }
    int status = 0;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
}

bool *SharedFlag() {
    return static_cast<bool *>(mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

size_t ProcessStatus(const std::string &key) {
    std::ifstream status("/proc/self/status");
    size_t kilobytes = 0;
    for (std::string word; status >> word;) {
        if (word == key + ":" && status >> kilobytes) break;
    }
    return kilobytes * KiB;
}

bool MlockWorks() {
    return mlock(nullptr, 1) != 0;
}
