#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <random>
#include <thread>

#include "tests/mstx/calls.h"
#include "tests/support/faults.h"

extern "C" void RunMstxSample(const void *ptr, void (*between)());

namespace {

using testing::HasSubstr;

TEST_F(Mstx, TheDocumentedSampleWorksWithNoHeapInTheGlobalDomain) {
    RunMstxSample(At(0x5000), [] { EXPECT_EQ(SizeAt(nullptr, 0x50ff), 256); });
    EXPECT_EQ(SizeAt(nullptr, 0x5000), 0);
}

TEST_F(Mstx, LargeBatchesReachTheRegistryAndGoWithTheirHeap) {
    mstxMemHeapHandle_t heap = Heap(0, 1 << 20);
    std::vector<mstxMemVirtualRangeDesc_t> ranges(200);
    for (size_t i = 0; i < ranges.size(); i++) ranges[i] = Range(i * 1000, i + 1);
    const std::vector<mstxMemRegionHandle_t> handles = Register(heap, ranges);
    std::vector<mstxMemRegionRef_t> refs(150);
    for (size_t i = 0; i < refs.size(); i++) refs[i] = i % 2 ? Ref(handles[i]) : Ref(i * 1000);
    Unregister(refs);
    for (size_t i = 0; i < ranges.size(); i++) EXPECT_EQ(Shown(i * 1000), i < refs.size() ? 0 : i + 1);
    mstxMemHeapUnregister(domain, heap);
    EXPECT_EQ(Contents(Registry()), "");
}

TEST_F(Mstx, ADomainLastsUntilItIsDestroyedAsOftenAsCreated) {
    Register(nullptr, {Range(100, 10)});
    for (int i = 0; i < 1000; i++) ASSERT_EQ(mstxDomainCreateA("atb"), domain);
    for (int i = 0; i < 1000; i++) mstxDomainDestroy(domain);
    EXPECT_EQ(Shown(100), 10);
    mstxDomainDestroy(domain);
    EXPECT_EQ(Heap(0, 10), nullptr);
    EXPECT_THAT(TakeMessages(), HasSubstr("is not a domain"));
    domain = mstxDomainCreateA(std::string(1023, 'd').c_str());
    EXPECT_NE(domain, nullptr);
}

TEST_F(Mstx, UninitialisedFieldsAndGaugesOfKnownCallersDoNoHarm) {
    for (const char *name : {"ptaCaching", "msleaks", "ptaWorkspace", "mindsporeMemPool"}) {
        mstxDomainDestroy(domain);
        domain = mstxDomainCreateA(name);
        for (uint64_t i = 1; i <= 5000; i++) {
            const mstxMemVirtualRangeDesc_t block = Range(i * 512, 512), gauge = Range(i * 512, i << 20);
            mstxMemRegionsRegisterBatch_t batch;
            mstxMemHeapDesc_t heap;
            std::memset(&batch, 0xa5, sizeof batch);
            std::memset(&heap, 0xa5, sizeof heap);
            batch.regionCount = 1;
            batch.regionDescArray = &block;
            heap.typeSpecificDesc = &gauge;
            mstxMemRegionsRegister(domain, &batch);
            ASSERT_NE(mstxMemHeapRegister(domain, &heap), nullptr);
            ASSERT_EQ(Shown(i * 512), 512);
            Unregister({Ref(i * 512)});
        }
        EXPECT_EQ(Contents(Registry()), "");
    }
}

TEST_F(Mstx, DuplicatesGoNewestFirst) {
    Register(nullptr, {Range(1000, 10), Range(1000, 20), Range(1000, 30)});
    Unregister({Ref(1000), Ref(1000)});
    EXPECT_EQ(Shown(1000), 10);

    // The newest may be the one that is shown, while an older one waits for a third to go.
    Register(nullptr, {Range(2050, 10), Range(2000, 100), Range(2000, 20)});
    EXPECT_EQ(Shown(2000), 20);
    Unregister({Ref(2000), Ref(2050)});
    EXPECT_EQ(Shown(2000), 100);
}

TEST_F(Mstx, AnOverlappedRegionAppearsWithItsPermissionsWhenItsBytesFallFree) {
    const std::vector<mstxMemRegionHandle_t> handles = Register(Heap(0, 4096), {Range(100, 50), Range(120, 60)});
    Permit(Ref(handles[0]), MSTX_MEM_PERMISSIONS_REGION_FLAGS_WRITE);
    Permit(Ref(handles[1]), MSTX_MEM_PERMISSIONS_REGION_FLAGS_READ | MSTX_MEM_PERMISSIONS_REGION_FLAGS_SHARED);
    EXPECT_EQ(pinmem_region_check(Registry(), At(130), 1, PINMEM_ACCESS_READ), PINMEM_ERR_PERMISSION);
    Unregister({Ref(handles[0])});
    EXPECT_OK(pinmem_region_check(Registry(), At(120), 60, PINMEM_ACCESS_READ));
    EXPECT_EQ(pinmem_region_check(Registry(), At(120), 1, PINMEM_ACCESS_WRITE), PINMEM_ERR_PERMISSION);
    Permit(Ref(120), MSTX_MEM_PERMISSIONS_REGION_FLAGS_NONE);
    EXPECT_EQ(pinmem_region_check(Registry(), At(120), 1, PINMEM_ACCESS_READ), PINMEM_ERR_PERMISSION);
    Unregister({Ref(handles[1])});
    EXPECT_EQ(Shown(130), 0);
}

// After every step each shown region is a live one, and each live one is shown or overlaps one that is.
TEST_F(Mstx, RandomOverlappingHeapsAndRegionsAgreeWithAList) {
    struct Live {
        uint64_t start, size;
        size_t heap;
        mstxMemRegionHandle_t handle;
    };
    std::vector<Live> live;
    mstxMemHeapHandle_t heaps[] = {nullptr, Heap(0, 500), Heap(0, 500), Heap(0, 600)};
    std::mt19937 random(1);
    for (int step = 0; step < 3000 && !HasFailure(); step++) {
        const size_t heap = random() % 4, victim = random() % 60;
        if (heap && random() % 50 == 0) {
            mstxMemHeapUnregister(domain, heaps[heap]);
            std::erase_if(live, [&](Live one) { return one.heap == heap; });
            ASSERT_NE(heaps[heap] = Heap(0, 500), nullptr);
        } else if (victim >= live.size()) {
            Live added = {random() % 40 * 10, 1 + random() % 30, heap, nullptr};
            ASSERT_NE(added.handle = Register(heaps[heap], {Range(added.start, added.size)})[0], nullptr);
            live.push_back(added);
        } else {
            const bool by_pointer = random() % 2;
            const Live chosen = live[victim];
            Unregister({by_pointer ? Ref(chosen.start) : Ref(chosen.handle)});
            live.erase(std::find_if(live.rbegin(), live.rend(),
                                    [&](Live one) {
                                        return by_pointer ? one.start == chosen.start : one.handle == chosen.handle;
                                    })
                           .base() -
                       1);
        }
        for (uint64_t at = 0; at < 400; at += 10) {
            pinmem_range range;
            if (pinmem_region_find(Registry(), At(at), &range) != PINMEM_OK) continue;
            EXPECT_TRUE(std::ranges::any_of(
                live, [&](Live one) { return At(one.start) == range.ptr && one.size == range.size; }));
        }
        for (const Live &one : live)
            EXPECT_TRUE(Shown(one.start) || (one.size > 10 && Shown(one.start + 10)) ||
                        (one.size > 20 && Shown(one.start + 20)));
    }
}

TEST_F(Mstx, OverlapsThatAreNeverUnregisteredDoNotPileUp) {
    Heap(0, 4096);
    mstxMemHeapHandle_t again = Heap(0, 4096);
    const std::vector<mstxMemRegionHandle_t> handles = Register(again, {4200, Range(64, 64)});
    EXPECT_EQ(std::ranges::count(handles, nullptr), 0);
    const std::string messages = TakeMessages();
    EXPECT_THAT(messages, HasSubstr("over 4096 overlapping ranges"));
    EXPECT_EQ(Lines(messages), 10);
    EXPECT_EQ(Shown(64), 64);
    Unregister({Ref(handles.back()), Ref(handles[0])});
    EXPECT_THAT(TakeMessages(), HasSubstr("index 1 of 2: no region has the handle"));
    mstxMemHeapUnregister(domain, again);
    EXPECT_EQ(Shown(64), 0);
}

TEST_F(Mstx, ABadItemIsSkippedWithOneLineAndTheRestApply) {
    const std::vector<mstxMemRegionHandle_t> handles =
        Register(Heap(0, 1000), {Range(0, 10), Range(990, 20), Range(20, 0), Range(30, 10)});
    EXPECT_EQ(
        TakeMessages(),
        "pinmem: mstxMemRegionsRegister: index 1 of 4: the region 0x3de..0x3f2 (20 B) is not inside its heap "
        "0x0..0x3e8 (1000 B); check its size and its heap\n"
        "pinmem: mstxMemRegionsRegister: index 2 of 4: the region at 0x14 is empty; it needs at least one byte\n");
    EXPECT_TRUE(handles[0] && !handles[1] && !handles[2] && handles[3]);
    Unregister({Ref(handles[0]), Ref(handles[0]), Ref(30)});
    EXPECT_EQ(Lines(TakeMessages()), 1);
    EXPECT_EQ(Shown(0) + Shown(30), 0);
    EXPECT_EQ(Register(Heap(500, 10), {Range(505, 10)})[0], nullptr);
    EXPECT_THAT(TakeMessages(), HasSubstr("not inside its heap 0x1f4"));
}

TEST_F(Mstx, EachBadCallGetsOneLine) {
    const auto said = [](const char *words) {
        const std::string text = TakeMessages();
        return Lines(text) == 1 && text.contains(words) ? testing::AssertionSuccess()
                                                        : testing::AssertionFailure() << text;
    };
    const mstxMemVirtualRangeDesc_t range = Range(64, 64);
    mstxMemHeapDesc_t heap = {};
    mstxMemRegionsRegisterBatch_t batch = {nullptr, MSTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, nullptr, nullptr};
    const mstxMemRegionsUnregisterBatch_t refs = {SIZE_MAX, nullptr};
    EXPECT_TRUE(!mstxDomainCreateA(nullptr) && said("needs a name"));
    EXPECT_TRUE(!mstxDomainCreateA(std::string(1024, 'd').c_str()) && said("1023"));
    EXPECT_TRUE(!mstxMemHeapRegister(domain, nullptr) && said("mstxMemHeapRegister: desc is NULL"));
    EXPECT_TRUE(!mstxMemHeapRegister(domain, &heap) && said("typeSpecificDesc is NULL"));
    EXPECT_TRUE(!Heap(64, 0) && said("empty"));
    heap = {static_cast<mstxMemHeapUsageType>(1), MSTX_MEM_TYPE_VIRTUAL_ADDRESS, &range};
    EXPECT_TRUE(!mstxMemHeapRegister(domain, &heap) && said("usage is 1"));
    EXPECT_TRUE((mstxMemHeapUnregister(domain, nullptr), said("no heap")));
    EXPECT_TRUE((mstxMemRegionsRegister(domain, nullptr), said("desc is NULL")));
    EXPECT_TRUE((mstxMemRegionsRegister(domain, &batch), said("regionDescArray is NULL")));
    EXPECT_TRUE(!Register(reinterpret_cast<mstxMemHeapHandle_t>(&heap), {range})[0] && said("no heap"));
    EXPECT_TRUE((mstxMemRegionsUnregister(domain, nullptr), said("desc is NULL")));
    EXPECT_TRUE((mstxMemRegionsUnregister(domain, &refs), said("above the limit")));
    EXPECT_TRUE((mstxMemPermissionsAssign(domain, nullptr), said("desc is NULL")));
    EXPECT_TRUE((Permit(Ref(64), 8), said("unknown flags")));
    EXPECT_TRUE((mstxDomainDestroy(reinterpret_cast<mstxDomainHandle_t>(8)), said("not a domain")));
    EXPECT_TRUE((mstxMarkA(nullptr, nullptr), said("message is NULL")));
    EXPECT_TRUE((mstxRangeEnd(UINT64_MAX), said("no range")));
    mstxGetToolId(nullptr);
    EXPECT_EQ(Contents(Registry()), "");
}

TEST_F(Mstx, RepeatsAreLimitedAndHideNoOtherMessage) {
    for (int i = 0; i < 1000; i++) Permit(Ref(64), 0);
    const std::string messages = TakeMessages();
    EXPECT_EQ(Lines(messages), 10);
    EXPECT_THAT(messages, testing::EndsWith("(no more of these will be shown)\n"));
    Permit(Ref(64), 8);
    EXPECT_EQ(Lines(TakeMessages()), 1);
}

TEST_F(Mstx, RunningOutOfMemoryGivesANullHandleAndLosesNothingElse) {
    const mstxMemVirtualRangeDesc_t ranges[] = {Range(0, 10), Range(0, 20)};
    long n = 0;
    for (bool fired = true; fired; n++) {
        mstxMemRegionHandle_t handles[2] = {};
        const mstxMemRegionsRegisterBatch_t batch = {nullptr, MSTX_MEM_TYPE_VIRTUAL_ADDRESS, 2, ranges, handles};
        mstxDomainDestroy(domain);
        {
            const FailNthAllocation fault(n);
            if ((domain = mstxDomainCreateA("short"))) mstxMemRegionsRegister(domain, &batch);
            fired = fault.fired();
        }
        EXPECT_EQ(!TakeMessages().contains("out of ordinary memory"), handles[0] && handles[1]);
        EXPECT_EQ(Shown(0), handles[0] ? 10 : handles[1] ? 20 : 0);
    }
    EXPECT_GT(n, 5);
}

TEST_F(Mstx, ThreadsAndForkedChildrenShareADomainSafely) {
    std::atomic<bool> done{false};
    std::atomic<int> rounds{0};
    const mstxMemVirtualRangeDesc_t range = Range(64, 64);
    const auto round = [&] {  // after the first few it needs no malloc, whose lock a sanitizer may not look after
        mstxMemRegionRef_t ref = Ref(nullptr);
        const mstxMemRegionsRegisterBatch_t batch = {nullptr, MSTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, &range, &ref.handle};
        const mstxMemRegionsUnregisterBatch_t refs = {1, &ref};
        mstxMemRegionsRegister(mstxDomainCreateA("atb"), &batch);
        mstxMemRegionsUnregister(domain, &refs);
        mstxDomainDestroy(domain);
        return ref.handle != nullptr;
    };
    const auto work = [&] {
        for (; !done; rounds++) EXPECT_TRUE(round());
    };
    Register(nullptr, {range, range});
    std::thread first(work), second(work);
    while (rounds < 2000) std::this_thread::yield();
    for (int i = 0; i < 10; i++) {
        const pid_t child = fork();
        if (child == 0) alarm(20), _exit(!round());
        int status = -1;
        waitpid(child, &status, 0);
        EXPECT_EQ(status, 0);
    }
    done = true;
    first.join();
    second.join();
    Unregister({Ref(64), Ref(64)});
    EXPECT_EQ(Shown(64), 0);
}

}  // namespace
