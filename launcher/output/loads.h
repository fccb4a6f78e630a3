/* What measured traffic asks of the fabric, with the ranks on given hosts. */
#ifndef LAUNCHER_OUTPUT_LOADS_H
#define LAUNCHER_OUTPUT_LOADS_H

#include "launcher/plan.h"

/* In bytes, both ways together. */
struct loads {
    double between_hosts, between_blocks, between_leaves, between_pods;
    double detours;        /* bytes times extra hops */
    double busiest_host;   /* through its NICs */
    double busiest_way_up; /* from a leaf or pod, for each host's worth of its cables */
};

/* `host_of` NULL is Slurm's placement. Returns -1 without memory. */
int loads_measure(const struct plan *plan, const int *host_of, struct loads *loads);

#endif
