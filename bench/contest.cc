#include "bench/contest.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <regex>

namespace bench {
namespace {

constexpr int kTurns = 5;
constexpr double kTurnSeconds = 0.02;

std::string filter;

class Stopwatch : public benchmark::BenchmarkReporter {
 public:
    double Nanoseconds(const Entrant &entrant) {
        benchmark::RegisterBenchmark(entrant.name.c_str(),
                                     [&](benchmark::State &state) {
                                         operations_ = 0;
                                         while (state.KeepRunning()) operations_ += entrant.run();
                                     })
            ->MinTime(kTurnSeconds)
            ->UseRealTime();
        benchmark::RunSpecifiedBenchmarks(this);
        benchmark::ClearRegisteredBenchmarks();
        return seconds_ * 1e9 / static_cast<double>(operations_);
    }

 private:
    bool ReportContext(const Context &) override { return true; }
    void ReportRuns(const std::vector<Run> &runs) override { seconds_ = runs.front().real_accumulated_time; }

    size_t operations_ = 0;
    double seconds_ = 0;
};

}  // namespace

void Start(int argc, char **argv) {
    benchmark::Initialize(&argc, argv);
    if (argc > 1) filter = argv[1];
}

bool Wanted(const std::string &section, const std::string &work) {
    return std::regex_search(section + ": " + work, std::regex(filter, std::regex::icase));
}

void Contest(const std::string &section, const std::string &work, double target, const std::vector<Entrant> &entrants) {
    Stopwatch stopwatch;
    std::vector<std::vector<double>> turns(entrants.size());
    for (const Entrant &entrant : entrants) entrant.run();
    for (int turn = 0; turn < kTurns; turn++) {
        for (size_t i = 0; i < entrants.size(); i++) turns[i].push_back(stopwatch.Nanoseconds(entrants[i]));
    }
    std::vector<double> times;
    for (std::vector<double> &own : turns) {
        std::ranges::sort(own);
        times.push_back(own[kTurns / 2]);
    }
    if (entrants.size() == 1) return Print({section, work, "ns", times[0], "", 0, 0});

    const size_t best = std::min_element(times.begin() + 1, times.end()) - times.begin();
    Print({section, work, "ns", times[0], entrants[best].name, times[best], target});
    for (size_t i = 1; i < entrants.size(); i++) {
        if (i != best) Print({section, work, "ns", times[0], entrants[i].name, times[i], 0});
    }
}

}  // namespace bench
