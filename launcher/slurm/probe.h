/* The probe: a short step of our own, in which each host describes itself. */
#ifndef LAUNCHER_SLURM_PROBE_H
#define LAUNCHER_SLURM_PROBE_H

#include "launcher/slurm/child.h"
#include "topo/node/node.h"

struct probe_host {
    const char *name; /* Slurm's; not owned */
    int tasks;
    json_t *answer; /* NULL if it gave none; owns the strings */
    const char *hostname;
    const char *resources; /* NULL if the plugin is not loaded there */
    bool has_adapter;
    struct node *node; /* NULL, with a `fault`, if it could not be described */
    const char *fault;
};

/* The host's side: prints the answer. */
void probe_answer(const char *node_file, const char *nic_filter);

/* Completes an srun command line that says where to run, and starts it. Clears `arguments`. */
int probe_start(struct child *srun, struct arguments *arguments, const char *input,
                const char *node_file, const char *nic_filter, struct error *error);

/* Fills in the hosts that answer in time, and stops `srun`. Fails if any host stays silent. */
int probe_collect(struct child *srun, struct probe_host hosts[], int count, struct error *error);

void probe_host_clear(struct probe_host *host);

#endif
