// The supervisor. It never uses the library, so that it can fork on any backend.
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cinttypes>
#include <csignal>
#include <functional>

#include "tests/soak/soak.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers' names
// A quarantine of the default size would look like a leak for minutes.
extern "C" const char *__asan_default_options() {
    return "quarantine_size_mb=4";
}
extern "C" const char *__tsan_default_options() {
    return "halt_on_error=1";
}
// NOLINTEND(bugprone-reserved-identifier)

namespace {

// Time is counted in ticks, so that none passes while the job is stopped.
constexpr uint64_t kTicksPerSecond = 100, kTicksToHang = 180 * kTicksPerSecond;

pid_t Start(const std::function<bool()> &body) {
    const pid_t supervisor = getpid(), child = fork();
    CHECK(child >= 0);
    if (child) return child;
    CHECK(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == supervisor);
    std::exit(body() ? EXIT_SUCCESS : EXIT_FAILURE);
}

// Returns what went wrong, or NULL.
const char *Supervise(Board &board, uint64_t seconds) {
    for (int rank = 0; rank < kRanks; rank++) Start([&] { return RunRank(board, rank); });
    pid_t victim = 0;
    uint64_t rounds = 0, round_began = 0;
    for (uint64_t tick = 0, running = kRanks; running; tick++) {
        usleep(1000000 / kTicksPerSecond);
        if (tick >= seconds * kTicksPerSecond) board.time_is_up = true;
        if (board.rounds != rounds) rounds = board.rounds, round_began = tick;
        if (tick - round_began > kTicksToHang) return "a round hangs";
        if (!victim && board.victims_wanted > board.kills) victim = Start([&]() -> bool { RunVictim(board); });

        int status = 0;
        const pid_t ended = waitpid(-1, &status, WNOHANG);
        if (ended <= 0) continue;
        if (ended != victim) {
            if (status) return "a rank failed, or its memory grew";
            running--;
        } else {
            if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGKILL) return "a victim failed";
            victim = 0;
            board.kills++;
        }
    }
    return nullptr;
}

bool Parse(const char *text, uint64_t *number) {
    char *end;
    *number = std::strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end;
}

}  // namespace

int main(int argc, char **argv) {
    uint64_t seconds = 0, seed = std::random_device()();
    if (argc < 2 || argc > 3 || !Parse(argv[1], &seconds) || (argc == 3 && !Parse(argv[2], &seed))) {
        std::fprintf(stderr, "usage: %s SECONDS [SEED]\n", argv[0]);
        return 2;
    }
    void *shared = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared != MAP_FAILED);
    Board &board = *new (shared) Board{};
    board.seed = seed;
    const char *failure = Supervise(board, seconds);
    std::printf("%s backend, seed %" PRIu64 ": %" PRIu64 " rounds, %" PRIu64 " calls, %" PRIu64 " refusals, %" PRIu64
                " faults, %" PRIu64 " copies, %" PRIu64 " ranks killed: %s\n",
                pinmem_backend_name(), seed, board.rounds.load(), board.calls.load(), board.refusals.load(),
                board.faults.load(), board.copies.load(), board.kills.load(), failure ? failure : "passed");
    return failure ? EXIT_FAILURE : EXIT_SUCCESS;
}
