// The group between two nodes of one rank, over TCP on loopback, beside plain MPI RMA and Global Arrays.
// Usage: grp_mpi [part of a row's "section: work"]
#include <ga.h>
#include <pinmem/grp_mpi.h>

#include <random>

#include "bench/ranks.h"

namespace bench {
namespace {

constexpr size_t kEach = 64 << 20, kDoubles = kEach / 8;
const char *const kPlain = "plain RMA", *const kArrays = "Global Arrays";

pinmem_grp *grp;
MPI_Win window, locked_window;
int array, other;
double *terms, *scratch;

// In doubles, within the other rank.
struct Block {
    size_t first, count;
};

void SetUp() {
    other = 1 - me;
    pinmem_grp_options options = {};
    options.ranks_per_node = 1;
    Check(pinmem_grp_open_mpi(MPI_COMM_WORLD, &options, &grp));
    Check(pinmem_grp_set_localsize(grp, kEach));
    std::fill_n(static_cast<double *>(pinmem_grp_localdata(grp)), kDoubles, 0);
    MPI_Win_create(Buffer(kEach), kEach, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_create(Buffer(kEach), kEach, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &locked_window);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    GA_Initialize();
    int length = 2 * kDoubles, chunk = kDoubles;
    char name[] = "bench";
    array = NGA_Create(C_DBL, 1, &length, name, &chunk);
    GA_Zero(array);
    terms = Buffer(kEach);
    scratch = Buffer(kEach);
}

struct Ours {
    static void Sum(Block block) {
        Check(pinmem_grp_sum_reduction_on_node(grp, terms, block.first, block.count, other));
    }
    static void Sync() { Check(pinmem_grp_sync(grp)); }
    static void Read(Block block) {
        const uint64_t offset = other * kEach + 8 * block.first;
        const void *data;
        Check(pinmem_grp_obtain_readonly(grp, offset, 8 * block.count, &data));
        Check(pinmem_grp_release_readonly(grp, data, offset, 8 * block.count));
    }
};

struct Plain {
    static void Sum(Block block) {
        const int count = static_cast<int>(block.count);
        MPI_Accumulate(terms, count, MPI_DOUBLE, other, static_cast<MPI_Aint>(block.first), count, MPI_DOUBLE, MPI_SUM,
                       window);
        MPI_Win_flush(other, window);
    }
    static void Sync() { MPI_Barrier(MPI_COMM_WORLD); }
    static void Read(Block block) {
        const int count = static_cast<int>(block.count);
        MPI_Get(scratch, count, MPI_DOUBLE, other, static_cast<MPI_Aint>(block.first), count, MPI_DOUBLE, window);
        MPI_Win_flush(other, window);
    }
};

struct Arrays {
    static void Sum(Block block) {
        int low = static_cast<int>(other * kDoubles + block.first), high = low + static_cast<int>(block.count) - 1;
        double one = 1;
        NGA_Acc(array, &low, &high, terms, &low, &one);
    }
    static void Sync() { GA_Sync(); }
    static void Read(Block block) {
        int low = static_cast<int>(other * kDoubles + block.first), high = low + static_cast<int>(block.count) - 1;
        NGA_Get(array, &low, &high, scratch, &low);
    }
};

// Both ranks sum into each block `passes` times, sync, and perhaps read each block.
template <class Rival>
Loop Phase(const std::vector<Block> &blocks, int passes, bool read) {
    return Everyone([=] {
        for (int pass = 0; pass < passes; pass++) {
            for (Block block : blocks) Rival::Sum(block);
        }
        Rival::Sync();
        if (!read) return;
        for (Block block : blocks) Rival::Read(block);
        Rival::Sync();
    });
}

std::vector<double> Phases(const std::vector<Block> &blocks, int passes, bool read) {
    return Time(
        {Phase<Ours>(blocks, passes, read), Phase<Plain>(blocks, passes, read), Phase<Arrays>(blocks, passes, read)},
        0.02, 7);
}

// At random places, so that few of them can be combined.
void SmallSums(size_t size) {
    constexpr int kSums = 2000;
    const std::string section = "Group on two nodes, 2,000 scattered sums and a sync";
    if (!Wanted(section, Bytes(size))) return;
    std::mt19937_64 random(me);
    std::vector<Block> blocks(kSums);
    for (Block &block : blocks) block = {random() % (kDoubles - size / 8), size / 8};
    const std::vector<double> ns = Phases(blocks, 1, false);
    Report({section, Bytes(size), "us", ns[0] / 1e3, kPlain, ns[1] / 1e3, 4});
    Report({section, Bytes(size), "us", ns[0] / 1e3, kArrays, ns[2] / 1e3, 4});
}

// An MP2 block takes a sum from every batch of integrals. With one sum each there is nothing to combine.
void Mp2(int passes) {
    const std::string section = "Group on two nodes, MP2 pattern on 100 blocks of 1 to 80 KB";
    const std::string work = std::to_string(passes) + (passes > 1 ? " sums" : " sum") + " into each, then a read";
    if (!Wanted(section, work)) return;
    std::mt19937_64 random(1);
    std::vector<Block> blocks(100);
    size_t first = 0;
    for (Block &block : blocks) first += (block = {first, 125 + random() % 9876}).count;
    std::ranges::shuffle(blocks, random);
    const std::vector<double> ns = Phases(blocks, passes, true);
    Report({section, work, "us", ns[0] / 1e3, kArrays, ns[2] / 1e3, 2});
    Report({section, work, "us", ns[0] / 1e3, kPlain, ns[1] / 1e3, 0});
}

void Compare(const std::string &part, const std::string &work, const Loop &ours, const char *peer = "",
             const Loop &theirs = nullptr, double target = 0) {
    const std::string section = "Group on two nodes, " + part;
    if (!Wanted(section, work)) return;
    const std::vector<double> ns = theirs ? Time({ours, theirs}, 0.02) : Time({ours});
    Report({section, work, "us", ns[0] / 1e3, peer, theirs ? ns[1] / 1e3 : 0, target});
}

// Complete at the owner, so a sync follows.
template <class Rival>
Loop OneSum(size_t size) {
    return Everyone([=] {
        if (me == 0) Rival::Sum({0, size / 8});
        Rival::Sync();
    });
}

void Large() {
    for (size_t size : {size_t{1} << 20, size_t{4} << 20, size_t{16} << 20, kEach}) {
        Compare("large transfers", "readonly, " + Bytes(size), RankZero([=] { Ours::Read({0, size / 8}); }), kPlain,
                RankZero([=] { Plain::Read({0, size / 8}); }), 0.9);
        Compare("large transfers", "sum and sync, " + Bytes(size), OneSum<Ours>(size), kPlain, OneSum<Plain>(size),
                0.9);
    }
}

void Update(size_t size) {
    const int count = static_cast<int>(size / 8);
    Compare("readwrite", Bytes(size), RankZero([=] {
                void *data;
                Check(pinmem_grp_obtain_readwrite(grp, kEach, size, &data));
                Add(static_cast<double *>(data), terms, count);
                Check(pinmem_grp_release_readwrite(grp, data, kEach, size));
            }),
            "exclusive lock", RankZero([=] {
                MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, locked_window);
                MPI_Get(scratch, count, MPI_DOUBLE, 1, 0, count, MPI_DOUBLE, locked_window);
                MPI_Win_flush(1, locked_window);
                Add(scratch, terms, count);
                MPI_Put(scratch, count, MPI_DOUBLE, 1, 0, count, MPI_DOUBLE, locked_window);
                MPI_Win_unlock(1, locked_window);
            }),
            0.5);
}

void Others() {
    const std::string part = "other calls";
    Compare(part, "readonly, 8 B", RankZero([] { Ours::Read({0, 1}); }), kPlain, RankZero([] { Plain::Read({0, 1}); }));
    Compare(part, "writeonly, 8 B", RankZero([] {
                void *data;
                Check(pinmem_grp_obtain_writeonly(grp, kEach, 8, &data));
                Check(pinmem_grp_release_writeonly(grp, data, kEach, 8));
            }));
    Compare(part, "get, 8 B", RankZero([] { Check(pinmem_grp_get(grp, kEach, 8, scratch)); }));
    Compare(part, "put, 8 B", RankZero([] { Check(pinmem_grp_put(grp, kEach, 8, terms)); }));
    Compare(part, "sum on the caller's node, 8 B", RankZero([] { Check(pinmem_grp_sum_reduction(grp, terms, 0, 1)); }));
    Compare(part, "sync", Everyone(Ours::Sync), "MPI_Barrier", Everyone(Plain::Sync));
    Compare(part, "counter_next", Everyone([] {
                uint64_t ticket;
                Check(pinmem_grp_counter_next(grp, &ticket));
            }));
    Compare(part, "counter_reset", Everyone([] { Check(pinmem_grp_counter_reset(grp)); }));
    Compare(part, "catchup", RankZero([] { Check(pinmem_grp_catchup(grp)); }));
    Compare(part, "clear_damage", RankZero([] { Check(pinmem_grp_clear_damage(grp, kEach, 8)); }));
    Compare(part, "open, set_localsize to 1 MiB, and close", Everyone([] {
                pinmem_grp *brief;
                pinmem_grp_options options = {};
                options.ranks_per_node = 1;
                Check(pinmem_grp_open_mpi(MPI_COMM_WORLD, &options, &brief));
                Check(pinmem_grp_set_localsize(brief, 1 << 20));
                Check(pinmem_grp_close(brief));
            }));

    pinmem_grp *groups[2];
    Check(pinmem_grp_open_mpi(MPI_COMM_WORLD, nullptr, &groups[0]));
    Check(pinmem_grp_open_env("bench", nullptr, &groups[1]));
    for (pinmem_grp *each : groups) Check(pinmem_grp_set_localsize(each, 4096));
    auto sum = [](pinmem_grp *each) {
        return RankZero([=] { Check(pinmem_grp_sum_reduction_on_node(each, terms, 0, 1, 1)); });
    };
    Compare(part, "sum of 8 B when the communicator is one node", sum(groups[0]), "group without MPI", sum(groups[1]));
    for (pinmem_grp *each : groups) Check(pinmem_grp_close(each));
}

}  // namespace
}  // namespace bench

int main(int argc, char **argv) {
    using namespace bench;
    if (!Launched())
        return !Launch(2, {"--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo", "--mca", "osc", "pt2pt"},
                       argv[1]);
    Start(argc, argv);
    SetUp();
    for (size_t size : {8, 64, 512, 4096}) SmallSums(size);
    for (int passes : {1, 4, 16}) Mp2(passes);
    Large();
    for (size_t size : {8, 4 << 10, 64 << 10, 1 << 20}) Update(size);
    Others();
    GA_Terminate();
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    MPI_Win_free(&locked_window);
    Check(pinmem_grp_close(grp));
    MPI_Finalize();
}
