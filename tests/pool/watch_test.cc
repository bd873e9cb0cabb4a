// The report and the trace.
#include <csignal>
#include <fstream>
#include <sstream>

#include "tests/pool/fixture.h"
#include "tests/support/trace.h"

namespace {

using Report = PoolTest;
using Trace = PoolTest;

std::string Contents(const std::string &path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
}

testing::AssertionResult Holds(const std::string &text, const std::string &words) {
    return text.contains(words) ? testing::AssertionSuccess()
                                : testing::AssertionFailure() << "no \"" << words << "\" in:\n"
                                                              << text;
}

TEST_F(Report, ShowsPoolsWastePinsAndEveryLiveBlock) {
    Pool pool(2 * MiB, MiB, 0, "two\nlines");
    char *small = Malloc(64, pool), *large = Malloc(512 * KiB - 4096, pool);
    std::vector<char> mine(100);
    ASSERT_OK(pinmem_pin(mine.data(), mine.size()));
    const std::string path = TracePath();
    FILE *out = std::fopen(path.c_str(), "w");
    ASSERT_OK(pinmem_report(out));
    (void)std::fclose(out);

    const std::string text = Contents(path);
    EXPECT_TRUE(Holds(text, "pool \"two\\u000alines\": 1"));
    EXPECT_TRUE(Holds(text, "limit 2 MiB\n  now: 508.1 KiB live in 2 blocks, 0 B pending, 5"));
    EXPECT_TRUE(Holds(text, "pinning: 1 calls in"));
    for (const auto &[kind, start, size] :
         {std::tuple("live block ", small, 64), std::tuple("live block ", large, 520192),
          std::tuple("pin ", mine.data(), 100)}) {
        std::ostringstream line;
        line << kind << static_cast<void *>(start) << ", " << size << " bytes";
        EXPECT_TRUE(Holds(text, line.str()));
    }
    ASSERT_OK(pinmem_unpin(mine.data(), mine.size()));
    for (char *block : {small, large}) ASSERT_OK(pinmem_free(block));
}

TEST_F(Report, ThatCannotBeWrittenFails) {
    FILE *full = std::fopen("/dev/full", "w");
    EXPECT_FAILS(pinmem_report(full), PINMEM_ERR_BACKEND, "No space left");
    (void)std::fclose(full);
}

TEST_F(Report, AtExitNamesEachLeakWithItsCallSiteAndNothingThatADestructorFreed) {
    const std::string path = TracePath();
    InNewProcess([&] {
        setenv("PINMEM_REPORT", path.c_str(), 1);
        static const std::unique_ptr<char, decltype(&pinmem_free)> freed_late(Malloc(777), pinmem_free);
        ASSERT_OK(pinmem_free(Malloc(MiB)));
        Malloc(12345);
    });
    const std::string text = Contents(path);
    EXPECT_TRUE(Holds(text, "live in 1 blocks"));
    EXPECT_TRUE(Holds(text, "peak live 1.001 MiB"));
    EXPECT_TRUE(Holds(text, "leaked block 0x"));
    EXPECT_TRUE(Holds(text, ", 12345 bytes, from "));
    EXPECT_TRUE(Holds(text, "pool_test+0x"));
}

TEST_F(Report, AtExitCoversAProgramThatUsesOnlyTheRegistryAndNotOneThatUsesNothing) {
    const std::string path = TracePath();
    InNewProcess([&] {
        setenv("PINMEM_REPORT", path.c_str(), 1);
        const pinmem_range range = {this, 42};
        ASSERT_OK(pinmem_regions_register(nullptr, 0, &range, 1, nullptr));
    });
    InNewProcess([&] { setenv("PINMEM_REPORT", path.c_str(), 1); });
    EXPECT_TRUE(Holds(Contents(path), "region of 42 bytes"));
}

TEST_F(Report, AtExitIsAlsoWrittenByAChildThatOutlivesItsParent) {
    const std::string path = TracePath();
    AwaitingSurvivors([&] {
        InNewProcess([&] {
            setenv("PINMEM_REPORT", path.c_str(), 1);
            ASSERT_OK(pinmem_free(Malloc(1)));
            ForkASurvivor([] {
                pinmem_heap heap = 0;  // a child cannot allocate on CUDA or HIP
                EXPECT_OK(pinmem_heap_register(nullptr, &heap, 222, nullptr, &heap));
            });
            Malloc(111);
        });
    });
    EXPECT_TRUE(Holds(Contents(path), ", 111 bytes"));
    EXPECT_TRUE(Holds(Contents(path), "heap of 222 bytes"));
}

TEST_F(Report, AtExitReachesItsOwnFileWhenTheProgramHasReusedTheDescriptor) {
    const std::string path = TracePath(), other = TracePath(".other");
    std::ofstream(other) << "the program's";
    InNewProcess([&] {
        setenv("PINMEM_REPORT", path.c_str(), 1);
        Malloc(111);
        std::ofstream(path, std::ios::app) << "another rank's\n";
        ASSERT_GE(TakeOverDescriptor(path, other), 0);
    });
    EXPECT_EQ(Contents(other), "the program's");
    EXPECT_TRUE(Holds(Contents(path), "another rank's\npinmem"));
    EXPECT_TRUE(Holds(Contents(path), ", 111 bytes"));
}

TEST_F(Report, OfAnEarlierRunDoesNotOutlastARunThatLeaksNoRegion) {
    const std::string path = TracePath();
    std::ofstream(path) << "an old leak";
    InNewProcess([&] {
        setenv("PINMEM_REPORT", path.c_str(), 1);
        pinmem_heap heap;
        ASSERT_OK(pinmem_heap_register(nullptr, this, 42, nullptr, &heap));
        ASSERT_OK(pinmem_heap_unregister(nullptr, heap));
    });
    EXPECT_EQ(Contents(path), "");
}

TEST_F(Report, AtExitIsSharedByRanksThatUseOnlyTheRegistry) {
    const std::string path = TracePath();
    InNewProcess([&] {
        setenv("PINMEM_REPORT", path.c_str(), 1);
        const pid_t other = fork();
        const pinmem_range range = {this, other ? 111U : 222U};
        ASSERT_OK(pinmem_regions_register(nullptr, 0, &range, 1, nullptr));
        if (!other) std::exit(raise(SIGSTOP));
        ASSERT_EQ(waitpid(other, nullptr, WUNTRACED), other);
        ASSERT_EQ(kill(other, SIGCONT), 0);
        ASSERT_EQ(waitpid(other, nullptr, 0), other);
    });
    EXPECT_TRUE(Holds(Contents(path), "region of 111 bytes"));
    EXPECT_TRUE(Holds(Contents(path), "region of 222 bytes"));
}

TEST_F(Trace, ShowsBytesOverTimeAndEachPinAndWait) {
    const std::string path = TracePath();
    RunTraced(path, [] {
        Pool pool(MiB, 0, 0, "a \"b\"");
        void *first = Malloc(MiB, pool), *second;
        EXPECT_FAILS(pinmem_pool_malloc_wait(pool, &second, 1, 2), PINMEM_ERR_TIMEOUT, "");
        EXPECT_OK(pinmem_free_async(first, nullptr));
    });
    std::vector<std::pair<size_t, size_t>> figures;
    size_t most_pending = 0;
    for (const Json::Value &event : ReadTrace(path, "C")) {
        if (event["name"].asString() != R"(pool "a \"b\"")") continue;
        const std::pair now(event["args"]["pinned"].asUInt64(), event["args"]["live"].asUInt64());
        if (figures.empty() || figures.back() != decltype(figures)::value_type(now)) figures.emplace_back(now);
        most_pending = std::max<size_t>(most_pending, event["args"]["pending"].asUInt64());
    }
    EXPECT_EQ(figures, (decltype(figures){{MiB, 0}, {MiB, MiB}, {MiB, 0}, {0, 0}}));
    EXPECT_EQ(most_pending, kGpu ? MiB : 0);
    std::string slices;
    for (const Json::Value &event : ReadTrace(path, "X")) slices += event["name"].asString() + ";";
    EXPECT_TRUE(Holds(slices, "pin;wait for room;"));
    EXPECT_TRUE(Holds(slices, "unpin;"));
}

}  // namespace
