#include "tests/grp/processes.h"
#include "tests/grp/ranks.h"

namespace {
pinmem_grp *meeting;
}

void OnRanks(pinmem_grp_options options, const std::function<void(pinmem_grp *)> &body) {
    const std::string name = FreshName();
    Children(kRanks, [&](int rank) {
        pinmem_grp *grp;
        ASSERT_OK(pinmem_grp_open((name + " meeting").c_str(), rank, kRanks, nullptr, &meeting));
        ASSERT_OK(pinmem_grp_open(name.c_str(), rank, kRanks, &options, &grp));
        body(grp);
        Meet();
        EXPECT_OK(pinmem_grp_close(grp));
    });
}

void Meet() {
    EXPECT_OK(pinmem_grp_sync(meeting));
}

bool ThreadsAllowed() {
    return true;
}

bool OneNode() {
    return true;
}
