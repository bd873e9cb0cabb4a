// Lookups that race with changes, or interrupt them; fork; and the start and end of a process.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <functional>
#include <random>
#include <thread>

#include "tests/registry/fixture.h"
#include "tests/registry/internals.h"

namespace {

// Each cell of 64 bytes has its own role, so that a reader can tell a wrong answer without knowing the writer's state.
// One in 97 always holds a region, of 32 bytes or more. The others' regions come and go, and have 16 bytes. Bytes from
// 48 on are registered only by batches that fail.
constexpr uint64_t kCells = 6000, kCell = 64, kSteady = 97;

class RegistryRace : public InDomain {
 protected:
    void SetUp() override {
        InDomain::SetUp();
        ASSERT_OK(Register(0, Ranges(0, kSteady * kCell, 32, (kCells - 1) / kSteady + 1)));
    }

    // Fills the cells from `first`, every `step`th, and empties them, so that leaves and branches split and join.
    void Churn(std::mt19937 &random, uint64_t first = 0, uint64_t step = 1) {
        std::vector<pinmem_range> ranges;
        for (uint64_t cell = first; cell < kCells; cell += step) {
            if (cell % kSteady) ranges.push_back({At(cell * kCell), 16});
        }
        if (random() % 4) std::ranges::shuffle(ranges, random);
        for (size_t at = 0, count; at < ranges.size(); at += count) {
            count = std::min<size_t>(ranges.size() - at, random() % 2 ? 1 : random() % 40);
            ASSERT_OK(pinmem_regions_register(domain, 0, &ranges[at], count, nullptr));
            if (random() % 8) continue;
            const uint64_t steady = random() % (kCells / kSteady) * kSteady * kCell;
            ASSERT_OK(pinmem_region_resize(domain, pinmem_ref_pointer(At(steady)), 32 + random() % 16));
            std::vector<pinmem_range> doomed = Ranges(steady + 48, kCell, 16, 30);
            doomed.push_back({At(steady), 1});
            ASSERT_EQ(Register(0, doomed), PINMEM_ERR_OVERLAP);
            ASSERT_EQ(Unregister({pinmem_ref_pointer(At(steady)), pinmem_ref_handle(0)}), PINMEM_ERR_NOT_FOUND);
        }
        if (random() % 4) std::ranges::shuffle(ranges, random);
        for (const pinmem_region_ref &ref : Refs(ranges)) ASSERT_OK(pinmem_regions_unregister(domain, &ref, 1));
    }

