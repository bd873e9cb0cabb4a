/* Taking a group's rank, size and job from the environment that a launcher has set. */
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "src/grp/group.h"
#include "src/os/error.h"
#include "src/os/text.h"

struct launcher {
    const char *rank, *size;
    const char *ranks_here, *machines; /* either tells whether the job is on one machine */
    const char *job[3];
};

/* Innermost first: torchrun may run under mpirun, and both under Slurm. Slurm sets a step's variables only under srun,
 * so a program that a batch script runs directly is a group of one. */
static const struct launcher launchers[] = {
    {"RANK",
     "WORLD_SIZE",
     "LOCAL_WORLD_SIZE",
     NULL,
     {"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_PORT"}},
    {"OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_SIZE",
     NULL,
     {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", NULL, {NULL}},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", NULL, "SLURM_STEP_NUM_NODES", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
};

/* "" for a variable that is not set. */
static const char *launcher_text(const char *variable) {
    const char *text = variable ? getenv(variable) : NULL;
    return text ? text : "";
}

/* Leaves `value` alone if the variable is not set. */
static pinmem_status launcher_number(const char *variable, int *value) {
    const char *text = launcher_text(variable);
    if (!*text) return PINMEM_OK;
    char *end;
    long number = strtol(text, &end, 10);
    bool digits = end != text;
    while (isspace((unsigned char)*end)) end++;
    if (!digits || *end || number < 0 || number > INT_MAX) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "%s is %s, which is not a whole number from 0 up", variable,
                         PINM_QUOTE(text));
    }
    *value = (int)number;
    return PINMEM_OK;
}

/* One that says how the job is spread goes before one that does not, as when a script sets RANK under srun. */
static const struct launcher *launcher_find(void) {
    const struct launcher *vague = NULL;
    for (const struct launcher *each = launchers; each < launchers + sizeof launchers / sizeof *launchers; each++) {
        if (!*launcher_text(each->rank) || !*launcher_text(each->size)) continue;
        if (*launcher_text(each->ranks_here) || *launcher_text(each->machines)) return each;
        if (!vague) vague = each;
    }
    return vague;
}

/* MPICH's launcher names no job, but one process of it holds the other end of every rank's PMI socket. */
static int launcher_process(void) {
    int fd = -1;
    struct ucred peer = {0};
    if (*launcher_text("PMI_FD") && launcher_number("PMI_FD", &fd) == PINMEM_OK) {
        (void)getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    }
    return peer.pid;
}

pinmem_status pinmem_grp_open_env_sized(const char *name, const pinmem_grp_options *options, size_t size,
                                        pinmem_grp **grp) {
    const struct launcher *launcher = launcher_find();
    if (!launcher || !name || !grp) return pinmem_grp_open_sized(name, 0, 1, options, size, grp);
    *grp = NULL;
    int rank = 0, nranks = 0, machines = 1;
    pinmem_status status = launcher_number(launcher->rank, &rank);
    if (!status) status = launcher_number(launcher->size, &nranks);
    int here = nranks;
    if (!status) status = launcher_number(launcher->ranks_here, &here);
    if (!status) status = launcher_number(launcher->machines, &machines);
    if (status) return status;
    if (here < nranks || machines > 1) {
        return PINM_FAIL(PINMEM_ERR_UNSUPPORTED,
                         "this job of %d ranks is on several machines (%s is %d), and pinmem_grp_open_env joins the "
                         "ranks of one; use pinmem_grp_open_mpi from <pinmem/grp_mpi.h>",
                         nranks, machines > 1 ? launcher->machines : launcher->ranks_here,
                         machines > 1 ? machines : here);
    }
    if (rank >= nranks) {
        return PINM_FAIL(PINMEM_ERR_ARGUMENT, "%s is %d, which is not below %s, which is %d", launcher->rank, rank,
                         launcher->size, nranks);
    }
    char *key;
    if (asprintf(&key, "%s/%s/%s/%s/%d", name, launcher_text(launcher->job[0]), launcher_text(launcher->job[1]),
                 launcher_text(launcher->job[2]), launcher->job[0] ? 0 : launcher_process()) < 0) {
        return PINM_FAIL_METADATA("a group's name");
    }
    status = pinm_grp_open_at(name, key, rank, nranks, options, size, grp);
    free(key);
    return status;
}
