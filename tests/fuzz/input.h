// A fuzzer's input, read as a sequence of choices.
#pragma once

#include <cstddef>
#include <cstdint>

class Input {
 public:
    Input(const uint8_t *data, size_t size) : next_(data), end_(data + size) {}

    [[nodiscard]] bool empty() const { return next_ == end_; }

    // A number below the bound, which is 0 once the input has run out.
    uint64_t operator()(uint64_t bound) {
        uint64_t value = 0;
        for (uint64_t left = bound - 1; left && !empty(); left >>= 8) value = value << 8 | *next_++;
        return value % bound;
    }

 private:
    const uint8_t *next_, *end_;
};
