#ifndef LAUNCHER_PLACEMENT_ANNEAL_H
#define LAUNCHER_PLACEMENT_ANNEAL_H

#include "launcher/placement/graph.h"

/* Hosts that are interchangeable are one site. */
struct sites {
    int count;
    uint8_t *distances; /* count x count */
    int *widths;        /* a vertex keeps the width of its site */
};

/* Improves which site each vertex has, but not vertex 0's. The work is counted, not timed, so the
 * result never varies. Returns -1 without memory. */
int anneal_sites(const struct graph *graph, const struct sites *sites, int *site_of);

#endif
