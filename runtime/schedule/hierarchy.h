/* Where a group's ranks sit. It is the same on every rank. */
#ifndef RUNTIME_SCHEDULE_HIERARCHY_H
#define RUNTIME_SCHEDULE_HIERARCHY_H

#include <stdbool.h>

/* Labels that are equal for ranks in the same place; -1 where unknown (never `host`). */
struct location {
    int host;
    int leaf;
    int pod;
    int block;
    double oversubscription; /* of the leaf group's uplinks; 0 where unknown */
};

struct hierarchy_host {
    struct location location;
    int first; /* its ranks are ranks[first] to ranks[first + count - 1], ascending */
    int count;
    int leaf; /* index in leaf_first */
};

struct hierarchy {
    int size;
    int rail_count; /* at least 1 */
    int host_count;
    /* Ordered so that a ring enters each block, pod and leaf group once; within that, by lowest
     * rank. Rank 0 is on hosts[0]. */
    struct hierarchy_host *hosts;
    int *ranks;    /* all ranks, host by host */
    int *host_of;  /* rank -> index in hosts */
    int *local_of; /* rank -> place among its host's ranks */

    /* Leaf group i is hosts leaf_first[i] to leaf_first[i + 1] - 1. */
    int leaf_count;
    int *leaf_first;

    int least_ranks, most_ranks; /* on a host */
    int least_hosts, most_hosts; /* in a leaf group */
    double oversubscription;     /* the worst; 0 if any is unknown */
    bool scattered;              /* some host's rank numbers are not consecutive */
};

/* `locations` has one entry per rank. NULL without memory. */
struct hierarchy *hierarchy_create(const struct location *locations, int size, int rail_count);
void hierarchy_destroy(struct hierarchy *hierarchy);

#endif
