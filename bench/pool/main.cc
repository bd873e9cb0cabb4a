// Usage: alloc [regular expression for the rows to run]
#include <thread>

#include "bench/pool/churn.h"

namespace {
bool failed = false;
}

void Row(const std::string &section, const std::string &work,
         const std::function<void(const std::string &section, const std::string &work)> &run) {
    if (!bench::Wanted(section, work)) return;
    try {
        run(section, work);
    } catch (const std::runtime_error &error) {
        std::printf("  %-52s not measured: %s\n", work.c_str(), error.what());
        failed = true;
    }
}

int main(int argc, char **argv) try {
    bench::Start(argc, argv);
    // Every GPU program has threads. Until a process has had one, glibc's mutexes skip their atomic instructions.
    std::thread([] {}).join();
    std::printf("pinmem %s, %s backend. An operation is a free and an allocation.\n", pinmem_version(),
                pinmem_backend_name());
    TimeChurn();
    TimeThreads();
    TimeStreams();
    MeasureFootprints();
    TimeCalls();
    return failed;
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
