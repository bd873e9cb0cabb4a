// Makes arbitrary calls on a pool and on a model of it, which is a map of the live blocks, and compares every answer.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "tests/pool/fixture.h"

// Gives a number below its argument.
using Choose = std::function<uint64_t(uint64_t)>;

Choose AtRandom(uint64_t seed);

// A size that repeats, or one of any magnitude below 2 to the power of `bits`.
size_t ChooseSize(const Choose &choose, unsigned bits);

// Makes one of the three frees.
pinmem_status ChooseFree(const Choose &choose, void *block);

// A disagreement is a GoogleTest failure. Nothing else in the process may be live.
class PoolModel {
 public:
    PoolModel(Choose choose, size_t limit, size_t reserve, unsigned flags);

    // One call and one lookup. Of the allocations and frees, `growth` in 100 allocate.
    void Step(unsigned growth);

    // Frees all that is live, after which the whole limit must be free.
    void Finish();

 private:
    void Allocate(size_t size, size_t alignment);
    void Free(size_t index);
    void Churn();
    void Annotate();
    void Look();
    void CompareStats();

    Choose choose_;
    size_t limit_;
    Pool pool_;
    std::map<char *, size_t> live_;
    std::set<char *> pinned_;
    std::vector<char *> order_, dead_ = {nullptr};
    size_t live_bytes_ = 0;
};

// Some thousands of random steps, in which the pool grows and shrinks by turns.
void RunPoolModel(uint64_t seed, size_t limit, size_t reserve, unsigned flags);
