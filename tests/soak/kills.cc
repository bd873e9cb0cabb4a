#include <csignal>
#include <ctime>

#include "tests/soak/soak.h"

namespace {

pinmem_grp *Join(const Board &board, int rank) {
    const pinmem_grp_options options = {600000, 0, PINMEM_GRP_NO_PIN, 0, 0};
    pinmem_grp *grp;
    CHECK_OK(pinmem_grp_open(GroupName(board, " with a victim").c_str(), rank, 2, &options, &grp));
    CHECK_OK(pinmem_grp_set_localsize(grp, kGroupBytes / 2));
    return grp;
}

}  // namespace

void RunVictim(Board &board) {
    Random random(board.seed + board.kills);
    pinmem_grp *grp = Join(board, 1);
    CHECK_OK(pinmem_grp_sync(grp));

    sigevent event = {};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGKILL;
    timer_t timer;
    const itimerspec soon = {{}, {0, static_cast<long>(1 + random() % 3000000)}};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 && timer_settime(timer, 0, &soon, nullptr) == 0);
    for (bool added;;) CHECK_OK(UseSpan(grp, random() % kSpans, random, &added));
}

void OutliveVictim(Board &board) {
    Random random(board.seed - board.kills);
    const uint64_t victim = ++board.victims_wanted;
    pinmem_grp *grp = Join(board, 0);
    const pinmem_status met = pinmem_grp_sync(grp);
    CHECK(met == PINMEM_OK || met == PINMEM_ERR_PEER_LOST);

    unsigned damaged = 0;
    for (int after = 0; after < 50; after += board.kills == victim) {
        const size_t span = random() % kSpans;
        bool added;
        const pinmem_status status = UseSpan(grp, span, random, &added);
        CHECK(status == PINMEM_OK || status == PINMEM_ERR_DAMAGED);
        if (status) damaged |= 1U << span;
    }
    CHECK((damaged & (damaged - 1)) == 0);
    CHECK(pinmem_grp_sync(grp) == PINMEM_ERR_PEER_LOST);
    CHECK_OK(pinmem_grp_close(grp));
}
