// Makes the library's requests for memory fail on demand. The linker routes them here, so the library has no hooks.
#pragma once

// While it lives, this thread's nth call (from 0) of malloc, calloc, realloc, aligned_alloc, strdup, mmap or mlock
// fails with ENOMEM. Raise n until fired() is false to try every call in turn.
class FailNthAllocation {
 public:
    explicit FailNthAllocation(long n);
    FailNthAllocation(const FailNthAllocation &) = delete;
    FailNthAllocation &operator=(const FailNthAllocation &) = delete;
    ~FailNthAllocation();

    [[nodiscard]] bool fired() const { return remaining_ < 0; }

    // The n that would go on counting from here.
    [[nodiscard]] long remaining() const { return remaining_; }

    // Counts one call, and says whether it is the one to fail.
    static bool Due();

 private:
    long remaining_;
};
