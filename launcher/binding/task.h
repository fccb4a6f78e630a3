/* From a plan to each task's environment and binding, by way of a serialized plan: one text for the
 * whole step, with a short entry for each host and a description of each kind of host. */
#ifndef LAUNCHER_BINDING_TASK_H
#define LAUNCHER_BINDING_TASK_H

#include "launcher/plan.h"
#include "topo/base/cpuset.h"

/* The variables that frameworks act on. */
enum variable_set {
    VARIABLES_RANKS = 1 << 0,         /* RANK, LOCAL_RANK, WORLD_SIZE and LOCAL_WORLD_SIZE */
    VARIABLES_NODE = 1 << 1,          /* NODE_RANK, MASTER_ADDR and MASTER_PORT */
    VARIABLES_STATIC = 1 << 2,        /* those three again, for torchrun's static rendezvous */
    VARIABLES_LOCAL_ADDRESS = 1 << 3, /* for its c10d rendezvous */
};

struct serialize_options {
    const char *master_address; /* of rank 0's host; NULL for its name */
    const char *directory;      /* what a relative report=FILE starts from; NULL for ours */
    const char *site_report;    /* for a SPEC without report=FILE; may be NULL */
    unsigned variables;         /* the sets to give, if the plan gives any */
    int threads_per_core;       /* 0 for all */
};

/* The report's absolute path, for report_path_expand(): a JSON string, or null if there is no
 * report. NULL on failure. */
json_t *plan_report_pattern(const struct plan *plan, const struct serialize_options *options);

/* One line of ASCII, which the caller frees. NULL on failure. */
char *plan_serialize(const struct plan *plan, const struct serialize_options *options,
                     struct error *error);

struct task_request {
    const char *serialized;
    const char *host;         /* as in the plan's request */
    int rank, local_rank;     /* Slurm's own, so they hold for any distribution */
    uint32_t job_id, step_id; /* for MASTER_PORT */
    char *const *environment; /* the task's so far; the user's own settings are kept */
    const char *cores;        /* the step's on this host, as Slurm numbers them; NULL for all */
    int cpu_count;            /* the step's on this host, as Slurm counts them */
    /* The CPUs that the task's cpuset allows, and those that it is bound to. NULL for all. */
    hwloc_const_cpuset_t allowed, affinity;
    const char *profiler; /* the file to name to NCCL, in a step with a report; may be NULL */
    const char *root;     /* where /etc, /sys and /dev are looked for; NULL for "/" */
};

struct task_setup {
    int variable_count;
    char **variables; /* "NAME=VALUE", each to be set whatever the task has */
    char *cpus;       /* the kernel's numbers, as in "0-3,64-67"; NULL leaves them alone */
    int memory_node;  /* the NUMA node to prefer, or -1 */
};

/* Runs on the task's host, as its user. It reads NCCL's configuration files. */
int task_setup_create(struct task_setup *setup, const struct task_request *request,
                      struct error *error);
void task_setup_clear(struct task_setup *setup);

#endif
