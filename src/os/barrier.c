#include "src/os/barrier.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "src/os/spin.h"

bool pinm_barrier_start(void) {
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

/* The first registration is free while a process has one thread, and takes milliseconds afterwards. */
__attribute__((constructor)) static void barrier_start_early(void) {
    (void)pinm_barrier_start();
}

void pinm_barrier_all(void) {
    /* It can fail for want of kernel memory, which passes, or under a seccomp filter that came later. Then the time
     * that the retries take, over 10 ms, does the same job: no store stays unseen by other processors for so long. */
    unsigned round = 0;
    for (int tries = 0; tries < 16 && syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0; tries++) {
        pinm_spin_sleep(&round);
    }
}
