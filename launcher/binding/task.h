/* From a plan to each task's environment and binding, by way of a serialized plan: one text for the
 * whole step, with a short entry for each host and a description of each kind of host. */
#ifndef LAUNCHER_BINDING_TASK_H
#define LAUNCHER_BINDING_TASK_H

#include "launcher/plan.h"

struct serialize_options {
    const char *master_address; /* of rank 0's host; NULL for its name */
    const char *directory;      /* what a relative report=FILE starts from; NULL for ours */
};

/* One line of ASCII, which the caller frees. NULL on failure. */
char *plan_serialize(const struct plan *plan, const struct serialize_options *options,
                     struct error *error);

struct task_request {
    const char *serialized;
    const char *host;         /* as in the plan's request */
    int rank, local_rank;     /* Slurm's own, so they hold for any distribution */
    uint32_t job_id, step_id; /* for MASTER_PORT */
    char *const *environment; /* the task's so far; the user's own settings are kept */
    /* As request_host.resources, for the real step. If the two differ, the probe saw other CPUs or
     * GPUs, so binding and GPU order are left to Slurm. NULL skips the comparison. */
    const char *resources;
    const char *root; /* where /etc and /proc are looked for; NULL for "/" */
};

struct task_setup {
    int variable_count;
    char **variables; /* "NAME=VALUE", each to be set whatever the task has */
    char *cpus;       /* the kernel's numbers, as in "0-3,64-67"; NULL leaves them alone */
    int memory_node;  /* the NUMA node to prefer, or -1 */
    bool inject;      /* the caller adds the MPI adapter to LD_PRELOAD */
};

/* Runs on the task's host, as its user. It reads NCCL's configuration files and the GPUs' UUIDs. */
int task_setup_create(struct task_setup *setup, const struct task_request *request,
                      struct error *error);
void task_setup_clear(struct task_setup *setup);

#endif
