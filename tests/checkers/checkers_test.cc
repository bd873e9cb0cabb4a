// AddressSanitizer and Valgrind, on a program that uses the ordinary shared library.
#include <gtest/gtest.h>

#include <cstdio>
#include <string>

namespace {

const char *const kSizes[] = {"1", "64", "100", "1024", "4096", "8192", "65536", "1048576", "2097152"};
const std::string kValgrind = "valgrind --leak-check=full --error-exitcode=9 tests/checkers/plain_probe ";

struct Outcome {
    int status;
    std::string output;
};

Outcome Execute(const std::string &command) {
    Outcome outcome{};
    FILE *pipe = popen(("PINMEM_CHECKERS= " + command + " 2>&1").c_str(), "r");
    for (int c; (c = std::fgetc(pipe)) != EOF;) outcome.output += static_cast<char>(c);
    outcome.status = pclose(pipe);
    return outcome;
}

TEST(AddressSanitizer, ReportsAnOverflowOfOneByteAndAUseAfterFreeAtAnySize) {
    for (const std::string how : {"overflow ", "stale "}) {
        for (const char *size : kSizes) {
            const Outcome outcome = Execute("ASAN_OPTIONS=symbolize=0 tests/checkers/asan_probe " + how + size);
            EXPECT_TRUE(outcome.output.contains("WRITE of size 1")) << how << size << outcome.output;
        }
    }
}

TEST(AddressSanitizer, GivesNoFalseAlarm) {
    const Outcome outcome = Execute("tests/checkers/asan_probe clean");
    EXPECT_EQ(outcome.status, 0) << outcome.output;
}

TEST(Valgrind, ReportsAnOverflowOfOneByteAndAUseAfterFreeAtAnySize) {
    for (std::string arguments : {"overflow", "stale"}) {
        for (const char *size : kSizes) arguments.append(" ").append(size);
        const Outcome outcome = Execute(kValgrind + arguments);
        EXPECT_TRUE(outcome.output.contains("Invalid write of size 1")) << outcome.output;
        EXPECT_TRUE(outcome.output.contains("ERROR SUMMARY: 9 errors")) << outcome.output;
    }
}

TEST(Valgrind, GivesNoFalseAlarm) {
    const Outcome outcome = Execute(kValgrind + "clean");
    EXPECT_EQ(outcome.status, 0) << outcome.output;
}

}  // namespace
