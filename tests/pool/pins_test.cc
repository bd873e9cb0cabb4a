// Pinning the caller's memory, and what a forked child may do.
#include <sys/mman.h>

#include <atomic>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "tests/pool/fixture.h"

namespace {

class Pins : public PoolTest {
 protected:
    ~Pins() override { munmap(mine, kSize); }
    static constexpr size_t kSize = MiB;
    char *const mine =
        static_cast<char *>(mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

TEST_F(Pins, AreCountedAndMatchedExactly) {
    void *device;
    ASSERT_OK(pinmem_pin(mine + 1, 5000));
    ASSERT_OK(pinmem_pin(mine + 1, 5000));
    EXPECT_FAILS(pinmem_unpin(mine + 1, 4999), PINMEM_ERR_NOT_FOUND, "exactly");
    EXPECT_FAILS(pinmem_shutdown(), PINMEM_ERR_BUSY, "unpin");
    ASSERT_OK(pinmem_unpin(mine + 1, 5000));
    EXPECT_OK(pinmem_device_pointer(mine + 5000, &device));
    EXPECT_OK(pinmem_record_stream(mine + 1, nullptr));
    ASSERT_OK(pinmem_unpin(mine + 1, 5000));
    EXPECT_FAILS(pinmem_device_pointer(mine + 1, &device), PINMEM_ERR_INVALID_PTR, "");
    EXPECT_FAILS(pinmem_unpin(mine + 1, 5000), PINMEM_ERR_NOT_FOUND, "");
}

TEST_F(Pins, InsideAnotherKeepItPinnedAndPartialOverlapsAreRefused) {
    void *device;
    ASSERT_OK(pinmem_pin(mine + 100, 10000));
    ASSERT_OK(pinmem_pin(mine + 200, 100));
    EXPECT_FAILS(pinmem_pin(mine, 101), PINMEM_ERR_OVERLAP, "an earlier pin");
    EXPECT_FAILS(pinmem_pin(mine + 10099, 2), PINMEM_ERR_OVERLAP, "an earlier pin");
    EXPECT_FAILS(pinmem_pin(mine, kSize), PINMEM_ERR_OVERLAP, "an earlier pin");
    ASSERT_OK(pinmem_unpin(mine + 100, 10000));
    EXPECT_OK(pinmem_device_pointer(mine + 200, &device));
    ASSERT_OK(pinmem_unpin(mine + 200, 100));
}

TEST_F(Pins, InsideABlockMakeItsFreeBusy) {
    for (size_t size : {256UL, 64 * KiB}) {
        char *block = Malloc(size);
        ASSERT_OK(pinmem_pin(block + 8, 100));
        EXPECT_FAILS(pinmem_pin(block + 8, size), PINMEM_ERR_OVERLAP, "the end of a block");
        EXPECT_FAILS(pinmem_free(block), PINMEM_ERR_BUSY, "pinmem_unpin");
        EXPECT_FAILS(pinmem_free_now(block), PINMEM_ERR_BUSY, "pinmem_unpin");
        EXPECT_FAILS(pinmem_free_async(block, nullptr), PINMEM_ERR_BUSY, "pinmem_unpin");
        ASSERT_OK(pinmem_unpin(block + 8, 100));
        ASSERT_OK(pinmem_free_now(block));
        EXPECT_FAILS(pinmem_pin(block, 8), PINMEM_ERR_OVERLAP, "a pool's memory");
    }
}

TEST_F(Pins, OfWhatIsNoRangeAreRefused) {
    EXPECT_FAILS(pinmem_pin(nullptr, 1), PINMEM_ERR_ARGUMENT, "not a range");
    EXPECT_FAILS(pinmem_pin(mine, 0), PINMEM_ERR_ARGUMENT, "not a range");
    EXPECT_FAILS(pinmem_pin(mine, SIZE_MAX - 1), PINMEM_ERR_ARGUMENT, "not a range");
    if (kGpu || !MlockWorks()) return;
    const size_t before = ProcessStatus("VmLck");
    munmap(mine + kSize / 2, PageSize());
    EXPECT_FAILS(pinmem_pin(mine, kSize), PINMEM_ERR_INVALID_PTR, "mapped");
    EXPECT_EQ(ProcessStatus("VmLck"), before);
}

TEST_F(Pins, LockExactlyThePagesThatSomeRangeStillNeeds) {
    if (kGpu || !MlockWorks()) GTEST_SKIP() << "needs the real mlock";
    const size_t before = ProcessStatus("VmLck"), piece = PageSize() * 5 / 8;
    std::mt19937 random(1);
    std::set<size_t> pinned;
    for (int step = 0; step < 500 || !pinned.empty(); step++) {
        const size_t at = step < 500 ? random() % 20 * piece : *pinned.begin();
        ASSERT_OK(pinned.insert(at).second ? pinmem_pin(mine + at, piece)
                                           : (pinned.erase(at), pinmem_unpin(mine + at, piece)));
        std::set<size_t> pages;
        for (size_t start : pinned) pages.insert({start / PageSize(), (start + piece - 1) / PageSize()});
        ASSERT_EQ(ProcessStatus("VmLck") - before, pages.size() * PageSize());
    }
}

TEST_F(Pins, FromManyThreadsOnSharedPagesAllSucceed) {
    std::vector<std::thread> threads;
    for (size_t i = 0; i < 4; i++) {
        threads.emplace_back([&, range = mine + i / 2 * 1000] {
            for (int step = 0; step < 300; step++) {
                ASSERT_OK(pinmem_pin(range, 1000));
                ASSERT_OK(pinmem_unpin(range, 1000));
            }
        });
    }
    for (std::thread &thread : threads) thread.join();
}

using Fork = Pins;

TEST_F(Fork, AChildFreesWhatItInheritedAndGetsFreshMemoryOrAClearRefusal) {
    Pool pool(MiB, MiB);
    char *small = Malloc(64), *large = Malloc(MiB, pool), *pinned = Malloc(64);
    ASSERT_OK(pinmem_pin(mine, kSize));
    ASSERT_OK(pinmem_pin(pinned, 64));
    InForkedChild([&] {
        EXPECT_EQ(Stats(pool).pinned_bytes, 0U);
        EXPECT_OK(pinmem_free(small));
        void *fresh;
        if (kGpu) {
            EXPECT_FAILS(pinmem_malloc(&fresh, 64), PINMEM_ERR_FORKED, "fork before");
            EXPECT_FAILS(pinmem_pin(mine, kSize), PINMEM_ERR_FORKED, "fork before");
        } else {
            fresh = Malloc(MiB, pool);
            EXPECT_NE(fresh, large);
            EXPECT_NE(Malloc(64), small);
            if (MlockWorks()) EXPECT_GE(ProcessStatus("VmLck"), MiB);
        }
        EXPECT_OK(pinmem_free_async(large, nullptr));
        EXPECT_FAILS(pinmem_free(large), PINMEM_ERR_INVALID_PTR, "");
        EXPECT_OK(pinmem_free_now(pinned));
        EXPECT_OK(pinmem_unpin(pinned, 64));
        EXPECT_OK(pinmem_unpin(mine, kSize));
        EXPECT_EQ(Stats(pool).live_blocks, kGpu ? 0U : 1U);
    });
    EXPECT_OK(pinmem_unpin(mine, kSize));
    EXPECT_OK(pinmem_unpin(pinned, 64));
    for (char *block : {small, large, pinned}) EXPECT_OK(pinmem_free(block));
}

TEST_F(Fork, HandlersFromBeforeTheFirstCallMayUseThePool) {
    InNewProcess([] {
        static char *block;
        const auto count = [] { EXPECT_EQ(Stats().live_blocks, 1U); };
        ASSERT_EQ(pthread_atfork(count, count, [] { EXPECT_OK(pinmem_free(block)); }), 0);
        block = Malloc(64);
        alarm(30);
        InForkedChild([] { EXPECT_FAILS(pinmem_free(block), PINMEM_ERR_INVALID_PTR, ""); });
        EXPECT_OK(pinmem_free(block));
    });
}

TEST_F(Fork, AChildNeverDeadlocksWhateverOtherThreadsWereDoing) {
    char *inherited = Malloc(10000);
    std::atomic<bool> warm{false}, stop{false};
    std::thread busy([&] {
        for (size_t step = 0; !stop; step++) {
            EXPECT_OK(pinmem_free_async(Malloc(step * 997 % 30000), nullptr));
            // The sanitizers' own allocators can deadlock in a child, so there this thread must not call malloc.
            if (step % 64 || !MlockWorks()) warm = step > 2000;
            if (step % 64 || !MlockWorks()) continue;
            EXPECT_OK(pinmem_pool_trim(nullptr, 0));
            EXPECT_OK(pinmem_pin(mine, 100));
            EXPECT_OK(pinmem_unpin(mine, 100));
        }
    });
    while (!warm) std::this_thread::yield();
    for (int i = 0; i < 20; i++) {
        InForkedChild([&] {
            EXPECT_OK(pinmem_free(inherited));
            if (!kGpu) EXPECT_OK(pinmem_pin(mine, 100));
            if (!kGpu) EXPECT_OK(pinmem_free(Malloc(10000)));
            EXPECT_OK(pinmem_pool_trim(nullptr, 0));
        });
    }
    stop = true;
    busy.join();
    EXPECT_OK(pinmem_free(inherited));
}

}  // namespace
