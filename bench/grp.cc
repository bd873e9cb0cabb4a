// The group on one node, beside Open MPI's shared window, MPQC's ShmMemoryGrp, and a bare robust mutex.
// Usage: grp [part of a row's "section: work"]
#include <pinmem/grp.h>
#include <pthread.h>
#include <scconfig.h>
#include <util/group/memshm.h>
#include <util/group/messmpi.h>

#include <cstring>

#include "bench/ranks.h"

namespace bench {
namespace {

constexpr size_t kLargest = 16 << 20, kEach = 2 * kLargest;
constexpr size_t kSizes[] = {8, 512, 4 << 10, 64 << 10, 1 << 20, kLargest};
constexpr size_t kMpqcBytes = 8 << 20;  // from 16 MiB up it fails to attach its segments
constexpr size_t kBulk = 64 << 10;      // from here on all rivals run at the speed of memory
constexpr double kWithinTenth = 1 / 1.1;
const char *const kOpenMpi = "Open MPI", *const kMpqc = "MPQC", *const kFloor = "robust mutex";

// All the bytes that are worked on are rank 1's, in each rival.
pinmem_grp *grp;
MPI_Win window, mutex_window;
sc::Ref<sc::MemoryGrp> mpqc;
pthread_mutex_t *mutex;
double *shared, *terms, *scratch;

void SetUp() {
    const size_t mine = me == 1 ? kEach : 0;
    Check(pinmem_grp_open_env("bench", nullptr, &grp));
    Check(pinmem_grp_set_localsize(grp, mine));
    MPI_Aint size;
    int unit;
    void *base;
    MPI_Win_allocate_shared(static_cast<MPI_Aint>(mine + 4096), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_allocate_shared(me ? 0 : 4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &mutex_window);
    MPI_Win_shared_query(mutex_window, 0, &size, &unit, &mutex);
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    if (me == 0) pthread_mutex_init(mutex, &robust);

    // The floor works on the group's own pages, so that both meet the same caches.
    void *all;
    Check(pinmem_grp_obtain_writeonly(grp, 0, kEach, &all));
    Check(pinmem_grp_release_writeonly(grp, all, 0, kEach));
    shared = static_cast<double *>(all);
    terms = Buffer(kLargest);
    scratch = Buffer(kLargest);
    mpqc = new sc::ShmMemoryGrp(new sc::MPIMessageGrp(MPI_COMM_WORLD));
    mpqc->set_localsize(me == 1 ? kMpqcBytes : 0);
}

// The window's bytes start on a page boundary too.
MPI_Aint Displacement(size_t offset) {
    static const size_t skew = [] {
        MPI_Aint size;
        int unit;
        char *base;
        MPI_Win_shared_query(window, 1, &size, &unit, &base);
        return -reinterpret_cast<uintptr_t>(base) % 4096;
    }();
    return static_cast<MPI_Aint>(skew + offset);
}

template <class Work>
auto UnderMutex(Work work) {
    return [work] {
        pthread_mutex_lock(mutex);
        work();
        pthread_mutex_unlock(mutex);
    };
}

// One RMA call in each of MPI's lock modes: an exclusive lock, a shared one, and a flush within one long epoch.
template <class Call>
std::vector<Loop> LockModes(bool everyone, Call call) {
    auto locked = [=](int mode) {
        return [=] {
            MPI_Win_lock(mode, 1, 0, window);
            call();
            MPI_Win_unlock(1, window);
        };
    };
    Loop flushed = [=](long times) {
        MPI_Win_lock_all(0, window);
        for (long i = 0; i < times; i++) {
            call();
            MPI_Win_flush(1, window);
        }
        MPI_Win_unlock_all(window);
    };
    if (!everyone && me != 0) return {3, [](long) {}};
    return {Everyone(locked(MPI_LOCK_EXCLUSIVE)), Everyone(locked(MPI_LOCK_SHARED)), flushed};
}

struct Times {
    double ours, mpqc, floor, open_mpi;
};

// `loops` has Open MPI's lock modes, of which the best counts.
Times Race(size_t size, const Loop &ours, const Loop &theirs, const Loop &floor, std::vector<Loop> loops) {
    const long modes = static_cast<long>(loops.size());
    loops.insert(loops.end(), {ours, floor});
    if (size <= kMpqcBytes) loops.push_back(theirs);
    const std::vector<double> ns = Time(loops);
    return {ns[modes], ns.back(), ns[modes + 1], *std::min_element(ns.begin(), ns.begin() + modes)};
}

void Show(const std::string &section, size_t size, const Times &ns, double target, double floor_target,
          const char *floor = kFloor) {
    Report({section, Bytes(size), "ns", ns.ours, kOpenMpi, ns.open_mpi, target});
    if (size <= kMpqcBytes) Report({section, Bytes(size), "ns", ns.ours, kMpqc, ns.mpqc, 0});
    Report({section, Bytes(size), "ns", ns.ours, floor, ns.floor, floor_target});
}

auto OurUpdate(size_t size) {
    return [size] {
        void *data;
        Check(pinmem_grp_obtain_readwrite(grp, 0, size, &data));
        Add(static_cast<double *>(data), terms, size / 8);
        Check(pinmem_grp_release_readwrite(grp, data, 0, size));
    };
}

auto OpenMpiUpdate(size_t size) {
    return [count = static_cast<int>(size / 8), at = Displacement(0)] {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Get(scratch, count, MPI_DOUBLE, 1, at, count, MPI_DOUBLE, window);
        MPI_Win_flush(1, window);
        Add(scratch, terms, count);
        MPI_Put(scratch, count, MPI_DOUBLE, 1, at, count, MPI_DOUBLE, window);
        MPI_Win_unlock(1, window);
    };
}

auto MpqcUpdate(size_t size) {
    return [bytes = static_cast<int>(size)] {
        void *data = mpqc->obtain_readwrite(0, bytes);
        Add(static_cast<double *>(data), terms, bytes / 8);
        mpqc->release_readwrite(data, 0, bytes);
    };
}

void Update(const std::string &section, size_t size) {
    Show(section, size,
         Race(size, RankZero(OurUpdate(size)), RankZero(MpqcUpdate(size)),
              RankZero(UnderMutex([=] { Add(shared, terms, size / 8); })), {RankZero(OpenMpiUpdate(size))}),
         2, 0);
}

// When both ranks sum, their ranges lie in neighbouring pages.
Times Sums(size_t size, bool both) {
    const size_t first = both ? me * std::max<size_t>(size, 4096) / 8 : 0;
    const int count = static_cast<int>(size / 8);
    const MPI_Aint at = Displacement(8 * first);
    auto run = [=](auto work) { return both ? Everyone(work) : RankZero(work); };
    auto add = [=] { Add(shared + first, terms, count); };
    return Race(size, run([=] { Check(pinmem_grp_sum_reduction_on_node(grp, terms, first, count, 1)); }),
                run([=] { mpqc->sum_reduction(terms, static_cast<long>(first), count); }),
                both ? run(add) : run(UnderMutex(add)), LockModes(both, [=] {
                    MPI_Accumulate(terms, count, MPI_DOUBLE, 1, at, count, MPI_DOUBLE, MPI_SUM, window);
                }));
}

void Sum(const std::string &section, size_t size) {
    Show(section, size, Sums(size, false), size < kBulk ? 1 : 0, size < kBulk ? 0 : kWithinTenth);
}

// Either target will do, so the row that comes nearer to its own carries it.
void DisjointSums(const std::string &section, size_t size) {
    const Times ns = Sums(size, true);
    const bool by_floor = ns.floor / kWithinTenth > ns.open_mpi / 2;
    Show(section, size, ns, by_floor ? 0 : 2, by_floor ? kWithinTenth : 0, "no lock");
}

void Get(const std::string &section, size_t size) {
    const int bytes = static_cast<int>(size);
    const MPI_Aint at = Displacement(0);
    auto theirs = [=] {
        void *data = mpqc->obtain_readonly(0, bytes);
        std::memcpy(scratch, data, size);
        mpqc->release_readonly(data, 0, bytes);
    };
    Show(section, size,
         Race(size, RankZero([=] { Check(pinmem_grp_get(grp, 0, size, scratch)); }), RankZero(theirs),
              RankZero(UnderMutex([=] { std::memcpy(scratch, shared, size); })),
              LockModes(false, [=] { MPI_Get(scratch, bytes, MPI_BYTE, 1, at, bytes, MPI_BYTE, window); })),
         size < kBulk ? 1 : 0, size < kBulk ? 0 : kWithinTenth);
}

void Put(const std::string &section, size_t size) {
    const int bytes = static_cast<int>(size);
    const MPI_Aint at = Displacement(0);
    auto theirs = [=] {
        void *data = mpqc->obtain_writeonly(0, bytes);
        std::memcpy(data, terms, size);
        mpqc->release_writeonly(data, 0, bytes);
    };
    Show(section, size,
         Race(size, RankZero([=] { Check(pinmem_grp_put(grp, 0, size, terms)); }), RankZero(theirs),
              RankZero(UnderMutex([=] { std::memcpy(shared, terms, size); })),
              LockModes(false, [=] { MPI_Put(terms, bytes, MPI_BYTE, 1, at, bytes, MPI_BYTE, window); })),
         0, 0);
}

void Other(const std::string &work, const Loop &ours, const char *peer = "", const Loop &theirs = nullptr,
           double target = 0) {
    const std::string section = "Group on one node, other calls";
    if (!Wanted(section, work)) return;
    const std::vector<double> ns = theirs ? Time({ours, theirs}) : Time({ours});
    Report({section, work, "ns", ns[0], peer, theirs ? ns[1] : 0, target});
}

void Others() {
    const Loop sync = Everyone([] { Check(pinmem_grp_sync(grp)); });
    Other("sync", sync, kOpenMpi, Everyone([] { MPI_Barrier(MPI_COMM_WORLD); }), 1);
    Other("sync", sync, kMpqc, Everyone([] { mpqc->sync(); }));
    for (size_t size : {size_t{8}, kLargest}) {
        Other("obtain and release readonly, " + Bytes(size), RankZero([=] {
                  const void *data;
                  Check(pinmem_grp_obtain_readonly(grp, 0, size, &data));
                  Check(pinmem_grp_release_readonly(grp, data, 0, size));
              }));
    }
    Other("obtain and release writeonly, 8 B", RankZero([] {
              void *data;
              Check(pinmem_grp_obtain_writeonly(grp, 0, 8, &data));
              Check(pinmem_grp_release_writeonly(grp, data, 0, 8));
          }));
    Other("sum_reduction, 8 B", RankZero([] { Check(pinmem_grp_sum_reduction(grp, terms, 0, 1)); }));
    Other("two ranks summing into neighbouring doubles",
          Everyone([] { Check(pinmem_grp_sum_reduction(grp, terms, me, 1)); }), kOpenMpi,
          LockModes(true, [at = Displacement(8 * me)] {
              MPI_Accumulate(terms, 1, MPI_DOUBLE, 1, at, 1, MPI_DOUBLE, MPI_SUM, window);
          })[2]);
    static uint64_t ticket, one = 1;
    Other("counter_next", RankZero([] { Check(pinmem_grp_counter_next(grp, &ticket)); }), kOpenMpi,
          LockModes(false, [at = Displacement(0)] {
              MPI_Fetch_and_op(&one, &ticket, MPI_UINT64_T, 1, at, MPI_SUM, window);
          })[2]);
    Other("counter_reset", Everyone([] { Check(pinmem_grp_counter_reset(grp)); }));
    Other("catchup", RankZero([] { Check(pinmem_grp_catchup(grp)); }));
    Other("clear_damage", RankZero([] { Check(pinmem_grp_clear_damage(grp, 0, kEach)); }));
    Other("the nine calls that give a figure", RankZero([] {
              ticket = pinmem_grp_me(grp) + pinmem_grp_n(grp) + pinmem_grp_local_rank(grp) + pinmem_grp_owner(grp, 8) +
                       !pinmem_grp_localdata(grp) + pinmem_grp_localsize(grp) + pinmem_grp_size(grp, 1) +
                       pinmem_grp_offset(grp, 1) + pinmem_grp_totalsize(grp);
          }));
    static FILE *nowhere = std::fopen("/dev/null", "w");
    Other("print", RankZero([] { Check(pinmem_grp_print(grp, nowhere)); }));
    Other("open, set_localsize to 1 MiB, and close", Everyone([] {
              pinmem_grp *brief;
              Check(pinmem_grp_open_env("brief", nullptr, &brief));
              Check(pinmem_grp_set_localsize(brief, 1 << 20));
              Check(pinmem_grp_close(brief));
          }),
          kOpenMpi, Everyone([] {
              void *base;
              MPI_Win brief;
              MPI_Win_allocate_shared(1 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &brief);
              MPI_Win_free(&brief);
          }));
}

struct Contention {
    double mean, slowest;  // nanoseconds for each of a rank's updates
};

Contention Contend(const Loop &update) {
    constexpr double kSeconds = 1;
    MPI_Barrier(MPI_COMM_WORLD);
    double updates = 0, all, fewest;
    for (const double end = MPI_Wtime() + kSeconds; MPI_Wtime() < end; updates++) update(1);
    MPI_Allreduce(&updates, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(&updates, &fewest, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
    return {kSeconds * 1e9 * ranks / all, kSeconds * 1e9 / fewest};
}

void Crowd() {
    const std::string section = "Group on one node, eight ranks on two cores";
    constexpr size_t kSize = 4096;
    if (Wanted(section, "read-modify-write of the same 4 KiB")) {
        const Contention ours = Contend(Everyone(OurUpdate(kSize))), open_mpi = Contend(Everyone(OpenMpiUpdate(kSize)));
        const std::string work = "read-modify-write of the same 4 KiB";
        Report({section, work, "ns", ours.mean, kOpenMpi, open_mpi.mean, 10});
        Report({section, work + ", slowest rank", "ns", ours.slowest, kOpenMpi, open_mpi.slowest, 10});
        Report({section, work, "ns", ours.mean, kMpqc, Contend(Everyone(MpqcUpdate(kSize))).mean, 0});
        Report({section, work, "ns", ours.mean, kFloor,
                Contend(Everyone(UnderMutex([] { Add(shared, terms, kSize / 8); }))).mean, 0});
    }
    if (!Wanted(section, "sync")) return;
    const std::vector<double> ns =
        Time({Everyone([] { Check(pinmem_grp_sync(grp)); }), Everyone([] { MPI_Barrier(MPI_COMM_WORLD); })});
    Report({section, "sync", "ns", ns[0], kOpenMpi, ns[1], 0});
}

void Pair() {
    const std::pair<const char *, void (*)(const std::string &, size_t)> works[] = {
        {"read-modify-write", Update},
        {"sum", Sum},
        {"two ranks summing into disjoint ranges", DisjointSums},
        {"get", Get},
        {"put", Put}};
    for (auto [name, work] : works) {
        const std::string section = std::string("Group on one node, ") + name;
        for (size_t size : kSizes) {
            if (Wanted(section, Bytes(size))) work(section, size);
        }
    }
    Others();
}

}  // namespace
}  // namespace bench

int main(int argc, char **argv) {
    using namespace bench;
    const std::vector<std::string> shared_memory = {"--mca", "btl", "self,vader", "--mca", "osc", "sm"};
    if (!Launched()) return !(Launch(2, shared_memory, argv[1]) && Launch(8, shared_memory, argv[1]));
    Start(argc, argv);
    SetUp();
    ranks == 2 ? Pair() : Crowd();
    MPI_Win_free(&window);
    MPI_Win_free(&mutex_window);
    MPI_Barrier(MPI_COMM_WORLD);
    Check(pinmem_grp_close(grp));
    mpqc = nullptr;
    int finalized;  // MPQC may have done it
    MPI_Finalized(&finalized);
    if (!finalized) MPI_Finalize();
}
