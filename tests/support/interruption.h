// Puts another thread's call in the middle of this thread's, at each point in turn, with no sleeping and no luck. The
// linker routes the library's locking here, so the library has no hooks.
#pragma once

#include <semaphore.h>

#include <atomic>
#include <functional>
#include <thread>

// While it lives, this thread stops after its nth call (from 0) of pthread_mutex_unlock or free, and `other` runs on a
// new thread. This one goes on once that has returned, or has begun to wait for it.
class Interruption {
 public:
    Interruption(long n, std::function<void()> other);
    Interruption(const Interruption &) = delete;
    Interruption &operator=(const Interruption &) = delete;
    ~Interruption() { Finish(); }

    // Waits for the other call, or makes it now if the point never came. Raise n until that gives false.
    bool Finish();

    // Whether the other call had to wait for this thread.
    [[nodiscard]] bool waited() const { return waited_; }

    // For the wrappers.
    static void AtPoint();
    static void BeforeWaiting();

 private:
    long remaining_;
    std::function<void()> other_;
    std::thread thread_;
    sem_t go_on_{};
    std::atomic<bool> waited_{false};
};
