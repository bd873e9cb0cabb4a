// Kills ranks with SIGKILL, at chosen moments and at random ones. PINMEM_TEST_KILLS sets how many of the latter.
#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>

#include "tests/grp/processes.h"
#include "tests/grp/ranks.h"

namespace {

using Clock = std::chrono::steady_clock;

int Kills() {
    const char *text = std::getenv("PINMEM_TEST_KILLS");
    return text ? std::stoi(text) : 48;
}

pinmem_grp *Open(const std::string &name, int rank, int nranks, size_t bytes, pinmem_grp_options options = {}) {
    pinmem_grp *grp = nullptr;
    EXPECT_OK(pinmem_grp_open(name.c_str(), rank, nranks, &options, &grp));
    EXPECT_OK(pinmem_grp_set_localsize(grp, bytes));
    return grp;
}

void ExpectNothingLeft(const std::string &name) {
    std::ifstream sockets("/proc/net/unix");
    for (std::string line; std::getline(sockets, line);) EXPECT_FALSE(line.contains(name)) << line;
    std::error_code absent;
    for (const auto &file : std::filesystem::directory_iterator("/dev/shm", absent)) {
        EXPECT_FALSE(file.path().string().contains("pinmem")) << file.path();
    }
}

TEST(Kill, AHolderLeavesExactlyItsBytesDamaged) {
    for (size_t size : {8, 1 << 20}) {
        const std::string name = FreshName();
        Child victim([&] {
            pinmem_grp *grp = Open(name, 1, 2, 1 << 20);
            Held held(grp, 16, size);
            EXPECT_OK(pinmem_grp_sync(grp));
            pause();
        });
        pinmem_grp *grp = Open(name, 0, 2, 1 << 20);
        EXPECT_OK(pinmem_grp_sync(grp));
        victim.Kill();
        const void *seen;
        EXPECT_FAILS(pinmem_grp_obtain_readonly(grp, 0, 17, &seen), PINMEM_ERR_DAMAGED, "rank 1");
        EXPECT_EQ(GetDouble(grp, 8) + GetDouble(grp, 16 + size), 0);
        EXPECT_FAILS(pinmem_grp_sync(grp), PINMEM_ERR_PEER_LOST, "rank 1 has died");
        EXPECT_OK(pinmem_grp_clear_damage(grp, 16, size));
        EXPECT_EQ(GetDouble(grp, 16), 0);
        EXPECT_OK(pinmem_grp_close(grp));
    }
}

// exit() runs the thread's clean-up, which SIGKILL does not.
TEST(Kill, ARankThatExitsFromASignalHandlerInTheMiddleOfAPutLeavesDamage) {
    for (size_t size : {8, 1 << 20}) {
        const std::string name = FreshName();
        Child victim([&] {
            pinmem_grp *grp = Open(name, 1, 2, 1 << 20);
            signal(SIGSEGV, [](int) { std::exit(0); });  // NOLINT(bugprone-signal-handler): as many programs do
            EXPECT_OK(
                pinmem_grp_put(grp, 16, size, mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)));
        });
        pinmem_grp *grp = Open(name, 0, 2, 1 << 20, Impatient(10000));
        EXPECT_FAILS(pinmem_grp_sync(grp), PINMEM_ERR_PEER_LOST, "rank 1 has died");
        victim.Kill();
        double value;
        const void *seen;
        ASSERT_TRUE(HasStatus(pinmem_grp_obtain_readonly(grp, 16, 8, &seen), PINMEM_ERR_DAMAGED, "rank 1"));
        EXPECT_FAILS(pinmem_grp_get(grp, 16, 8, &value), PINMEM_ERR_DAMAGED, "rank 1");
        EXPECT_OK(pinmem_grp_close(grp));
    }
}

