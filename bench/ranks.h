// What the group's benchmarks share: starting themselves under Open MPI, and timing rivals side by side.
#ifndef PINMEM_BENCH_RANKS_H
#define PINMEM_BENCH_RANKS_H

#include <mpi.h>
#include <pinmem/status.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "bench/table.h"

namespace bench {

inline int me, ranks;
inline std::string filter;

inline void Check(pinmem_status status) {
    if (__builtin_expect(status == PINMEM_OK, 1)) return;
    std::fprintf(stderr, "%s\n", pinmem_last_error());
    MPI_Abort(MPI_COMM_WORLD, 1);
}

// Runs this program on that many ranks and two cores, with these options for mpirun. Returns whether it succeeded.
inline bool Launch(int count, std::vector<std::string> words, const char *argument) {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&cpus) > 2; cpu--) CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    words.insert(words.begin(),
                 {access("/usr/bin/mpirun.openmpi", X_OK) ? "mpirun" : "mpirun.openmpi", "-n", std::to_string(count),
                  "--oversubscribe", "--bind-to", "none", "--mca", "mpi_yield_when_idle", count > 2 ? "1" : "0",
                  "--mca", "oob_tcp_if_include", "lo", "--mca", "pml", "ob1"});
    if (geteuid() == 0) words.emplace_back("--allow-run-as-root");
    words.insert(words.end(), {std::filesystem::read_symlink("/proc/self/exe"), argument ? argument : ""});
    std::vector<char *> argv(words.size() + 1);
    std::ranges::transform(words, argv.begin(), [](std::string &word) { return word.data(); });
    pid_t pid;
    int status = 1;
    if (posix_spawnp(&pid, argv[0], nullptr, nullptr, argv.data(), environ) == 0) waitpid(pid, &status, 0);
    if (status) std::fprintf(stderr, "%s failed; this benchmark needs Open MPI\n", argv[0]);
    return status == 0;
}

inline bool Launched() {
    return std::getenv("OMPI_COMM_WORLD_RANK");
}

// The argument keeps the rows whose "section: work" holds it.
inline void Start(int argc, char **argv) {
    filter = argc > 1 ? argv[1] : "";
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0, seen = 0; ranks == 2 && CPU_COUNT(&cpus) > 1; cpu++) {
        if (CPU_ISSET(cpu, &cpus) && seen++ != me) CPU_CLR(cpu, &cpus);
    }
    sched_setaffinity(0, sizeof cpus, &cpus);
}

inline bool Wanted(const std::string &section, const std::string &work) {
    return (section + ": " + work).contains(filter);
}

inline void Report(const Row &row) {
    if (me == 0) Print(row);
}

inline std::string Bytes(size_t size) {
    if (size >= 1 << 20) return std::to_string(size >> 20) + " MiB";
    return size >= 1024 ? std::to_string(size >> 10) + " KiB" : std::to_string(size) + " B";
}

// Does some work this many times.
using Loop = std::function<void(long)>;

template <class Work>
Loop Everyone(const Work &work) {
    return [work](long times) {
        for (long i = 0; i < times; i++) work();
    };
}

// The others wait in MPI, which keeps its RMA going.
template <class Work>
Loop RankZero(const Work &work) {
    return me == 0 ? Everyone(work) : [](long) {};
}

inline double Seconds(const Loop &loop, long times) {
    MPI_Barrier(MPI_COMM_WORLD);
    double seconds = -MPI_Wtime();
    loop(times);
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

// Nanoseconds for one pass of each loop on the slowest rank: the median of rounds in which the loops take turns.
inline std::vector<double> Time(const std::vector<Loop> &loops, double round_seconds = 0.008, int rounds = 9) {
    std::vector<long> times(loops.size(), 1);
    for (size_t i = 0; i < loops.size(); i++) {
        Seconds(loops[i], 1);
        while (Seconds(loops[i], times[i]) < round_seconds * 0.7) times[i] *= 2;
    }
    std::vector<std::vector<double>> samples(loops.size());
    for (int round = 0; round < rounds; round++) {
        for (size_t turn = 0; turn < loops.size(); turn++) {
            const size_t i = round % 2 ? turn : loops.size() - 1 - turn;
            Seconds(loops[i], times[i]);  // the last rival has filled the caches
            samples[i].push_back(Seconds(loops[i], times[i]) * 1e9 / static_cast<double>(times[i]));
        }
    }
    std::vector<double> medians;
    for (std::vector<double> &each : samples) {
        std::ranges::sort(each);
        medians.push_back(each[each.size() / 2]);
    }
    return medians;
}

// The addition that a program makes itself, as well as the compiler can vectorise it.
#if defined(__x86_64__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
static void Add(double *__restrict to, const double *__restrict from, size_t count) {
    for (size_t i = 0; i < count; i++) to[i] += from[i];
}

// Zeroes on a page boundary, which last until the program ends.
inline double *Buffer(size_t bytes) {
    auto *buffer = static_cast<double *>(std::aligned_alloc(4096, bytes));
    std::fill_n(buffer, bytes / sizeof(double), 0);
    return buffer;
}

}  // namespace bench

#endif
