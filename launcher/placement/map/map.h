#ifndef LAUNCHER_PLACEMENT_MAP_MAP_H
#define LAUNCHER_PLACEMENT_MAP_MAP_H

#include "launcher/plan.h"

/* Places the ranks for the plan's measured traffic, starting from its order of hosts. Sets its
 * `host_of`, order and costs. Returns -1 without memory. */
int map_ranks(struct plan *plan);

/* Each rank's host, with the hosts in `order` (NULL is Slurm's) and consecutive ranks on each. */
void map_consecutive(const struct plan *plan, const int *order, int *host_of);

#endif
