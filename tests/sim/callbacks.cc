// Host callbacks. One thread runs them all, in the order in which they were queued, as a real runtime may.
#include <algorithm>
#include <thread>

#include "tests/sim/engine.h"

namespace sim {
namespace {

void RunCallbacks() {
    Lock lock(engine.mutex);
    while (!engine.callbacks.empty()) {
        const Callback callback = engine.callbacks.front();
        Wait(lock, *callback.stream, callback.mark);
        lock.unlock();
        callback.function();
        if (Calls() != 0) Violation("a host callback called the runtime");
        lock.lock();
        Lift(*callback.stream, std::min(callback.stream->holds, 1));
        engine.callbacks.pop_front();
    }
}

}  // namespace

int AddCallback(void *handle, std::function<void()> function) {
    Lock lock;
    Stream *stream = Hold(lock, handle);
    if (engine.callbacks.empty()) std::thread(RunCallbacks).detach();
    engine.callbacks.push_back({stream, stream->queued - 1, std::move(function)});
    return kSuccess;
}

void WaitForCallbacks() {
    Lock lock(engine.mutex);
    engine.released.wait(lock, [] { return engine.callbacks.empty(); });
}

}  // namespace sim
