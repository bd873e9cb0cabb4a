// Runs injected.c under libpinmem_mstx.so.
#include <gmock/gmock.h>

#include "tests/support/trace.h"

namespace {

void RunInjected(const char *modules) {
    setenv("PINMEM_TRACE", TracePath().c_str(), 1);
    setenv("PINMEM_REPORT", "/dev/stderr", 1);
    execl(std::getenv("INJECTED"), "injected", modules, nullptr);
}

std::string Traced() {
    std::string names;
    for (const Json::Value &event : ReadTrace(TracePath(), "ibe")) names += event["name"].asString() + ";";
    return names;
}

TEST(MstxInjection, ServesEveryCallAndReportsTheLeakAtExit) {
    EXPECT_EXIT(RunInjected("3"), testing::ExitedWithCode(0),
                testing::AllOf(testing::StartsWith("pinmem: mstxMemPermissionsAssign: no region starts at 0x1000"),
                               testing::HasSubstr("domain \"kept\": 1 heap, 1 "),
                               testing::ContainsRegex("region of 20 bytes at 0x1100, .*injected\\+0x"),
                               testing::Not(testing::HasSubstr("gone"))));
    EXPECT_EQ(Traced(), "mark;range;range;domain mark;domain range;domain range;");
}

TEST(MstxInjection, ServesAProgramBuiltOnTheOldestHeader) {
    EXPECT_EXIT(RunInjected("1"), testing::ExitedWithCode(0), "");
    EXPECT_EQ(Traced(), "mark;range;range;");
}

}  // namespace
