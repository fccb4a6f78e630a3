/* What one axis asks of the fabric, under Slurm's placement or the plan's. */
#ifndef LAUNCHER_PLACEMENT_FIGURES_H
#define LAUNCHER_PLACEMENT_FIGURES_H

#include "launcher/plan.h"

struct axis_figures {
    int groups;
    int split_groups; /* those in more than one NVLink domain */
    /* Pairs of ranks that exchange data: neighbours, or for experts, all. */
    int64_t host_crossings, block_crossings, leaf_crossings, pod_crossings;
    int64_t extra_hops; /* of those pairs; see locate_detour() */
    int64_t rail_mismatches;
    /* The most loaded way up from a leaf or pod. A stream is one rank's traffic on the axis. */
    double busiest_streams; /* on each of its cables; 0 if no traffic goes up */
    char busiest_link[320];
};

/* Returns -1 without memory. */
int figures_measure(const struct plan *plan, enum axis axis, bool before,
                    struct axis_figures *figures);

/* Of the leaf switch on `rail` (-1 for any) in a host's leaf group; NULL if it has none. */
const char *figures_leaf_name(const struct plan *plan, const struct plan_host *host, int rail);

/* How many cables of a host's speed lead up from its region on one rail; 1 where unknown. */
double figures_uplinks(const struct plan *plan, const struct plan_host *host, int tier);

/* What the axis is called: without a shape, "ring". */
const char *figures_axis_name(const struct plan *plan, enum axis axis);

/* The axes above size 1, fastest first; none under like=. Returns how many. */
int figures_axes(const struct plan *plan, enum axis axes[AXIS_COUNT]);

#endif
