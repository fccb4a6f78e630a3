#ifndef LAUNCHER_BINDING_CPUS_H
#define LAUNCHER_BINDING_CPUS_H

#include "launcher/plan.h"

/* What a step has on one host. */
struct cpu_request {
    const struct cpu *cpus;
    int cpu_count;
    int gpu_numa[NODE_MAX_GPUS]; /* in the planned order */
    int gpu_count;               /* with none, tasks are spread over the NUMA nodes */
    int hca_numa[NODE_MAX_NICS];
    int hca_count;
    int tasks;
    bool counts_gpus, keep_memory;
};

/* For each local task, {"cpus": "0-3,64-67", "memory": NUMA node}, with either left out where it
 * stays as it is. A task without GPUs also has "hcas": the indexes of the nearest. The list is
 * empty if nothing is to be bound. NULL without memory. */
json_t *cpus_share(const struct cpu_request *request);

/* Whether the host's tasks have no GPUs, and are bound by its NUMA nodes alone. */
bool cpus_without_gpus(const struct plan *plan, const struct plan_host *host);

/* Whether the plan, and not Slurm or the user, shares out a host's CPUs. */
bool cpus_planned(const struct plan *plan, const struct plan_host *host);

/* cpus_share() for a step that has all of the host's node. */
json_t *cpus_describe(const struct plan *plan, const struct plan_host *host);

#endif
