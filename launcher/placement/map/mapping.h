/* Which host has each vertex of a traffic matrix, and the two searches that choose it. */
#ifndef LAUNCHER_PLACEMENT_MAP_MAPPING_H
#define LAUNCHER_PLACEMENT_MAP_MAPPING_H

#include "launcher/matrix.h"
#include "launcher/placement/locate.h"

struct mapping {
    const struct plan *plan;
    const int *tour; /* the hosts, in the order of their positions */
    const struct matrix *graph;
    bool whole_hosts; /* a vertex is all the ranks of a host, and not one rank */
    int *host_of;
};

/* Even the nearest other host is farther than a rank's own. */
static inline int mapping_distance(const struct plan *plan, int a, int b)
{
    return a == b ? 0 : 1 + locate_distance(plan, &plan->hosts[a], &plan->hosts[b]);
}

/* Both leave vertex 0 on host 0, and each host with its number of tasks. They return -1 without
 * memory. */

/* Fills in `host_of`. With `flat`, it takes all hosts to be equally far apart. Whole hosts must be
 * of one size. */
int mapping_divide(const struct mapping *mapping, bool flat);

/* Improves `host_of`. */
int mapping_swap(const struct mapping *mapping);

#endif
