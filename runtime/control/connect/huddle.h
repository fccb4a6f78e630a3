/* An all-gather among some of a group's ranks, over connections of its own. It starts the groups
 * that a split or a shrink makes, and works when the old group's collectives do not. */
#ifndef RUNTIME_CONTROL_CONNECT_HUDDLE_H
#define RUNTIME_CONTROL_CONNECT_HUDDLE_H

#include "runtime/control/connect/switchboard.h"

/* Tags of PURPOSE_REGROUP connections. */
enum {
    REGROUP_SPLIT,
    REGROUP_SHRINK,
    REGROUP_ROLL_CALL,
    REGROUP_PROBE
};

struct huddle {
    struct switchboard *switchboard;
    const int *members; /* ranks of the old group, in their new order */
    int size, index;
    uint32_t tag;
    int64_t deadline;            /* for all of it */
    const struct health *health; /* if not NULL, its failure ends the huddle */
    int parent;                  /* connections, in a binomial tree */
    int children[31];
};

/* The caller fills in all but the connections. Close the huddle whether or not this succeeds. */
int huddle_open(struct huddle *huddle);
void huddle_close(struct huddle *huddle);

/* A ct_allgather_fn. */
int huddle_allgather(void *huddle, const void *mine, void *all, size_t bytes);

#endif
