/* An MP2 energy on a MemoryGrp, laid out as MPQC does it, for a model molecule whose integrals are a formula.
 *
 * Each pair of occupied orbitals has a block on one rank. Ranks draw batches of integrals from the counter, transform
 * three indices, and sum the results into every block. Each rank then finishes its own blocks and reads the others'.
 *
 *   mp2 4                 forks 4 ranks
 *   srun mp2              takes its ranks from a launcher, on one machine
 *   mpirun mp2_mpi [N]    runs on any number of machines, or on nodes of N ranks */
#define _GNU_SOURCE
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef WITH_MPI
#include <pinmem/grp_mpi.h>
#else
#include <pinmem/grp.h>
#endif

enum {
    BASIS = 40,
    OCCUPIED = 6,
    VIRTUAL = BASIS - OCCUPIED,
    PAIRS = OCCUPIED * OCCUPIED,
    SHELL = 8,
    BLOCK = BASIS * VIRTUAL
};

static double coefficients[BASIS][BASIS]; /* of each orbital, on each basis function */

static void check(pinmem_status status) {
    if (status == PINMEM_OK) return;
    fprintf(stderr, "mp2: %s\n", pinmem_last_error());
    exit(1);
}

/* (pq|rs), for functions on a line. */
static double integral(int p, int q, int r, int s) {
    double apart = (p + q - r - s) / 2.0;
    return 1 / ((1 + (p - q) * (p - q)) * (1 + (r - s) * (r - s)) * sqrt(1 + apart * apart));
}

static double energy_term(int i, int j, int a, int b, double iajb, double ibja) {
    return iajb * (2 * iajb - ibja) / (0.1 * (i + j - a - b - 2 * OCCUPIED) - 1);
}

/* (ia|rs) for every i and a. */
static void transform_half(int r, int s, double half[OCCUPIED][VIRTUAL]) {
    memset(half, 0, OCCUPIED * sizeof *half);
    for (int q = 0; q < BASIS; q++) {
        double quarter[OCCUPIED] = {0};
        for (int p = 0; p < BASIS; p++) {
            double pqrs = integral(p, q, r, s);
            for (int i = 0; i < OCCUPIED; i++) quarter[i] += coefficients[i][p] * pqrs;
        }
        for (int i = 0; i < OCCUPIED; i++) {
            for (int a = 0; a < VIRTUAL; a++) half[i][a] += coefficients[OCCUPIED + a][q] * quarter[i];
        }
    }
}

static double serial_energy(void) {
    static double half[BASIS][BASIS][OCCUPIED][VIRTUAL], whole[OCCUPIED][OCCUPIED][VIRTUAL][VIRTUAL];
    for (int rs = 0; rs < BASIS * BASIS; rs++) transform_half(rs / BASIS, rs % BASIS, half[rs / BASIS][rs % BASIS]);
    double energy = 0;
    for (int ij = 0; ij < PAIRS; ij++) {
        int i = ij / OCCUPIED, j = ij % OCCUPIED;
        for (int rs = 0; rs < BASIS * BASIS; rs++) {
            for (int b = 0; b < VIRTUAL; b++) {
                double weight = coefficients[j][rs / BASIS] * coefficients[OCCUPIED + b][rs % BASIS];
                for (int a = 0; a < VIRTUAL; a++) whole[i][j][b][a] += weight * half[rs / BASIS][rs % BASIS][i][a];
            }
        }
        for (int b = 0; b < VIRTUAL; b++) {
            for (int a = 0; a < VIRTUAL; a++) energy += energy_term(i, j, a, b, whole[i][j][b][a], whole[i][j][a][b]);
        }
    }
    return energy;
}

/* The pairs are dealt out in turn. In doubles, within the pair's rank. */
static size_t block_start(const pinmem_grp *grp, int pair) {
    return (size_t)(pair / pinmem_grp_n(grp)) * BLOCK;
}

/* Adds to (ia|js) what one shell of r gives for one shell of s. */
static void do_task(pinmem_grp *grp, int first_r, int first_s) {
    static double sums[PAIRS][SHELL][VIRTUAL];
    memset(sums, 0, sizeof sums);
    for (int rs = 0; rs < SHELL * SHELL; rs++) {
        int r = first_r + rs / SHELL, s = rs % SHELL;
        double half[OCCUPIED][VIRTUAL];
        transform_half(r, first_s + s, half);
        for (int ij = 0; ij < PAIRS; ij++) {
            for (int a = 0; a < VIRTUAL; a++) sums[ij][s][a] += coefficients[ij % OCCUPIED][r] * half[ij / OCCUPIED][a];
        }
        check(pinmem_grp_catchup(grp));
    }
    for (int ij = 0; ij < PAIRS; ij++) {
        check(pinmem_grp_sum_reduction_on_node(grp, &sums[ij][0][0], block_start(grp, ij) + (size_t)first_s * VIRTUAL,
                                               (size_t)SHELL * VIRTUAL, ij % pinmem_grp_n(grp)));
    }
}

