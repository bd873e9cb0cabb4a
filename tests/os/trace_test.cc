#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <map>
#include <thread>

#include "tests/support/status.h"
#include "tests/support/trace.h"

extern "C" {
#include "src/os/callsite.h"
#include "src/os/clock.h"
#include "src/os/text.h"
#include "src/os/trace.h"
}

namespace {

void Marks(const char *name, int count) {
    for (int i = 0; i < count; i++) pinm_trace_instant("test", name);
}

std::map<std::string, int> CountNames(const std::string &path) {
    std::map<std::string, int> counts;
    for (const Json::Value &event : ReadTrace(path)) counts[event["name"].asString()]++;
    return counts;
}

// Parent and child write at the same time, and the fork finds events in the buffer.
void MarkAcrossAFork() {
    ASSERT_OK(pinm_trace_start());
    Marks("before", 3);
    pid_t child = fork();
    Marks(child ? "parent" : "child", 3000);
    if (!child) std::exit(0);
    ASSERT_EQ(waitpid(child, nullptr, 0), child);
}

bool mark_late = false;

// A priority that is reserved, in order to run after the library's last destructor.
void MarkLate() {
    if (mark_late) Marks("late", 2);
}
__attribute__((used, section(".fini_array.00050"))) void (*const kMarkLate)() = MarkLate;

__attribute__((noinline)) const void *Caller() {
    return PINM_CALLSITE_HERE();
}

TEST(Trace, HoldsEveryKindOfEvent) {
    RunTraced(TracePath(), [] {
        ASSERT_OK(pinm_trace_start());
        const pinm_trace_value values[] = {{"live", 1}, {"pinned", UINT64_MAX}};
        pinm_trace_counters("pool", values, 2);
        pinm_trace_slice("pool", "pin", pinm_clock_ns() - 5000, values, 1);
        pinm_trace_range_begin("user", "step", 26);
        std::thread([] { pinm_trace_range_end("user", "step", 26); }).join();
    });
    auto events = ReadTrace(TracePath());
    ASSERT_EQ(events.size(), 4U);
    EXPECT_EQ(events[0]["args"]["pinned"].asUInt64(), UINT64_MAX);
    EXPECT_GE(events[1]["dur"].asDouble(), 5.0);
    EXPECT_EQ(events[2]["id2"], events[3]["id2"]);
    EXPECT_NE(events[2]["tid"], events[3]["tid"]);
}

TEST(Trace, NamesStayText) {
    const std::string awkward = "a\"},\\ %s%n\n\t\x7f é 漢 😀";
    RunTraced(TracePath(), [&] {
        ASSERT_OK(pinm_trace_start());
        Marks(awkward.c_str(), 1);
        Marks("\xff \xc0\x80 \xed\xa0\x80 \xe6\xbc", 1);
        Marks(std::string(100000, '\1').c_str(), 100);
    });
    auto events = ReadTrace(TracePath());
    ASSERT_EQ(events.size(), 102U);
    EXPECT_EQ(events[0]["name"].asString(), awkward);
    EXPECT_EQ(events[1]["name"].asString(), R"(\xff \xc0\x80 \xed\xa0\x80 \xe6\xbc)");
    EXPECT_TRUE(events[2]["name"].asString().contains("\1..."));
    EXPECT_STREQ(PINM_QUOTE("a\nb"), R"("a\u000ab")");
}

TEST(Trace, KeepsEveryThreadsEventsAndThoseOfLateDestructors) {
    std::ofstream(TracePath()) << "an older file";
    RunTraced(TracePath(), [] {
        ASSERT_OK(pinm_trace_start());
        std::thread other(Marks, "other", 3000);
        Marks("main", 3000);
        other.join();
        mark_late = true;
    });
    EXPECT_EQ(CountNames(TracePath()), (std::map<std::string, int>{{"main", 3000}, {"other", 3000}, {"late", 2}}));
}

TEST(Trace, AForkedChildSharesTheFile) {
    RunTraced(TracePath(), MarkAcrossAFork);
    EXPECT_EQ(CountNames(TracePath()), (std::map<std::string, int>{{"before", 3}, {"parent", 3000}, {"child", 3000}}));
}

TEST(Trace, PercentPGivesEachProcessAFile) {
    std::filesystem::remove_all(TracePath());
    std::filesystem::create_directory(TracePath());
    RunTraced(TracePath("/%p%%"), MarkAcrossAFork);
    size_t total = 0;
    for (const auto &file : std::filesystem::directory_iterator(TracePath())) {
        for (const Json::Value &event : ReadTrace(file.path())) {
            ASSERT_EQ(file.path().filename(), event["pid"].asString() + "%");
            total++;
        }
    }
    EXPECT_EQ(total, 6003U);
}

TEST(Trace, StaysValidWhenTheFileCannotGrowAndTheProcessDies) {
    RunTraced(TracePath(), [] {
        ASSERT_OK(pinm_trace_start());
        const rlimit limit = {100000, 100000};
        ASSERT_NE(signal(SIGXFSZ, SIG_IGN), SIG_ERR);
        ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
        Marks("mark", 5000);
        _exit(0);
    });
    EXPECT_GT(ReadTrace(TracePath()).size(), 100U);
}

TEST(Trace, GoesOnInItsOwnFileWhenTheProgramHasReusedTheDescriptor) {
    std::ofstream(TracePath(".other")) << "the program's";
    RunTraced(TracePath(), [] {
        ASSERT_OK(pinm_trace_start());
        Marks("before", 3000);
        const int fd = TakeOverDescriptor(TracePath(), TracePath(".other"));
        Marks("after", 3000);
        EXPECT_EQ(lseek(fd, 0, SEEK_CUR), 0);
    });
    EXPECT_EQ(CountNames(TracePath()), (std::map<std::string, int>{{"before", 3000}, {"after", 3000}}));
}

TEST(Trace, AChildGoesOnAfterItsParentDiesInTheMiddleOfAWrite) {
    AwaitingSurvivors([] {
        RunTraced(TracePath(), [] {
            ASSERT_OK(pinm_trace_start());
            ForkASurvivor([] { Marks("child", 1); });
            const rlimit limit = {1, 1};
            ASSERT_NE(signal(SIGXFSZ, [](int) { _exit(0); }), SIG_ERR);
            ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
            Marks("parent", 3000);
            _exit(1);
        });
    });
    EXPECT_EQ(CountNames(TracePath()), (std::map<std::string, int>{{"child", 1}}));
}

TEST(Trace, ABadPathIsReportedUntilItIsMended) {
    RunTraced(TracePath("/missing/trace.json"), [] {
        EXPECT_FAILS(pinm_trace_start(), PINMEM_ERR_ARGUMENT, "cannot open PINMEM_TRACE=");
        EXPECT_FAILS(pinm_trace_start(), PINMEM_ERR_ARGUMENT, "No such file");
        setenv("PINMEM_TRACE", std::string(5000, 'x').c_str(), 1);
        EXPECT_FAILS(pinm_trace_start(), PINMEM_ERR_ARGUMENT, "too long");
        setenv("PINMEM_TRACE", "/dev/stderr", 1);
        EXPECT_FAILS(pinm_trace_start(), PINMEM_ERR_ARGUMENT, "name a regular file");
        setenv("PINMEM_TRACE", "", 1);
        EXPECT_OK(pinm_trace_start());
        EXPECT_FALSE(pinm_trace_on());
    });
}

TEST(CallSite, IsAModuleAndAnOffset) {
    std::string site = PINM_CALLSITE(Caller());
    size_t plus = site.rfind("+0x");
    ASSERT_NE(plus, std::string::npos) << site;
    EXPECT_EQ(site.substr(0, plus), program_invocation_name);
    EXPECT_STREQ(PINM_CALLSITE(reinterpret_cast<void *>(0x1234)), "0x1234");
}

}  // namespace
