// A check whose failure the fuzzer records.
#pragma once

#include <cstdlib>

inline void Require(bool holds) {
    if (!holds) std::abort();
}
