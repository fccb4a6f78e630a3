/* Traffic between slots, with the slots renumbered so that those that talk most are consecutive. */
#ifndef LAUNCHER_PLACEMENT_GRAPH_H
#define LAUNCHER_PLACEMENT_GRAPH_H

#include "launcher/matrix.h"
#include "launcher/placement/traffic.h"

struct graph {
    int count;
    int *slots;         /* of each vertex; vertex 0 is slot 0 */
    int *first_edge;    /* of each vertex, and one more for the end */
    struct edge *edges; /* each is listed at both ends */
    /* The heaviest axis joins runs of units[0] vertices, the two heaviest runs of units[1], and so
     * on. Each divides the next, and the last is `count`. */
    int unit_count;
    int units[AXIS_COUNT + 1];
    /* The weight of an average edge on each axis that has any, heaviest first. */
    int scale_count;
    double scales[AXIS_COUNT];
};

/* Returns -1 without memory; graph_clear() is due either way. */
int graph_init(struct graph *graph, const struct traffic *traffic);
void graph_clear(struct graph *graph);

#endif
