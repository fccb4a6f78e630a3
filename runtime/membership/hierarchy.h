/* Where a team's ranks sit. It is the same on every rank. */
#ifndef RUNTIME_MEMBERSHIP_HIERARCHY_H
#define RUNTIME_MEMBERSHIP_HIERARCHY_H

#include <stdbool.h>

#include "topo/base/location.h"

/* Labels that are equal for ranks in the same place; -1 where unknown (never `host`). */
struct labels {
    int host; /* a small number */
    int leaf;
    int pod;
    int block;
    double oversubscription; /* of the leaf group's uplinks; 0 where unknown */
    int position;            /* as in struct location */
};

struct hierarchy_host {
    struct labels location;
    int first; /* its ranks are ranks[first] to ranks[first + count - 1], ascending */
    int count;
    int leaf; /* index in leaf_first */
};

/* A process on a spare node that sums for the team. */
struct reducer {
    struct labels location;
    int leaf;     /* index in leaf_first, or -1 if no host is under its leaf */
    float weight; /* its speed, as a multiple of a host's; 0 leaves it out */
};

struct hierarchy {
    int size;
    int rail_count; /* at least 1 */
    int host_count;
    /* Ordered so that a ring enters each block, pod and leaf group once; within that, by position
     * and then by lowest rank. Rank 0 is on hosts[0]. */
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

    /* In a schedule, reducer i is rank size + i. */
    int reducer_count;
    const struct reducer *reducers;
};

/* Rank r is at locations[indexes[r]], or at locations[r] if `indexes` is NULL. A host's lowest rank
 * speaks for it. NULL without memory. */
struct hierarchy *hierarchy_create(const struct labels *locations, const int *indexes, int size,
                                   int rail_count);
void hierarchy_destroy(struct hierarchy *hierarchy);

/* Sets each one's `leaf`. They stay the caller's. */
void hierarchy_add_reducers(struct hierarchy *hierarchy, struct reducer *reducers, int count);

static inline const struct hierarchy_host *hierarchy_host_of(const struct hierarchy *hierarchy,
                                                             int rank)
{
    return &hierarchy->hosts[hierarchy->host_of[rank]];
}

#endif
