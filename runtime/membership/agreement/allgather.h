/* An out-of-band all-gather among some of a team's ranks, over connections of its own. It starts
 * the group that a shrink makes, when the old one's collectives no longer work. */
#ifndef RUNTIME_MEMBERSHIP_AGREEMENT_ALLGATHER_H
#define RUNTIME_MEMBERSHIP_AGREEMENT_ALLGATHER_H

#include "runtime/membership/connect/manager.h"

struct oob_allgather {
    struct inbox *inbox;
    const struct members *members;
    const int *ranks; /* in their new order */
    int size, index;
    uint32_t attempt; /* tells its connections from those of earlier ones */
    struct interruption interruption;
    int parent; /* connections, in a binomial tree */
    int children[31];
};

/* The caller fills in all but the connections. Close it whether or not this succeeds. */
int oob_open(struct oob_allgather *oob);
void oob_close(struct oob_allgather *oob);

/* A ct_allgather_fn. */
int oob_allgather(void *oob, const void *mine, void *all, size_t bytes);

#endif
