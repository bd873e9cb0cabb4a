// Runs one body on every rank of a group. Which transport that is depends on what the test is linked with.
#pragma once

#include <pinmem/grp.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>

#include "tests/support/status.h"

constexpr int kRanks = 4;

// Opens a group of kRanks, runs the body, and closes the group once all ranks are through.
void OnRanks(pinmem_grp_options options, const std::function<void(pinmem_grp *)> &body);

// Whether a rank's other threads may use the group.
bool ThreadsAllowed();

// Waits for all ranks, outside the group.
void Meet();

// Whether all ranks are on one node.
bool OneNode();

inline void OnRanks(const std::function<void(pinmem_grp *)> &body) {
    OnRanks({}, body);
}

// With this many bytes on each rank.
inline void OnRanksWith(size_t bytes, pinmem_grp_options options,
                        const std::function<void(pinmem_grp *, int me)> &body) {
    OnRanks(options, [&](pinmem_grp *grp) {
        ASSERT_OK(pinmem_grp_set_localsize(grp, bytes));
        body(grp, pinmem_grp_me(grp));
    });
}

inline pinmem_grp_options Impatient(unsigned milliseconds) {
    pinmem_grp_options options = {};
    options.wait_timeout_ms = milliseconds;
    return options;
}

inline void Sleep(int milliseconds) {
    std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

// What a call prints.
inline std::string Printed(const std::function<pinmem_status(FILE *)> &print) {
    char *text = nullptr;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    EXPECT_OK(print(out));
    std::fclose(out);
    std::string result(text, length);
    std::free(text);
    return result;
}

inline std::string Printed(pinmem_grp *grp) {
    return Printed([&](FILE *out) { return pinmem_grp_print(grp, out); });
}

// Returns once the group shows this line. Across nodes it shows the claims on the caller's own bytes.
inline void AwaitPrinted(pinmem_grp *grp, const std::string &line) {
    while (!Printed(grp).contains(line)) {
        EXPECT_OK(pinmem_grp_catchup(grp));
        std::this_thread::yield();
    }
}

// A readwrite obtain that lasts for a scope.
class Held {
 public:
    Held(pinmem_grp *grp, uint64_t offset, size_t size) : grp_(grp), offset_(offset), size_(size) {
        EXPECT_OK(pinmem_grp_obtain_readwrite(grp, offset, size, &data_));
    }
    Held(const Held &) = delete;
    Held &operator=(const Held &) = delete;
    ~Held() { EXPECT_OK(pinmem_grp_release_readwrite(grp_, data_, offset_, size_)); }
    [[nodiscard]] double *doubles() const { return static_cast<double *>(data_); }

 private:
    pinmem_grp *grp_;
    uint64_t offset_;
    size_t size_;
    void *data_ = nullptr;
};

inline double GetDouble(pinmem_grp *grp, uint64_t offset) {
    double value = -1;
    EXPECT_OK(pinmem_grp_get(grp, offset, sizeof value, &value));
    return value;
}
