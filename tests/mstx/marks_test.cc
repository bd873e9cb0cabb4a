#include <gmock/gmock.h>
#include <pinmem/compat/mstx.h>

#include <set>
#include <thread>

#include "tests/support/cancel.h"
#include "tests/support/trace.h"

namespace {

TEST(MstxMarks, ReachTheTraceUnderTheirDomainsName) {
    RunTraced(TracePath(), [] {
        mstxDomainHandle_t domain = mstxDomainCreateA("model \"a\"");
        std::string text = "step\n1";
        const mstxRangeId outer = mstxRangeStartA(text.c_str(), nullptr);
        const mstxRangeId inner = mstxDomainRangeStartA(domain, (text = "layer").c_str(), nullptr);
        mstxMarkA("100%s", nullptr);
        mstxDomainMarkA(domain, "loaded", nullptr);
        std::thread(mstxRangeEnd, outer).join();
        mstxDomainRangeEnd(domain, inner);
        mstxDomainRangeEnd(domain, inner);
    });
    std::vector<std::string> seen;
    const std::vector<Json::Value> events = ReadTrace(TracePath());
    seen.reserve(events.size());
    for (const Json::Value &event : events) {
        seen.push_back(event["ph"].asString() + "|" + event["cat"].asString() + "|" + event["name"].asString());
    }
    EXPECT_THAT(seen, testing::ElementsAre("b|mstx|step\n1", "b|model \"a\"|layer", "i|mstx|100%s",
                                           "i|model \"a\"|loaded", "e|mstx|step\n1", "e|model \"a\"|layer"));
}

TEST(MstxMarks, ALongRangeOutlivesManyShortOnesButForgottenOnesDoNotPileUp) {
    RunTraced(TracePath(), [] {
        const mstxRangeId outer = mstxRangeStartA("outer", nullptr);
        for (int i = 0; i < 5000; i++) mstxRangeEnd(mstxRangeStartA("short", nullptr));
        mstxRangeEnd(outer);
        for (int i = 0; i < 4096 + 3; i++) mstxRangeStartA(i < 3 ? "oldest" : "forgotten", nullptr);
    });
    const std::vector<Json::Value> ends = ReadTrace(TracePath(), "e");
    ASSERT_EQ(ends.size(), 5004);
    EXPECT_EQ(ends[5000]["name"].asString(), "outer");
    for (size_t i = 5001; i < ends.size(); i++) EXPECT_EQ(ends[i]["name"].asString(), "oldest");
}

TEST(MstxMarks, AreNotCancellationPoints) {
    void (*const calls[])() = {[] { mstxMarkA("opens the trace", nullptr); }, [] { mstxMarkA(nullptr, nullptr); },
                               [] { mstxDomainDestroy(mstxDomainCreateA("opens the report")); }};
    for (const auto call : calls) {
        RunTraced(TracePath(), [&] {
            setenv("PINMEM_REPORT", TracePath(".txt").c_str(), 1);
            if (!ReturnsThoughCancelled(call)) _exit(1);
        });
    }
}

TEST(MstxMarks, RangesHaveDistinctIdsWithNoTrace) {
    std::set<mstxRangeId> ids = {0};
    for (int i = 0; i < 10000; i++) ASSERT_TRUE(ids.insert(mstxRangeStartA("range", nullptr)).second);
}

}  // namespace
