#pragma once

#include <pthread.h>

#include <thread>

// Whether the call returns to a thread that has been cancelled. One that ended inside would leave a lock held.
inline bool ReturnsThoughCancelled(void (*call)()) {
    bool returned = false;
    std::thread([&] {
        pthread_cancel(pthread_self());
        call();
        int state;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
        returned = state == PTHREAD_CANCEL_ENABLE;
    }).join();
    return returned;
}
