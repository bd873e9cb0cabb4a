// Calls that now and then meet a failure of malloc, mmap, mlock or the simulated runtime.
#pragma once

#include <optional>

#include "tests/soak/soak.h"
#include "tests/support/faults.h"

#ifdef PINMEM_SIMULATED
#include "tests/sim/sim.h"
#endif

// How many of this thread's vendor calls pass before one fails. Negative for none.
inline thread_local long vendor_calls_left = -1;

inline void InjectVendorFaults() {
#ifdef PINMEM_SIMULATED
    sim::OnCall([](sim::Call call) {
        using sim::Call;
        constexpr int kOutOfMemory = 2, kUnknown = 999;
        const bool pins = call == Call::kHostAlloc || call == Call::kHostRegister;
        const bool other = call == Call::kFreeHost || call == Call::kHostUnregister || call == Call::kEventCreate ||
                           call == Call::kEventRecord || call == Call::kEventQuery || call == Call::kDeviceSynchronize;
        if (!(pins || other) || vendor_calls_left < 0 || vendor_calls_left-- > 0) return 0;
        return pins ? kOutOfMemory : kUnknown;
    });
#endif
}

// Whether the call succeeded. It may fail only by a fault that was injected, or at a limit.
template <class Call>
bool Attempt(Board &board, Random &random, Call call) {
    const uint64_t choice = random() % 32;
    const long passing = static_cast<long>(random() % 3);
    std::optional<FailNthAllocation> allocation;
    if (choice == 0) allocation.emplace(passing);
    if (choice == 1) vendor_calls_left = passing;
    const pinmem_status status = call();
    const bool fired = allocation ? allocation->fired() : choice == 1 && vendor_calls_left < 0;
    vendor_calls_left = -1;

    Count(board.calls);
    if (fired) Count(board.faults);
    if (status == PINMEM_OK) return true;
    CHECK(fired || status == PINMEM_ERR_LIMIT || status == PINMEM_ERR_TIMEOUT);
    CHECK(*pinmem_last_error());
    if (!fired) Count(board.refusals);
    return false;
}

// A call that failed has changed nothing, so it succeeds when it is made again.
template <class Call>
void Insist(Board &board, Random &random, Call call) {
    if (!Attempt(board, random, call)) CHECK_OK(call());
}