TEST(Kill, AWaiterLeavesNoDamageAndNoPlaceInTheQueue) {
    const std::string name = FreshName();
    Child victim([&] {
        pinmem_grp *grp = Open(name, 1, 2, 8);
        EXPECT_OK(pinmem_grp_sync(grp));
        Held held(grp, 0, 16);
    });
    pinmem_grp *grp = Open(name, 0, 2, 8);
    {
        Held held(grp, 0, 8);
        EXPECT_OK(pinmem_grp_sync(grp));
        AwaitPrinted(grp, "awaited by rank 1");
        victim.Kill();
    }
    EXPECT_EQ(*Held(grp, 0, 16).doubles(), 0);
    EXPECT_OK(pinmem_grp_close(grp));
}

TEST(Kill, ARankIsLostWithinASecondThoughAChildOfItLives) {
    const std::string name = FreshName();
    int lifeline[2];
    ASSERT_EQ(pipe(lifeline), 0);
    Child victim([&] {
        pinmem_grp *grp = Open(name, 1, 2, 8);
        close(lifeline[1]);
        char byte;
        if (fork() == 0) _exit(static_cast<int>(read(lifeline[0], &byte, 1)));
        EXPECT_OK(pinmem_grp_sync(grp));
        pause();
    });
    pinmem_grp *grp = Open(name, 0, 2, 8, Impatient(1000));
    EXPECT_OK(pinmem_grp_sync(grp));
    victim.Kill();
    EXPECT_FAILS(pinmem_grp_sync(grp), PINMEM_ERR_PEER_LOST, "rank 1 has died");
    EXPECT_OK(pinmem_grp_close(grp));
    for (int fd : lifeline) close(fd);
}

constexpr int kTrio = 3;

struct Scene {
    std::atomic<int> ready, stopped;
    std::atomic<bool> killed;
    std::atomic<long> updates[kTrio][8];
};

// Starts three ranks, and kills one at a random time after `ready` of them have said that they are.
void KillAtRandom(int kills, int ready, int within_us,
                  const std::function<void(const std::string &, int, Scene &)> &body) {
    std::mt19937 random(kills);
    for (int kill = 0; kill < kills && !testing::Test::HasFailure(); kill++) {
        const std::string name = FreshName();
        Shared<Scene> scene;
        std::vector<Child> ranks = Children(kTrio, [&](int rank) { body(name, rank, *scene); });
        const auto give_up = Clock::now() + std::chrono::seconds(30);
        while (scene->ready < ready && Clock::now() < give_up) usleep(100);
        usleep(random() % within_us);
        ranks[random() % kTrio].Kill();
        scene->killed = true;
        ranks.clear();
        ExpectNothingLeft(name);
    }
}

TEST(Kill, WhileJoiningNobodyHangs) {
    KillAtRandom(Kills() / 8, kTrio, 1500, [](const std::string &name, int rank, Scene &scene) {
        pinmem_grp_options options = {};
        options.join_timeout_ms = 150;
        pinmem_grp *grp;
        for (scene.ready++; scene.ready < kTrio;) std::this_thread::yield();
        pinmem_status status;
        while ((status = pinmem_grp_open(name.c_str(), rank, kTrio, &options, &grp)) == PINMEM_OK)
            EXPECT_OK(pinmem_grp_close(grp));
        EXPECT_TRUE(status == PINMEM_ERR_PEER_LOST || status == PINMEM_ERR_TIMEOUT) << pinmem_last_error();
    });
}

