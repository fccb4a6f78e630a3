/* Which blocks of a channel each host and each reducer sums, so that all their links take equally
 * long. */
#ifndef RUNTIME_COLL_ALGORITHMS_COMPOSE_SHARES_H
#define RUNTIME_COLL_ALGORITHMS_COMPOSE_SHARES_H

#include "runtime/membership/hierarchy.h"

#define ALL_LEAVES (-1)

/* Its members are its hosts, and then its reducers. Each owns a run of blocks. */
struct shares {
    int blocks;
    int first_host, hosts, reducers;
    int host_blocks;              /* of all hosts together */
    int numbers[MAX_REDUCERS];    /* in the hierarchy */
    double weights[MAX_REDUCERS]; /* as far as the hosts can use them */
    int starts[MAX_REDUCERS + 1]; /* of the reducers' runs */
};

/* Of one leaf group, whose members also exchange their sums with the other leaves, or of all. */
void shares_divide(struct shares *shares, const struct hierarchy *hierarchy, int leaf);

static inline int shares_members(const struct shares *shares)
{
    return shares->hosts + shares->reducers;
}

/* `member` may be one past the last. */
int shares_start(const struct shares *shares, int member);
int shares_owner(const struct shares *shares, int block);

#endif
