// Reads its input as a pool's options and a sequence of calls, and compares each answer with the model's.
#include "tests/fuzz/input.h"
#include "tests/pool/model.h"

extern "C" int LLVMFuzzerInitialize(int * /*argc*/, char *** /*argv*/) {
    GTEST_FLAG_SET(break_on_failure, true);
    setenv("PINMEM_CHECKERS", "off", 0);  // for the paths that users run, unless the environment asks for the others
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Input input(data, size);
    const size_t limit = (4 + input(16)) * 256 * KiB, reserve = limit / 4 * input(5);
    PoolModel model(std::ref(input), limit, reserve, input(2) ? unsigned{PINMEM_MAP_AND_REGISTER} : 0);
    while (!input.empty()) model.Step(60);
    model.Finish();
    return 0;
}
