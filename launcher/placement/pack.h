#ifndef LAUNCHER_PLACEMENT_PACK_H
#define LAUNCHER_PLACEMENT_PACK_H

#include "launcher/placement/graph.h"

/* Regroups `hosts`, which are in tree order, so that each of the graph's units is made of hosts
 * that are as near each other as can be. The first stays first. Returns -1 without memory. */
int pack_units(const struct plan *plan, const struct graph *graph, int *hosts);

#endif
