// Kills a rank before each of its writes to shared memory in turn, which leaves every state that a death can. The
// memory is kept read-only, and the CPU's trap flag lets one instruction at a time through.
#include <ucontext.h>

#include <atomic>
#include <fstream>

#include "tests/grp/processes.h"
#include "tests/grp/ranks.h"

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define THREAD_SANITIZER
#endif
#endif

// ThreadSanitizer makes the atomic writes itself, under locks that its signal handling needs.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(THREAD_SANITIZER)

namespace {

std::vector<std::pair<void *, size_t>> mappings;
int writes_left;

void Protect(int access) {
    for (auto [start, size] : mappings) mprotect(start, size, access);
}

void OnSignal(int number, siginfo_t * /*info*/, void *context) {
    constexpr greg_t kTrapFlag = 0x100;
    Protect(number == SIGSEGV ? PROT_READ | PROT_WRITE : PROT_READ);
    if (number == SIGSEGV && writes_left-- == 0) raise(SIGKILL);
    static_cast<ucontext_t *>(context)->uc_mcontext.gregs[REG_EFL] ^= kTrapFlag;
}

void DieAfter(int writes) {
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        if (!line.contains("pinmem-grp")) continue;
        const uintptr_t start = std::stoul(line, nullptr, 16),
                        end = std::stoul(line.substr(line.find('-') + 1), nullptr, 16);
        mappings.emplace_back(reinterpret_cast<void *>(start), end - start);
    }
    struct sigaction action = {};
    action.sa_sigaction = OnSignal;
    action.sa_flags = SA_SIGINFO;
    for (int number : {SIGSEGV, SIGTRAP}) sigaction(number, &action, nullptr);
    writes_left = writes;
    Protect(PROT_READ);
}

// A thread dies holding the ruin. Its latch sends the first block to the table. The others take one latch, two narrow
// ones, and a wide one.
constexpr size_t kRuin = 1024, kRuinBytes = 24, kBytes = 512 << 10;
struct Block {
    size_t at, doubles;
};
constexpr Block kBlocks[] = {{0, 19}, {64 << 10, 19}, {(132 << 10) - 80, 19}, {256 << 10, 2048}};
constexpr int kSteps = std::size(kBlocks) + 1;

void Work(pinmem_grp *grp, int writes, std::atomic<int> &step) {
    void *data;
    EXPECT_EQ(GetDouble(grp, 0), 0);
    std::thread([&] { EXPECT_OK(pinmem_grp_obtain_readwrite(grp, kRuin, kRuinBytes, &data)); }).join();
    const std::vector<double> ones(kBlocks[0].doubles, 1);
    DieAfter(writes);
    for (const Block &block : kBlocks) {
        if (block.doubles == ones.size()) {
            EXPECT_OK(pinmem_grp_sum_reduction(grp, ones.data(), block.at / 8, block.doubles));
        } else {
            Held held(grp, block.at, 8 * block.doubles);
            held.doubles()[0] = held.doubles()[block.doubles - 1] = 1;
        }
        step++;
    }
    EXPECT_OK(pinmem_grp_clear_damage(grp, kRuin + 8, 8));
    step++;
    Protect(PROT_READ | PROT_WRITE);
    raise(SIGKILL);
}

// Returns whether the block is damaged, which only the one that was being changed may be.
bool CheckBlock(pinmem_grp *grp, int index, int step) {
    const Block &block = kBlocks[index];
    std::vector<double> seen(block.doubles);
    const pinmem_status status = pinmem_grp_get(grp, block.at, 8 * block.doubles, seen.data());
    if (index == step && status == PINMEM_ERR_DAMAGED) return true;
    EXPECT_OK(status);
    EXPECT_EQ(seen.front(), seen.back()) << "block " << index << " is torn";
    if (index != step) EXPECT_EQ(seen.front(), index < step);
    return false;
}

TEST(Kill, BeforeEachWriteInTurnEveryBlockIsRightOrDamaged) {
    int damages[kSteps - 1] = {};
    for (int writes = 0, reached = 0; reached < kSteps && !HasFailure(); writes++) {
        SCOPED_TRACE("after " + std::to_string(writes) + " writes");
        const std::string name = FreshName();
        const pinmem_grp_options options = Impatient(10000);
        Shared<std::atomic<int>> step;
        pinmem_grp *grp;
        auto open = [&](int rank) {
            ASSERT_OK(pinmem_grp_open(name.c_str(), rank, 2, &options, &grp));
            ASSERT_OK(pinmem_grp_set_localsize(grp, kBytes / 2));
        };
        Child victim([&] {
            open(1);
            Work(grp, writes, *step);
        });
        open(0);
        siginfo_t death;
        waitid(P_PID, victim.pid(), &death, WEXITED | WNOWAIT);
        victim.Kill();
        ASSERT_EQ(death.si_status, SIGKILL);
        reached = *step;

        const void *seen;
        for (size_t at : {kRuin, kRuin + 16})
            EXPECT_FAILS(pinmem_grp_obtain_readonly(grp, at, 8, &seen), PINMEM_ERR_DAMAGED, "");
        for (int index = 0; index < kSteps - 1; index++) damages[index] += CheckBlock(grp, index, reached);
        EXPECT_OK(pinmem_grp_clear_damage(grp, 0, kBytes));
        {
            Held all(grp, 0, kBytes);
            for (size_t at = 8192; at < kBytes; at += 8192)
                EXPECT_FAILS(pinmem_grp_put(grp, at, 1, "x"), PINMEM_ERR_DEADLOCK, "");
        }
        EXPECT_FALSE(Printed(grp).contains(" by rank "));
        EXPECT_OK(pinmem_grp_close(grp));
    }
    for (int index = 0; index < kSteps - 1; index++) EXPECT_GT(damages[index], 1) << "block " << index;
}

}  // namespace

#endif