/* Turns (ia|js), by s and a, into (ia|jb), by b and a. */
static void finish_block(double *block) {
    double whole[VIRTUAL][VIRTUAL] = {{0}};
    for (int b = 0; b < VIRTUAL; b++) {
        for (int sa = 0; sa < BLOCK; sa++)
            whole[b][sa % VIRTUAL] += coefficients[OCCUPIED + b][sa / VIRTUAL] * block[sa];
    }
    memcpy(block, whole, sizeof whole);
}

/* (ib|ja) is (ja|ib), which is in the block of the opposite pair. */
static double pair_energy(pinmem_grp *grp, int ij, const double *block) {
    int i = ij / OCCUPIED, j = ij % OCCUPIED, ji = j * OCCUPIED + i;
    uint64_t offset = pinmem_grp_offset(grp, ji % pinmem_grp_n(grp)) + block_start(grp, ji) * sizeof(double);
    const void *opposite;
    check(pinmem_grp_obtain_readonly(grp, offset, BLOCK * sizeof(double), &opposite));
    double energy = 0;
    for (int ba = 0; ba < VIRTUAL * VIRTUAL; ba++) {
        energy += energy_term(i, j, ba % VIRTUAL, ba / VIRTUAL, block[ba], ((const double *)opposite)[ba]);
    }
    check(pinmem_grp_release_readonly(grp, opposite, offset, BLOCK * sizeof(double)));
    return energy;
}

static double parallel_energy(pinmem_grp *grp) {
    int me = pinmem_grp_me(grp), n = pinmem_grp_n(grp), shells = BASIS / SHELL;
    size_t blocks = (size_t)((PAIRS - me + n - 1) / n);
    check(pinmem_grp_set_localsize(grp, (blocks * BLOCK + (me == n - 1)) * sizeof(double))); /* the energy comes last */
    for (;;) {
        uint64_t task;
        check(pinmem_grp_counter_next(grp, &task));
        if (task >= (uint64_t)shells * (uint64_t)shells) break;
        do_task(grp, (int)task / shells * SHELL, (int)task % shells * SHELL);
    }
    check(pinmem_grp_sync(grp));

    double *mine = pinmem_grp_localdata(grp), energy = 0;
    for (int ij = me; ij < PAIRS; ij += n) finish_block(mine + block_start(grp, ij));
    check(pinmem_grp_sync(grp));

    for (int ij = me; ij < PAIRS; ij += n) energy += pair_energy(grp, ij, mine + block_start(grp, ij));
    uint64_t last = pinmem_grp_totalsize(grp) - sizeof energy;
    check(pinmem_grp_sum_reduction(grp, &energy, last / sizeof energy, 1));
    check(pinmem_grp_sync(grp));
    check(pinmem_grp_get(grp, last, sizeof energy, &energy));
    return energy;
}

/* Returns the exit status. */
static int run(pinmem_grp *grp) {
    for (int k = 0; k < BASIS; k++) {
        for (int p = 0; p < BASIS; p++)
            coefficients[k][p] = sqrt(2.0 / (BASIS + 1)) * sin(M_PI * (k + 1) * (p + 1) / (BASIS + 1));
    }
    double energy = parallel_energy(grp);
    int me = pinmem_grp_me(grp), n = pinmem_grp_n(grp);
    check(pinmem_grp_close(grp));
    if (me != 0) return 0;
    double serial = serial_energy();
    int agrees = fabs(energy - serial) <= 1e-11 * fabs(serial);
    printf("MP2 energy %.9f on %d ranks; the serial run %s, with %.9f\n", energy, n, agrees ? "agrees" : "DISAGREES",
           serial);
    return !agrees;
}

static int count_argument(int argc, char **argv) {
    if (argc < 2) return 0;
    char *end;
    long count = strtol(argv[1], &end, 10);
    if (argc == 2 && !*end && count >= 1 && count <= 1024) return (int)count;
    fprintf(stderr, "usage: %s [a number of ranks, from 1 to 1024]\n", argv[0]);
    exit(2);
}

#ifdef WITH_MPI
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    pinmem_grp *grp;
    check(
        pinmem_grp_open_mpi(MPI_COMM_WORLD, &(pinmem_grp_options){.ranks_per_node = count_argument(argc, argv)}, &grp));
    int status = run(grp);
    MPI_Finalize();
    return status;
}
#else
int main(int argc, char **argv) {
    int ranks = count_argument(argc, argv), rank = 0;
    char name[32];
    snprintf(name, sizeof name, "mp2 %d", ranks ? getpid() : 0);
    for (int next = 1; next < ranks && rank == 0; next++) {
        if (fork() == 0) rank = next;
    }
    pinmem_grp *grp;
    check(ranks ? pinmem_grp_open(name, rank, ranks, nullptr, &grp) : pinmem_grp_open_env(name, nullptr, &grp));
    int status = run(grp);
    for (int child; wait(&child) > 0;) status |= child != 0;
    return status;
}
#endif
