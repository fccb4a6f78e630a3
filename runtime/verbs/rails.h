/* What a group's lanes share. */
#ifndef RUNTIME_VERBS_RAILS_H
#define RUNTIME_VERBS_RAILS_H

#include "runtime/verbs/device/queue.h"
#include "runtime/verbs/lane/arena.h"
#include "runtime/verbs/verbs.h"

#define RAIL(number) ((rail_mask)(1U << (number)))

struct verbs {
    int rail_count;
    struct rdma_port ports[MAX_RAILS]; /* by rail; closed where this rank lacks one */
    rail_mask *rails_of;               /* what each rank had at the start */
    _Atomic rail_mask down;            /* this rank's ports that have failed since */
    struct traffic_policy policy;
    struct registry registry;
    struct arena arenas[PURPOSE_MESSAGES + 1]; /* by lane */
};

/* Removes the lowest rail from `*rails`, which is not empty, and returns its number. */
static inline int rail_take(rail_mask *rails)
{
    int rail = __builtin_ctz(*rails);
    *rails &= *rails - 1;
    return rail;
}

#endif
