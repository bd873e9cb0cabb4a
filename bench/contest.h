// Times pinmem and its peers on the same work, with Google Benchmark, and prints the ratio.
#ifndef PINMEM_BENCH_CONTEST_H
#define PINMEM_BENCH_CONTEST_H

#include <functional>
#include <string>
#include <vector>

#include "bench/table.h"

namespace bench {

struct Entrant {
    std::string name;
    std::function<size_t()> run;  // does some of the work, and says how many operations that was
};

// Takes Google Benchmark's options. What is left is a regular expression for the rows to run.
void Start(int argc, char **argv);

bool Wanted(const std::string &section, const std::string &work);

// The first entrant is pinmem, and the row sets it against the fastest of the others. They take turns, so that a drift
// in the machine's speed touches all alike, and each one's figure is the median of its turns.
void Contest(const std::string &section, const std::string &work, double target, const std::vector<Entrant> &entrants);

}  // namespace bench

#endif
