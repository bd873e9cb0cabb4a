// Times the registry beside absl::btree_map and JudyL. Each argument is a word that a part's name must hold, as in
// `registry 1M mixed random`, `registry readers`, `registry memory` or `registry calls`.
#include <thread>

#include "bench/lookup/workload.h"

namespace {
std::vector<std::string> words;
bool any_selected;
}  // namespace

bool bench::Selected(const std::string &name) {
    const bool selected = std::ranges::all_of(words, [&](const std::string &word) { return name.contains(word); });
    any_selected |= selected;
    return selected;
}

int main(int argc, char **argv) {
    words.assign(argv + 1, argv + argc);
    std::thread([] {}).join();  // until a second thread has run, glibc's mutexes skip their atomic instructions
    bench::CompareWithPeers();
    bench::TimeOtherCalls();
    if (any_selected) return 0;
    std::fprintf(stderr,
                 "no part has all those words; try 1k, 1M or 10M; mixed, packed, sparse, clustered or huge; random or "
                 "ascending; speed, readers, memory, calls or mstx\n");
    return 2;
}
