// Reads its input as a sequence of registry calls, and compares each answer with the model's.
#include <iterator>

#include "tests/fuzz/input.h"
#include "tests/registry/internals.h"
#include "tests/registry/model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Input input(data, size);
    const struct {
        uint64_t base, grain, cells;
    } spaces[] = {{0, 1, 256}, {-uint64_t{4000}, 1, 4100}, {0, uint64_t{1} << 48, 1 << 16}, {1 << 30, 64, 1 << 16}};

    if (!UseSearch(static_cast<unsigned>(input(3)))) UseSearch(0);
    const auto &space = spaces[input(std::size(spaces))];
    RegistryModel model(std::ref(input), space.base, space.grain, space.cells);
    while (!input.empty()) model.Step(10);
    model.CompareAll();
    return 0;
}
