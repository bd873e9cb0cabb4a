// Joining and leaving a group on one machine.
#include <pinmem/pinmem.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <map>

#include "tests/grp/processes.h"
#include "tests/grp/ranks.h"
#include "tests/support/faults.h"
#include "tests/support/trace.h"

extern "C" {
#include "src/grp/hello.h"
#include "src/grp/sum.h"
}

namespace {

pinmem_grp_options JoinWithin(unsigned milliseconds) {
    pinmem_grp_options options = {};
    options.join_timeout_ms = milliseconds;
    return options;
}

// Every rank adds 1 to the first double.
void CheckWorks(pinmem_grp *grp) {
    const double one = 1;
    ASSERT_OK(pinmem_grp_set_localsize(grp, 8));
    EXPECT_OK(pinmem_grp_sum_reduction(grp, &one, 0, 1));
    EXPECT_OK(pinmem_grp_sync(grp));
    EXPECT_EQ(GetDouble(grp, 0), pinmem_grp_n(grp));
    EXPECT_OK(pinmem_grp_close(grp));
}

void JoinAndCheck(const std::string &name, int rank, int nranks) {
    pinmem_grp *grp;
    ASSERT_OK(pinmem_grp_open(name.c_str(), rank, nranks, nullptr, &grp));
    CheckWorks(grp);
}

std::string Slurp(const char *path) {
    std::ifstream file(path);
    return {std::istreambuf_iterator<char>(file), {}};
}

// Connects as any program could, once a rank holds the name.
int Connect(const sockaddr_un &address, socklen_t length) {
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    while (connect(fd, reinterpret_cast<const sockaddr *>(&address), length) != 0) Sleep(1);
    return fd;
}

TEST(Join, SixtyFourRanksWork) {
    const std::string name = FreshName();
    Children(64, [&](int rank) { JoinAndCheck(name, rank, 64); });
}

TEST(Join, ThreadsMayBeRanks) {
    const std::string name = FreshName();
    std::vector<std::thread> ranks(3);
    for (int rank = 0; rank < 3; rank++) ranks[rank] = std::thread(JoinAndCheck, name, rank, 3);
    for (std::thread &rank : ranks) rank.join();
}

TEST(Join, ANameIsAnyTextAndIsFreeOnceAllHaveJoined) {
    const std::string name = std::string(300, '/') + "%s\n\xff " + FreshName();
    Children(3, [&](int rank) {
        pinmem_grp *groups[10];
        for (pinmem_grp *&grp : groups) ASSERT_OK(pinmem_grp_open(name.c_str(), rank, 3, nullptr, &grp));
        for (pinmem_grp *grp : groups) CheckWorks(grp);
    });
}

TEST(Join, ADuplicateRankFailsBoth) {
    const std::string name = FreshName();
    Children(2, [&](int) {
        pinmem_grp *grp;
        EXPECT_FAILS(pinmem_grp_open(name.c_str(), 1, 3, nullptr, &grp), PINMEM_ERR_ARGUMENT, "rank 1 joined twice");
        EXPECT_EQ(grp, nullptr);
    });
}

// Waits until this many sockets have the name: the host's, and one for each guest in line.
void AwaitSockets(const std::string &name, int wanted) {
    for (int count = 0; count != wanted; Sleep(1)) {
        std::ifstream sockets("/proc/net/unix");
        count = 0;
        for (std::string line; std::getline(sockets, line);) count += line.contains(name);
    }
}

TEST(Join, ADuplicateRankFailsThoseInLineBehindItToo) {
    const std::string name = FreshName();
    const pinmem_grp_options options = JoinWithin(10000);
    std::vector<Child> ranks;
    ranks.reserve(4);
    for (int rank : {0, 0, 1, 2}) {
        ranks.emplace_back([&] {
            pinmem_grp *grp;
            EXPECT_FAILS(pinmem_grp_open(name.c_str(), rank, 4, &options, &grp), PINMEM_ERR_ARGUMENT,
                         "rank 0 joined twice");
        });
        AwaitSockets(name, static_cast<int>(ranks.size()));
        if (ranks.size() > 1) continue;
        sockaddr_un address;
        const int fd = Connect(address, pinm_hello_address(name.c_str(), &address));
        char reply;
        EXPECT_EQ(write(fd, "ready?", 6) + read(fd, &reply, 1), 6);
        close(fd);
        AwaitSockets(name, 1);  // the host's end of that one would count as a guest
        kill(ranks[0].pid(), SIGSTOP);
        waitpid(ranks[0].pid(), nullptr, WUNTRACED);
    }
    kill(ranks[0].pid(), SIGCONT);
}

TEST(Join, ADifferingSizeFailsBoth) {
    const std::string name = FreshName();
    Children(2, [&](int rank) {
        pinmem_grp *grp;
        EXPECT_FAILS(pinmem_grp_open(name.c_str(), rank, 2 + rank, nullptr, &grp), PINMEM_ERR_ARGUMENT, "gave nranks");
    });
}

TEST(Join, ARankThatNeverComesIsNamed) {
    const std::string name = FreshName();
    const pinmem_grp_options options = JoinWithin(500);
    Children(2, [&](int i) {
        pinmem_grp *grp;
        EXPECT_FAILS(pinmem_grp_open(name.c_str(), 2 * i, 3, &options, &grp), PINMEM_ERR_TIMEOUT, "did not come");
    });
    pinmem_grp *grp;
    const pinmem_grp_options brief = JoinWithin(20);
    EXPECT_FAILS(pinmem_grp_open(name.c_str(), 0, 2, &brief, &grp), PINMEM_ERR_TIMEOUT, "rank 1 of 2 did not come");
}

TEST(Join, AStrayConnectionDoesNotDisturbIt) {
    const std::string name = FreshName();
    Child host([&] { JoinAndCheck(name, 0, 2); });
    sockaddr_un address;
    const int fd = Connect(address, pinm_hello_address(name.c_str(), &address));
    char reply;
    EXPECT_EQ(write(fd, "hello?", 6), 6);
    EXPECT_EQ(read(fd, &reply, 1), 0);
    close(fd);
    JoinAndCheck(name, 1, 2);
}

// Only root outside a user namespace can act as a second user.
constexpr uid_t kNobody = 65534;
bool CanChangeUser() {
    Shared<bool> changed;
    Child([&] { *changed = geteuid() != kNobody && setuid(kNobody) == 0; }).Wait();
    return *changed;
}

TEST(Join, AnotherUserIsTurnedAwayWithNothing) {
    if (!CanChangeUser()) GTEST_SKIP() << "this needs root";
    const std::string name = FreshName();
    sockaddr_un address;
    const socklen_t length = pinm_hello_address(name.c_str(), &address);
    Child host([&] { JoinAndCheck(name, 0, 2); });
    Child([&] {
        ASSERT_EQ(setuid(kNobody), 0);
        const pinmem_grp_options options = JoinWithin(100);
        pinmem_grp *grp;
        EXPECT_FAILS(pinmem_grp_open(name.c_str(), 1, 2, &options, &grp), PINMEM_ERR_TIMEOUT, "rank 0 of 2");
        unsigned char bytes[PINM_HELLO_BYTES];
        pinm_hello_write({1, 2}, bytes);
        const int fd = Connect(address, length);
        send(fd, bytes, sizeof bytes, MSG_NOSIGNAL);
        EXPECT_LE(read(fd, bytes, sizeof bytes), 0);
    }).Wait();
    JoinAndCheck(name, 1, 2);
}

TEST(Join, ANameThatAnotherUserHoldsIsRefused) {
    if (!CanChangeUser()) GTEST_SKIP() << "this needs root";
    const std::string name = FreshName();
    sockaddr_un address;
    const socklen_t length = pinm_hello_address(name.c_str(), &address);
    Child squatter([&] {
        const int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
        if (setuid(kNobody) || bind(fd, reinterpret_cast<sockaddr *>(&address), length) || listen(fd, 8)) return;
        pause();
    });
    close(Connect(address, length));
    pinmem_grp *grp;
    EXPECT_FAILS(pinmem_grp_open(name.c_str(), 0, 2, nullptr, &grp), PINMEM_ERR_PERMISSION, "user 65534");
    squatter.Kill();
}

TEST(Join, BadArgumentsAreNamed) {
    pinmem_grp *grp;
    pinmem_grp_options options = {};
    options.flags = PINMEM_GRP_PIN | PINMEM_GRP_NO_PIN;
    EXPECT_FAILS(pinmem_grp_open("g", 0, 1, &options, &grp), PINMEM_ERR_ARGUMENT, "flags");
    EXPECT_FAILS(pinmem_grp_open(nullptr, 0, 1, nullptr, &grp), PINMEM_ERR_ARGUMENT, "name is NULL");
    EXPECT_FAILS(pinmem_grp_open("g", 2, 2, nullptr, &grp), PINMEM_ERR_ARGUMENT, "from 0 to 1");
    EXPECT_FAILS(pinmem_grp_open("g", 0, 1025, nullptr, &grp), PINMEM_ERR_ARGUMENT, "1024");
    EXPECT_FAILS(pinmem_grp_open("g", 0, 1, nullptr, nullptr), PINMEM_ERR_ARGUMENT, "grp is NULL");
    EXPECT_OK(pinmem_grp_close(nullptr));
}

using Environment = std::map<std::string, std::string>;

pinmem_status OpenIn(const Environment &environment, const std::string &name, pinmem_grp **grp) {
    clearenv();
    for (const auto &[variable, value] : environment) setenv(variable.c_str(), value.c_str(), 1);
    return pinmem_grp_open_env(name.c_str(), nullptr, grp);
}

TEST(Launchers, EachGivesRanksAndKeepsTwoJobsApart) {
    const char *const launchers[][3] = {{"RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
                                        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"},
                                        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID"}};
    const std::string name = FreshName();
    for (const auto &launcher : launchers) {
        Children(4, [&](int i) {
            pinmem_grp *grp;
            ASSERT_OK(OpenIn(
                {{launcher[0], std::to_string(i / 2)}, {launcher[1], " 2 "}, {launcher[2], std::to_string(i % 2)}},
                name, &grp));
            EXPECT_EQ(pinmem_grp_me(grp), i / 2);
            EXPECT_EQ(pinmem_grp_local_rank(grp), i / 2);
            EXPECT_EQ(pinmem_grp_n(grp), 2);
            CheckWorks(grp);
        });
    }
}

TEST(Launchers, NoneIsAGroupOfOneAndSeveralMachinesAreRefused) {
    Child([] {
        pinmem_grp *grp;
        ASSERT_OK(OpenIn({{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}}, "g", &grp));
        EXPECT_EQ(pinmem_grp_n(grp), 1);
        CheckWorks(grp);
        const Environment spread[] = {
            {{"RANK", "0"}, {"WORLD_SIZE", "16"}, {"LOCAL_WORLD_SIZE", "8"}},
            {{"PMI_RANK", "0"}, {"PMI_SIZE", "4"}, {"MPI_LOCALNRANKS", "2"}},
            {{"SLURM_PROCID", "0"}, {"SLURM_STEP_NUM_TASKS", "2"}, {"SLURM_STEP_NUM_NODES", "2"}}};
        for (const Environment &job : spread)
            EXPECT_FAILS(OpenIn(job, "g", &grp), PINMEM_ERR_UNSUPPORTED, "pinmem_grp_open_mpi");
        EXPECT_FAILS(OpenIn({{"RANK", "one"}, {"WORLD_SIZE", "2"}}, "g", &grp), PINMEM_ERR_ARGUMENT, "RANK is \"one\"");
    }).Wait();
}

TEST(Leaving, FailsTheOthersCollectivesAndLeavesThemTheBytes) {
    const std::string name = FreshName();
    Children(2, [&](int rank) {
        pinmem_grp *grp;
        ASSERT_OK(pinmem_grp_open(name.c_str(), rank, 2, nullptr, &grp));
        ASSERT_OK(pinmem_grp_set_localsize(grp, 8));
        if (rank == 1) *static_cast<double *>(pinmem_grp_localdata(grp)) = 4;
        if (rank == 0) {
            EXPECT_FAILS(pinmem_grp_sync(grp), PINMEM_ERR_PEER_LOST, "rank 1 has left");
            EXPECT_FAILS(pinmem_grp_set_localsize(grp, 16), PINMEM_ERR_PEER_LOST, "rank 1 has left");
            EXPECT_EQ(GetDouble(grp, 8), 4);
        }
        EXPECT_OK(pinmem_grp_close(grp));
    });
}

TEST(Leaving, ReturnsEveryFileAndMappingOnceItsThreadsHaveEnded) {
    auto files = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); };
    const auto before = files();
    pinmem_grp *grp;
    ASSERT_OK(pinmem_grp_open("g", 0, 1, nullptr, &grp));
    ASSERT_OK(pinmem_grp_set_localsize(grp, 8));
    std::thread([&] {
        EXPECT_EQ(GetDouble(grp, 0), 0);
        std::thread([&] { EXPECT_OK(pinmem_grp_close(grp)); }).join();
        JoinAndCheck("another", 0, 1);
    }).join();
    EXPECT_EQ(files(), before);
    EXPECT_FALSE(Slurp("/proc/self/maps").contains("pinmem-grp"));
}

TEST(Fork, TheChildIsRefusedAndTheRankLivesOn) {
    OnRanksWith(8, {}, [](pinmem_grp *grp, int me) {
        Held held(grp, 8 * me, 8);
        Child([&] {
            double value;
            EXPECT_FAILS(pinmem_grp_get(grp, 0, 8, &value), PINMEM_ERR_FORKED, "forked child");
            EXPECT_FAILS(pinmem_grp_release_readwrite(grp, held.doubles(), 8 * me, 8), PINMEM_ERR_FORKED, "");
            EXPECT_FAILS(pinmem_grp_sync(grp), PINMEM_ERR_FORKED, "");
            EXPECT_OK(pinmem_grp_close(grp));
            JoinAndCheck("its own", 0, 1);
        }).Wait();
        Sleep(60);
        EXPECT_OK(pinmem_grp_sync(grp));
    });
}

TEST(Size, MayPassFourGiB) {
    constexpr size_t kEach = (size_t{1} << 30) + 4096;
    if (std::getenv("PINMEM_TEST_LARGE") == nullptr) GTEST_SKIP() << "this needs 4 GiB, and PINMEM_TEST_LARGE set";
    OnRanksWith(kEach, {}, [](pinmem_grp *grp, int me) {
        const double one = 1;
        EXPECT_OK(pinmem_grp_sum_reduction(grp, &one, kRanks * kEach / 8 - 1, 1));
        Held(grp, 0, kRanks * kEach).doubles()[kRanks * kEach / 8 - 1] += 10;
        EXPECT_OK(pinmem_grp_sync(grp));
        if (me == 3) EXPECT_EQ(static_cast<double *>(pinmem_grp_localdata(grp))[kEach / 8 - 1], 44);
        EXPECT_EQ(GetDouble(grp, kRanks * kEach - 8 - (size_t{1} << 32)), 0);
    });
}

TEST(Size, IsNotBoundByASmallDevShm) {
    Shared<bool> mounted;
    Child([&] {
        *mounted = (unshare(CLONE_NEWNS) == 0 || unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0) &&
                   mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
                   mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=64m") == 0;
        if (!*mounted) return;
        OnRanksWith(20 << 20, {}, [](pinmem_grp *grp, int) {
            std::memset(pinmem_grp_localdata(grp), 1, pinmem_grp_localsize(grp));
            EXPECT_TRUE(std::filesystem::is_empty("/dev/shm"));
        });
    }).Wait();
    if (!*mounted) GTEST_SKIP() << "this needs a mount namespace";
}

TEST(Size, IsReservedInAPrivateFileAndTheOldPagesAreReturned) {
    pinmem_grp *grp;
    ASSERT_OK(pinmem_grp_open("g", 0, 1, nullptr, &grp));
    for (size_t bytes : {8 << 20, 16 << 20, 4 << 20, 0}) {
        ASSERT_OK(pinmem_grp_set_localsize(grp, bytes));
        struct stat file = {};
        for (const auto &fd : std::filesystem::directory_iterator("/proc/self/fd")) {
            if (std::filesystem::read_symlink(fd).string().contains("pinmem-grp-data")) stat(fd.path().c_str(), &file);
        }
        EXPECT_EQ(file.st_mode & 0777, 0600U);
        EXPECT_EQ(static_cast<size_t>(file.st_blocks) * 512, bytes);
    }
    EXPECT_OK(pinmem_grp_close(grp));
}

TEST(Size, PastOneRanksFileLimitFailsAllWithNoSignal) {
    OnRanksWith(8, {}, [](pinmem_grp *grp, int me) {
        const rlimit limit = {1 << 20, RLIM_INFINITY};
        if (me == 2) setrlimit(RLIMIT_FSIZE, &limit);
        EXPECT_FAILS(pinmem_grp_set_localsize(grp, 1 << 20), PINMEM_ERR_LIMIT, "ulimit -f");
        EXPECT_EQ(pinmem_grp_totalsize(grp), 32U);
    });
}

TEST(Pinning, IsAskedForOnTheHostAndShowsInTheReport) {
    for (unsigned flags : {0, +PINMEM_GRP_PIN}) {
        pinmem_grp_options options = {};
        options.flags = flags;
        OnRanksWith(4096, options, [&](pinmem_grp *grp, int) {
            void *device;
            EXPECT_EQ(pinmem_device_pointer(pinmem_grp_localdata(grp), &device),
                      flags ? PINMEM_OK : PINMEM_ERR_INVALID_PTR);
            const char *line = flags ? "16 KiB on this node of 4, pinned" : "16 KiB on this node of 4, not pinned";
            EXPECT_TRUE(Printed(pinmem_report).contains(line));
        });
    }
}

TEST(Pinning, ACallersPinKeepsNewMemoryOutOfTheOldRegistration) {
    pinmem_grp_options options = {};
    options.flags = PINMEM_GRP_PIN;
    OnRanksWith(4096, options, [](pinmem_grp *grp, int) {
        void *old = pinmem_grp_localdata(grp);
        ASSERT_OK(pinmem_pin(old, 8));
        ASSERT_OK(pinmem_grp_set_localsize(grp, 0));
        EXPECT_EQ(msync(old, 4096, MS_ASYNC), 0) << "the registered addresses are free for another mapping";
        EXPECT_OK(pinmem_unpin(old, 8));
    });
}

TEST(Trace, ShowsEachWaitAsASlice) {
    RunTraced(TracePath(), [] {
        pinmem_grp *grp;
        const pinmem_grp_options options = Impatient(5);
        ASSERT_OK(pinmem_grp_open("g", 0, 1, &options, &grp));
        ASSERT_OK(pinmem_grp_set_localsize(grp, 64));
        {
            Held held(grp, 0, 64);
            std::thread([&] {
                EXPECT_FAILS(pinmem_grp_put(grp, 8, 2, "x"), PINMEM_ERR_TIMEOUT, "waited 5 ms");
            }).join();
        }
        EXPECT_OK(pinmem_grp_close(grp));
    });
    const std::vector<Json::Value> slices = ReadTrace(TracePath(), "X");
    ASSERT_EQ(slices.size(), 1U);
    EXPECT_EQ(slices[0]["name"], "wait for a range");
    EXPECT_EQ(slices[0]["args"]["offset"], 8);
    EXPECT_GE(slices[0]["dur"].asDouble(), 5000);
}

TEST(Faults, EachFailedAllocationIsReportedAndTheNextTryWorks) {
    bool fired = true;
    long n = 0;
    for (; fired; n++) {
        std::thread([&] {
            FailNthAllocation fault(n);
            auto twice = [](const std::function<pinmem_status()> &call) {
                const pinmem_status status = call();
                if (status == PINMEM_OK) return;
                EXPECT_FAILS(status, PINMEM_ERR_NO_MEMORY, "");
                EXPECT_OK(call());
            };
            pinmem_grp *grp;
            const void *seen;
            double value = 1;
            twice([&] { return pinmem_grp_open("g", 0, 1, nullptr, &grp); });
            twice([&] { return pinmem_grp_set_localsize(grp, 8); });
            twice([&] { return pinmem_grp_sum_reduction(grp, &value, 0, 1); });
            twice([&] { return pinmem_grp_obtain_readonly(grp, 0, 8, &seen); });
            EXPECT_EQ(*static_cast<const double *>(seen), 1);
            EXPECT_OK(pinmem_grp_release_readonly(grp, seen, 0, 8));
            EXPECT_OK(pinmem_grp_close(grp));
            fired = fault.fired();
        }).join();
    }
    EXPECT_GT(n, 7);
}

TEST(SumKernels, AllAgreeAtEveryLengthAndAlignment) {
    for (unsigned bits : {128, 256, 512}) {
        for (size_t count = 0; count < 200; count++) {
            for (size_t skew = 0; skew < 8; skew++) {
                std::vector<double> to(220, 0.5), from(220), wanted = to;
                for (size_t i = 0; i < from.size(); i++) from[i] = static_cast<double>(i);
                for (size_t i = 0; i < count; i++) wanted[skew + i] += from[3 + i];
                pinm_sum_choose(bits)(&to[skew], &from[3], count);
                ASSERT_EQ(to, wanted) << bits << " bits, " << count << " doubles";
            }
        }
    }
}

}  // namespace
