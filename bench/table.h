// The one form in which every benchmark reports: a line for each comparison, which tools/bench gathers.
#ifndef PINMEM_BENCH_TABLE_H
#define PINMEM_BENCH_TABLE_H

#include <cstdio>
#include <cstdlib>
#include <string>

namespace bench {

struct Row {
    std::string section;  // the table that it belongs to
    std::string work;
    std::string unit;  // of both figures; less is better
    double ours;
    std::string peer;  // empty when there is none
    double theirs;
    double target;  // the least that theirs / ours should be, or 0 for none
};

// Prints the row, and appends it as tab-separated values to the file that PINMEM_BENCH_ROWS names.
inline void Print(const Row &row) {
    static std::string section;
    if (section != row.section) std::printf("\n%s\n", (section = row.section).c_str());
    static std::string work;  // a row that repeats the one before sets the same figure against another peer
    if (work == section + row.work) {
        std::printf("%70s", "");
    } else {
        std::printf("  %-52s %10.4g %-4s", row.work.c_str(), row.ours, row.unit.c_str());
    }
    work = section + row.work;
    if (!row.peer.empty()) {
        const double ratio = row.theirs / row.ours;
        std::printf(" %-22s %10.4g %8.2fx", row.peer.c_str(), row.theirs, ratio);
        if (row.target > 0) std::printf("  target %.3gx%s", row.target, ratio < row.target ? " MISSED" : "");
    }
    std::printf("\n");
    std::fflush(stdout);

    const char *path = std::getenv("PINMEM_BENCH_ROWS");
    std::FILE *rows = path ? std::fopen(path, "a") : nullptr;
    if (!rows) return;
    std::fprintf(rows, "%s\t%s\t%s\t%.6g\t%s\t%.6g\t%.6g\n", row.section.c_str(), row.work.c_str(), row.unit.c_str(),
                 row.ours, row.peer.c_str(), row.theirs, row.target);
    std::fclose(rows);
}

}  // namespace bench

#endif