    // How many lookups are wrong, of those for each steady cell and for one other after it.
    int CountWrongLookups(uint64_t salt) {
        int wrong = 0;
        for (uint64_t steady = 0; steady < kCells; steady += kSteady) {
            pinmem_range range;
            pinmem_region_find(domain, At(steady * kCell + 31), &range);
            wrong += range.ptr != At(steady * kCell) || range.size < 32 || range.size > 48;
            wrong += pinmem_region_check(domain, At(steady * kCell), 32, PINMEM_ACCESS_WRITE) != PINMEM_OK;
            const uint64_t other = (steady + 1 + salt % 29) * kCell;
            if (pinmem_region_find(domain, At(other + 8), &range) == PINMEM_OK) {
                wrong += range.ptr != At(other) || range.size != 16;
            }
            wrong += SizeAt(domain, other + 50) != 0;
        }
        return wrong;
    }
};

TEST_F(RegistryRace, ReadersSeeNothingWrongWhileTwoWritersWork) {
    for (unsigned version = 0; UseSearch(version); version++) {
        std::atomic<int> writers{2}, wrong{0};
        std::atomic<uint64_t> sweeps{0};
        const auto write = [&](unsigned which) {
            std::mt19937 random(which);
            for (int round = 0; (round < 12 || sweeps < 3000) && !HasFailure(); round++) Churn(random, which, 2);
            writers--;
        };
        const auto read = [&] {
            while (writers) wrong += CountWrongLookups(sweeps++);
        };
        std::thread threads[] = {std::thread(read), std::thread(write, 0), std::thread(read), std::thread(write, 1)};
        for (std::thread &thread : threads) thread.join();
        EXPECT_EQ(wrong, 0) << "search " << version;
    }
}

std::function<void()> on_signal;
std::atomic<int> signals;

// With each version of the search, repeats `work` while `handler` interrupts it a few thousand times.
void Interrupt(const std::function<void()> &work, std::function<void()> handler) {
    on_signal = std::move(handler);
    std::signal(SIGALRM, [](int) { on_signal(), signals++; });
    for (unsigned version = 0; UseSearch(version); version++) {
        std::atomic<bool> done{false};
        std::thread alarm([&, worker = pthread_self()] {
            for (int seen = -1; !done; usleep(1)) {
                if (seen != signals) seen = signals, pthread_kill(worker, SIGALRM);
            }
        });
        for (const int goal = signals + 2000; signals < goal && !testing::Test::HasFailure();) work();
        done = true;
        alarm.join();
    }
    std::signal(SIGALRM, SIG_IGN);
}

// The handler freezes the writer wherever it is. A lookup that waited for it would never return.
TEST_F(RegistryRace, ASignalHandlerGetsRightAnswersInTheMiddleOfAChange) {
    std::mt19937 random(1);
    std::atomic<int> wrong{0};
    Interrupt([&] { Churn(random); }, [&] { wrong += CountWrongLookups(signals); });
    EXPECT_EQ(wrong, 0);
}

// Here the handler freezes the reader, and gives the slot that it may be reading to another region.
TEST_F(RegistryRace, ALookupThatIsOvertakenNeverMixesTwoRegions) {
    const pinmem_range ranges[] = {{At(100), 10}, {At(70), 50}};
    ASSERT_OK(Register(0, {ranges[0]}));
    std::atomic<int> current{0};
    const auto look = [&] {
        for (int i = 0; i < 1000; i++) {
            pinmem_range range;
            pinmem_region_find(domain, At(105), &range);
            ASSERT_TRUE(range.ptr == At(100) ? range.size == 10 : range.ptr == At(70) && range.size == 50);
        }
    };
    Interrupt(look, [&] {
        const pinmem_region_ref ref = pinmem_ref_pointer(ranges[current].ptr);
        pinmem_regions_unregister(domain, &ref, 1);
        pinmem_regions_register(domain, 0, &ranges[current ^= 1], 1, nullptr);
    });
}

// The region is by turns large and writable, and never both.
TEST_F(RegistryRace, ALookupThatIsOvertakenNeverMixesAnOldSizeWithNewRights) {
    const pinmem_region_ref ref = pinmem_ref_handle(Region(0, 100, 64));
    std::atomic<bool> large{false};
    const auto look = [&] {
        for (int i = 0; i < 1000; i++) {
            unsigned access;
            const size_t size = SizeAndAccessAt(domain, 100, &access);
            ASSERT_FALSE(size > 64 && access & PINMEM_ACCESS_WRITE);
        }
    };
    Interrupt(look, [&] {
        large = !large;
        if (large) pinmem_region_set_access(domain, ref, PINMEM_ACCESS_READ);
        pinmem_region_resize(domain, ref, large ? 4096 : 64);
        if (!large) pinmem_region_set_access(domain, ref, PINMEM_ACCESS_WRITE);
    });
}

TEST_F(RegistryRace, AForkedChildFindsEveryDomainWholeAndUnlocked) {
    std::vector<pinmem_domain *> many(100);  // more locks than ThreadSanitizer lets one thread hold
    for (size_t i = 0; i < many.size(); i++) ASSERT_OK(pinmem_domain_open(std::to_string(i).c_str(), &many[i]));
    const std::vector<pinmem_range> batch = Ranges(kCells * kCell, 8, 8, 300);
    const std::vector<pinmem_region_ref> refs = Refs(batch);
    ASSERT_OK(Register(0, batch));  // so that neither the writer nor a child needs malloc, whose lock a sanitizer may
    ASSERT_OK(Unregister(refs));    // not look after
    std::atomic<int> rounds{0};
    std::atomic<bool> done{false};
    std::thread writer([&] {
        for (; !done; rounds++) EXPECT_TRUE(Register(0, batch) == PINMEM_OK && Unregister(refs) == PINMEM_OK);
    });
    while (!rounds) std::this_thread::yield();
    for (int i = 0; i < 12; i++) {
        const pid_t child = fork();
        if (child == 0) {
            std::signal(SIGALRM, SIG_DFL);
            alarm(20);
            const pinmem_status status = SizeAt(domain, kCells * kCell) ? Unregister(refs) : Register(0, batch);
            _exit(status != PINMEM_OK || CountWrongLookups(0) || pinmem_domain_close(many[0]) != PINMEM_OK);
        }
        int status = -1;
        waitpid(child, &status, 0);
        EXPECT_EQ(status, 0);
    }
    done = true;
    writer.join();
    for (pinmem_domain *one : many) EXPECT_OK(pinmem_domain_close(one));
}

TEST_F(RegistryRace, DomainsOpenAndCloseWhileOthersAreDescribedAndReported) {
    std::atomic<bool> done{false};
    const auto use = [&](uint64_t at) {
        for (pinmem_domain *shared; !done;) {
            pinmem_heap heap;
            pinmem_heap_info info;
            ASSERT_OK(pinmem_domain_open("shared", &shared));
            ASSERT_OK(pinmem_heap_register(shared, At(at), 8, "heap", &heap));
            ASSERT_OK(pinmem_heap_describe(shared, At(at), &info));
            ASSERT_STREQ(info.name, "heap");
            ASSERT_OK(pinmem_heap_unregister(shared, heap));
            ASSERT_OK(pinmem_domain_close(shared));
        }
    };
    std::thread first(use, 8), second(use, 16);
    FILE *out = std::fopen("/dev/null", "w");
    for (int i = 0; i < 500; i++) ReportRegistry(out);
    std::fclose(out);
    done = true;
    first.join();
    second.join();
}

bool UseTheRegistryBriefly() {
    const std::vector<pinmem_range> ranges = Ranges(4096, 64, 32, 100);
    return pinmem_regions_register(nullptr, 0, ranges.data(), 100, nullptr) == PINMEM_OK &&
           SizeAt(nullptr, 4096 + 64 * 99) == 32 &&
           pinmem_regions_unregister(nullptr, Refs(ranges).data(), 100) == PINMEM_OK;
}

bool worked_at_start;

// The earliest and the latest that a program can run.
__attribute__((constructor(101))) void AtStart() {
    worked_at_start = UseTheRegistryBriefly();
}

__attribute__((destructor(101))) void AtEnd() {
    if (!UseTheRegistryBriefly()) _exit(1);
}

TEST(RegistryLifetime, WorksInStaticConstructorsAndDestructors) {
    EXPECT_TRUE(worked_at_start);
}

}  // namespace
