// Speed, scaling and memory, beside the better of the two peers.
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <list>
#include <thread>

#include "bench/lookup/contenders.h"
#include "bench/table.h"

namespace bench {
namespace {

struct Scale {
    std::string name;
    size_t count;
    int rounds;
    bool brief;  // no single calls and no JudyL, which would take another minute
};

enum Phase { kInsertOne, kFind, kRemoveOne, kInsertBatch, kRemoveBatch, kPhases };
using Times = std::array<double, kPhases>;

template <class Map>
void Fill(Map &map, const Pass &pass, size_t batch) {
    InBatches(pass.insert, batch, [&](const pinmem_range *first, size_t count) { map.Insert(first, count); });
}

template <class Map>
void Drain(Map &map, const Pass &pass, size_t batch) {
    InBatches(pass.remove, batch, [&](const pinmem_region_ref *first, size_t count) { map.Remove(first, count); });
}

template <class Map>
void FindAll(Map &map, const Pass &pass) {
    for (const void *address : pass.find) Require(map.Find(address));
}

// Lowers each of `best` to this round's time for a region. Every fill starts from a new map, and pays for its memory.
template <class Map>
void Round(const std::vector<Pass> &passes, bool brief, Times &best) {
    Times sum{};
    for (const Pass &pass : passes) {
        if (brief) break;
        Map map;
        sum[kInsertOne] += Nanoseconds([&] { Fill(map, pass, 1); });
        sum[kRemoveOne] += Nanoseconds([&] { Drain(map, pass, 1); });
    }
    for (const Pass &pass : passes) {
        Map map;
        sum[kInsertBatch] += Nanoseconds([&] { Fill(map, pass, kBatch); });
        sum[kFind] += Nanoseconds([&] { FindAll(map, pass); });
        sum[kRemoveBatch] += Nanoseconds([&] { Drain(map, pass, kBatch); });
    }
    for (int phase = 0; phase < kPhases; phase++) {
        const double each = sum[phase] / static_cast<double>(passes.size() * passes[0].find.size());
        if (best[phase] == 0 || each < best[phase]) best[phase] = each;
    }
}

void Speed(const Scale &scale, const std::string &layout, const std::string &order) {
    const std::string name = scale.name + " " + layout + ", " + order;
    if (!Selected("speed " + name)) return;
    const std::vector<Pass> passes = Passes(Layout(layout, scale.count), order == "random");
    Times ours{}, btree{}, judy{};
    for (int round = 0; round < scale.rounds; round++) {
        Round<Registry>(passes, scale.brief, ours);
        Round<Btree>(passes, scale.brief, btree);
        if (!scale.brief) Round<Judy>(passes, false, judy);
    }
    const double batch_target = scale.count > 1000 ? 2 : 1;
    const auto print = [&](Phase phase, const std::string &call, double target) {
        const bool judy_wins = !scale.brief && judy[phase] < btree[phase];
        Print({"Registry: " + scale.name + " regions", layout + ", " + order + ": " + call, "ns", ours[phase],
               judy_wins ? Judy::kName : Btree::kName, judy_wins ? judy[phase] : btree[phase], target});
    };
    print(kFind, "lookup", 2);
    if (!scale.brief) print(kInsertOne, "register one", 1);
    if (!scale.brief) print(kRemoveOne, "unregister one", 1);
    print(kInsertBatch, "register 64", batch_target);
    print(kRemoveBatch, "unregister 64", batch_target);
}

// Elapsed time over the lookups of all the readers.
template <class Map>
double Read(Map &map, const std::vector<Pass> &passes, int readers, int repeats) {
    const double time = Nanoseconds([&] {
        std::list<std::thread> threads;
        for (int i = 0; i < readers; i++) {
            threads.emplace_back([&, i] {
                for (int repeat = 0; repeat < repeats; repeat++) {
                    for (const Pass &pass : passes) {  // in opposite directions, so that neither loads for the other
                        const size_t last = pass.find.size() - 1;
                        for (size_t k = 0; k <= last; k++) Require(map.Find(pass.find[i ? last - k : k]));
                    }
                }
            });
        }
        for (std::thread &thread : threads) thread.join();
    });
    return time / static_cast<double>(passes.size() * passes[0].find.size() * readers * repeats);
}

void Readers(const Scale &scale) {
    if (!Selected("readers " + scale.name)) return;
    const std::vector<Pass> passes = Passes(Layout("mixed", scale.count), true);
    Registry ours;
    Btree btree;
    Fill(ours, passes[0], kBatch);
    Fill(btree, passes[0], kBatch);
    const int repeats = scale.count > 1000 ? 2 : 100;
    double one = 1e9, two = 1e9;
    for (int round = 0; round < 3; round++) {
        one = std::min(one, Read(ours, passes, 1, repeats));
        two = std::min(two, Read(ours, passes, 2, repeats));
    }
    const std::string section = "Registry: two readers", work = scale.name + " mixed, random: lookup";
    Print({section, work + ", beside one reader", "ns", two, "one reader", one, 1.6});
    Print({section, work, "ns", two, Btree::kName, Read(btree, passes, 2, 1), 2});
}

double ResidentBytes() {
    malloc_trim(0);
    double mapped = 0, resident = 0;
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    return resident * static_cast<double>(sysconf(_SC_PAGESIZE));
}

// Bytes a region, with the fixed cost of a domain. After the first fill it is refilled at other addresses.
void Memory(const Scale &scale, const std::string &layout, const std::string &order) {
    const std::string name = scale.name + " " + layout + ", " + order;
    if (!Selected("memory " + name)) return;
    const Pass pass = Passes(Layout(layout, scale.count), order == "random")[0];
    const Pass other = Passes(Layout(layout == "sparse" ? "packed" : "sparse", scale.count), order == "random")[0];
    const double before = ResidentBytes();
    std::list<Registry> maps(std::max<size_t>(1, 200000 / scale.count));
    const auto print = [&](const std::string &work) {
        const double each = (ResidentBytes() - before) / static_cast<double>(maps.size() * scale.count);
        Print({"Registry: memory for a region", work, "B", each, "the goal", 128, 1});
    };
    for (Registry &map : maps) Fill(map, pass, kBatch);
    print(name);
    for (Registry &map : maps) {
        Drain(map, pass, kBatch);
        Fill(map, other, kBatch);
    }
    print(name + ", emptied and refilled");
}

}  // namespace

void CompareWithPeers() {
    const Scale small{"1k", 1000, 9, false}, large{"1M", 1000000, 2, false}, tenfold{"10M", 10000000, 1, true};
    const auto each_workload = [&](void (*run)(const Scale &, const std::string &, const std::string &)) {
        for (const Scale &scale : {small, large}) {
            for (const char *layout : {"mixed", "packed"}) {
                for (const char *order : {"random", "ascending"}) run(scale, layout, order);
            }
            for (const char *layout : {"sparse", "clustered", "huge"}) run(scale, layout, "random");
        }
        run(tenfold, "mixed", "random");
    };
    each_workload(Speed);
    Readers(small);
    Readers(large);
    each_workload(Memory);
}

}  // namespace bench
