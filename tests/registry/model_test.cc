#include "tests/registry/model.h"

#include <gtest/gtest.h>

#include <random>

#include "tests/registry/internals.h"

namespace {

// Fills the domain and drains it, again and again, so that the index grows and loses levels.
void CycleOnce(uint64_t base, uint64_t grain, uint64_t cells, size_t peak, int rounds) {
    std::mt19937_64 random(base ^ grain ^ cells);
    RegistryModel model([&](uint64_t bound) { return random() % bound; }, base, grain, cells);
    for (int round = 0; round < rounds; round++) {
        for (int step = 0; model.size() < peak; step++) {
            ASSERT_LT(step, 1000000) << "the run never got as large as it should";
            model.Step(14);
        }
        model.CompareAll();
        while (model.size() > peak / 8) model.Step(5);
        model.CompareAll();
        while (round % 2 == 0 && model.size()) model.Step(3);
        model.CompareAll();
    }
}

void Cycle(uint64_t base, uint64_t grain, uint64_t cells, size_t peak, int rounds) {
    for (unsigned version = 0; UseSearch(version); version++) CycleOnce(base, grain, cells, peak, rounds);
}

TEST(RegistryModel, AgreesOnSingleBytesFromAddressZero) {
    Cycle(0, 1, 600, 100, 100);
}

TEST(RegistryModel, AgreesAtTheEndOfTheAddressSpace) {
    Cycle(-uint64_t{4000}, 1, 4100, 500, 20);
}

TEST(RegistryModel, AgreesOnPetabytesAllOverTheAddressSpace) {
    Cycle(0, uint64_t{1} << 50, 1 << 14, 1500, 8);
}

TEST(RegistryModel, AgreesWithEnoughRegionsForFourLevels) {
    CycleOnce(0x7f0000000000, 4097, 1 << 21, 60000, 1);
}

}  // namespace
