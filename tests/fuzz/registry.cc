// Reads its input as a sequence of registry calls, and compares each answer with the model's.
#include <iterator>

#include "tests/registry/internals.h"
#include "tests/registry/model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const uint8_t *end = data + size;
    const auto choose = [&](uint64_t bound) {
        uint64_t value = 0;
        for (uint64_t left = bound - 1; left && data < end; left >>= 8) value = value << 8 | *data++;
        return value % bound;
    };
    const struct {
        uint64_t base, grain, cells;
    } spaces[] = {{0, 1, 256}, {-uint64_t{4000}, 1, 4100}, {0, uint64_t{1} << 48, 1 << 16}, {1 << 30, 64, 1 << 16}};

    if (!UseSearch(static_cast<unsigned>(choose(3)))) UseSearch(0);
    const auto &space = spaces[choose(std::size(spaces))];
    RegistryModel model(choose, space.base, space.grain, space.cells);
    while (data < end) model.Step(10);
    model.CompareAll();
    return 0;
}
