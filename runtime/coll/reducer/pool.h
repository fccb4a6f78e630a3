/* A world's reducers, as its ranks see them. All of it is under the progress engine's lock. */
#ifndef RUNTIME_COLL_REDUCER_POOL_H
#define RUNTIME_COLL_REDUCER_POOL_H

#include "runtime/coll/reducer/protocol.h"

/* One team's tag space with the reducers. Once that is cancelled, they are lost to it. */
struct reducer_link {
    struct tag_space space;
    struct reducer_link *next;
    bool has_announced;
    int ranks[MAX_REDUCERS]; /* in the pool's team; -1 for one that is gone */
};

/* {0} has none. A reducer keeps its number when others are lost. */
struct reducer_pool {
    bool is_open;
    int count;
    uint64_t processes[MAX_REDUCERS];
    struct labels locations[MAX_REDUCERS];

    /* What was measured. All ranks change it at the same point, and then count a new version. */
    unsigned version;
    float weights[MAX_REDUCERS];
    double host_rate;  /* bytes per second */
    int host_count;    /* that share the reducers */
    bool wide_uplinks; /* whatever the plan says */

    /* Of the team of ranks and reducers. NULL while they regroup after a failure. */
    struct health *health;
    struct tag_space control;
    struct reducer_link *links;
    struct announcement *announcements; /* that may still be on their way */
};

static inline bool pool_works(const struct reducer_pool *pool)
{
    return pool->health && health_status(pool->health) == CT_OK;
}

/* Returns -1 without memory. */
int pool_adopt_team(struct reducer_pool *pool, struct worker *worker, struct health *health);

/* Until this is true, dropping the team would cost the connections to reducers that live. */
bool pool_withdraw(struct reducer_pool *pool);
void pool_drop_team(struct reducer_pool *pool);

/* These need a pool that works. `origin` is what tells the link from all others. */
int link_open(struct reducer_link *link, struct reducer_pool *pool, uint64_t origin);
/* Sends the attachment, whose ranks are `members` of `team`. It fails if one is not in the pool. */
int link_announce(struct reducer_link *link, struct reducer_pool *pool, const struct members *team,
                  const int *members, const struct hierarchy *hierarchy);

/* Accepts one that is zeroed or closed. */
void link_close(struct reducer_link *link, struct reducer_pool *pool);

#endif
