/* The tree along which a team's ranks watch each other, and agree. A host's ranks hang from its
 * first, and those first ranks form a heap. Rank 0 is the root. */
#ifndef RUNTIME_MEMBERSHIP_TREE_H
#define RUNTIME_MEMBERSHIP_TREE_H

#include <stdint.h>

#include "runtime/membership/hierarchy.h"

#define TREE_FAN_OUT 16

static inline int tree_first_rank(const struct hierarchy *hierarchy, int64_t host)
{
    return hierarchy->ranks[hierarchy->hosts[host].first];
}

/* -1 for the root. */
static inline int tree_parent(const struct hierarchy *hierarchy, int rank)
{
    int host = hierarchy->host_of[rank];
    if (hierarchy->local_of[rank] > 0)
        return tree_first_rank(hierarchy, host);
    return host == 0 ? -1 : tree_first_rank(hierarchy, (host - 1) / TREE_FAN_OUT);
}

/* -1 once `index` is past the last. */
static inline int tree_child(const struct hierarchy *hierarchy, int rank, int index)
{
    const struct hierarchy_host *host = hierarchy_host_of(hierarchy, rank);
    if (hierarchy->local_of[rank] > 0)
        return -1;
    if (index + 1 < host->count)
        return hierarchy->ranks[host->first + index + 1];
    index -= host->count - 1;
    int64_t child = (int64_t)hierarchy->host_of[rank] * TREE_FAN_OUT + 1 + index;
    return index < TREE_FAN_OUT && child < hierarchy->host_count ? tree_first_rank(hierarchy, child)
                                                                 : -1;
}

#endif