TEST(Kill, WhileResizingOrSyncingTheSurvivorsAgreeAndKeepTheirBytes) {
    KillAtRandom(Kills() * 3 / 8, kTrio, 2000, [](const std::string &name, int rank, Scene &scene) {
        pinmem_grp *grp = Open(name, rank, kTrio, 8);
        scene.ready++;
        long round = 0;
        pinmem_status status = PINMEM_OK;
        size_t bytes = 8;
        while (status == PINMEM_OK) {
            *static_cast<double *>(pinmem_grp_localdata(grp)) = static_cast<double>(++round);
            const size_t next = round % 30 ? bytes : 8 * (1 + round % 7001);
            status = round % 30 ? pinmem_grp_sync(grp) : pinmem_grp_set_localsize(grp, next);
            if (status == PINMEM_OK) bytes = next;
        }
        EXPECT_FAILS(status, PINMEM_ERR_PEER_LOST, "has died");
        EXPECT_EQ(pinmem_grp_totalsize(grp), kTrio * bytes);
        EXPECT_EQ(GetDouble(grp, rank * bytes), round);
        scene.updates[rank][0] = round;
        for (const auto &other : scene.updates)
            EXPECT_TRUE(other[0] == 0 || other[0] == round) << "the ranks stopped at different collectives";
        EXPECT_OK(pinmem_grp_close(grp));
    });
}

// Each update adds 1 to the whole of one or two blocks. Some pairs are too large for latches, and so go to the table.
TEST(Kill, WhileHoldingOrWaitingEveryBlockIsRightOrDamaged) {
    static constexpr size_t kEdges[] = {0, 2, 5, 600, 1200, 20000, 42000}, kBlocks = std::size(kEdges) - 1;
    KillAtRandom(Kills() / 2, kTrio, 3000, [](const std::string &name, int rank, Scene &scene) {
        pinmem_grp *grp = Open(name, rank, kTrio, kEdges[kBlocks] * sizeof(double) / kTrio);
        std::vector<double> ones(kEdges[kBlocks], 1), seen = ones;
        std::mt19937 random(std::random_device{}());
        const size_t reach = name.back() % 2 ? kBlocks : 3;
        scene.ready++;
        for (int after = 0; after < 50; after += scene.killed) {
            const size_t first = random() % reach, last = std::min(first + 1 + random() % 2, kBlocks),
                         kind = random() % 3;
            const size_t at = kEdges[first], count = kEdges[last] - at;
            void *data;
            const pinmem_status status = kind == 0   ? pinmem_grp_sum_reduction(grp, ones.data(), at, count)
                                         : kind == 1 ? pinmem_grp_obtain_readwrite(grp, 8 * at, 8 * count, &data)
                                                     : pinmem_grp_get(grp, 8 * at, 8 * count, seen.data());
            if (status == PINMEM_ERR_DAMAGED) continue;
            ASSERT_OK(status);
            if (kind == 1) {
                for (size_t i = 0; i < count; i++) static_cast<double *>(data)[i]++;
                ASSERT_OK(pinmem_grp_release_readwrite(grp, data, 8 * at, 8 * count));
            }
            for (size_t block = first; block < last && kind != 2; block++) scene.updates[rank][block]++;
        }
        for (scene.stopped++; scene.stopped < kTrio - 1;) std::this_thread::yield();
        int damaged = 0;
        for (size_t block = 0; block < kBlocks; block++) {
            const long count = static_cast<long>(kEdges[block + 1] - kEdges[block]);
            const pinmem_status status = pinmem_grp_get(grp, 8 * kEdges[block], 8 * count, seen.data());
            damaged += status == PINMEM_ERR_DAMAGED;
            if (status == PINMEM_ERR_DAMAGED) continue;
            ASSERT_OK(status);
            EXPECT_EQ(std::count(seen.begin(), seen.begin() + count, seen[0]), count)
                << "block " << block << " is torn";
            double uncounted = seen[0];
            for (const auto &updates : scene.updates) uncounted -= static_cast<double>(updates[block]);
            EXPECT_TRUE(uncounted == 0 || uncounted == 1) << uncounted;  // the victim may not have counted its last
        }
        EXPECT_LE(damaged, 2);
        EXPECT_OK(pinmem_grp_close(grp));
    });
}

}  // namespace

// ThreadSanitizer misses a lock that pthread_mutex_timedlock takes over from a dead owner, and objects to its unlock.
// NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer chooses the name
extern "C" const char *__tsan_default_suppressions() {
    return "mutex:pinm_table_unlock\n";
}
