/* A host of a step, as the planner sees it. */
#ifndef LAUNCHER_SLURM_HOST_H
#define LAUNCHER_SLURM_HOST_H

#include "topo/node/node.h"

/* Its strings are the allocation's. */
struct host {
    const char *name; /* Slurm's */
    int tasks, first_rank;
    const char *address; /* by which Slurm's own daemons reach it */
    bool answered, has_plugin, has_adapter;
    struct node *node; /* with only the job's GPUs; NULL, with a `fault`, if it is unknown */
    const char *fault;
    int job_gpus;
    bool has_gpu_ids;
    uint8_t gpu_ids[NODE_MAX_GPUS]; /* as in struct request_host */
};

/* Fills in what follows `first_rank` from the host's entry in its allocation, which may be NULL.
 * `override` applies to stored facts; the probe has applied it to its own. It may be NULL too. */
void host_read(struct host *host, const json_t *entry, const struct node *override,
               const char *nic_filter);

int host_count_job_gpus(const json_t *entry);

#endif
