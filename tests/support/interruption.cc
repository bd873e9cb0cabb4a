#include "tests/support/interruption.h"

#include <pthread.h>

#include <utility>

namespace {
thread_local Interruption *stopping = nullptr, *interrupting = nullptr;
}

Interruption::Interruption(long n, std::function<void()> other) : remaining_(n), other_(std::move(other)) {
    sem_init(&go_on_, 0, 0);
    stopping = this;
}

bool Interruption::Finish() {
    stopping = nullptr;
    if (thread_.joinable()) thread_.join();
    if (other_ && remaining_ >= 0) std::exchange(other_, nullptr)();
    return remaining_ < 0;
}

void Interruption::AtPoint() {
    if (!stopping || stopping->remaining_-- != 0) return;
    Interruption *self = std::exchange(stopping, nullptr);
    self->thread_ = std::thread([self] {
        interrupting = self;
        self->other_();
        interrupting = nullptr;
        sem_post(&self->go_on_);
    });
    while (sem_wait(&self->go_on_) != 0) continue;
}

void Interruption::BeforeWaiting() {
    if (interrupting && !interrupting->waited_.exchange(true)) sem_post(&interrupting->go_on_);
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
extern "C" {
int __real_pthread_mutex_unlock(pthread_mutex_t *mutex);
int __real_pthread_mutex_lock(pthread_mutex_t *mutex);
int __real_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex);
int __real_sched_yield();
void __real_free(void *memory);

int __wrap_pthread_mutex_unlock(pthread_mutex_t *mutex) {
    const int error = __real_pthread_mutex_unlock(mutex);
    Interruption::AtPoint();
    return error;
}

void __wrap_free(void *memory) {
    __real_free(memory);
    Interruption::AtPoint();
}

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex) {
    if (interrupting && pthread_mutex_trylock(mutex) == 0) return 0;
    Interruption::BeforeWaiting();
    return __real_pthread_mutex_lock(mutex);
}

int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    Interruption::BeforeWaiting();
    return __real_pthread_cond_wait(condition, mutex);
}

// A spin lock's waiter soon yields.
int __wrap_sched_yield() {
    Interruption::BeforeWaiting();
    return __real_sched_yield();
}
}
// NOLINTEND(bugprone-reserved-identifier)
