/* A lane's pinned memory. */
#ifndef RUNTIME_VERBS_LANE_ARENA_H
#define RUNTIME_VERBS_LANE_ARENA_H

#include "runtime/verbs/device/region.h"

#define MAX_CHUNKS 24
#define NO_CHUNK (-1)

/* Equal buffers that all peers draw on. */
struct pool {
    struct region *region;
    size_t chunk_bytes;
    int count, free_count;
    int free[MAX_CHUNKS];
};

struct arena {
    struct pool staging; /* what peers read */
    struct pool landing; /* where this rank reads to */
    size_t ring_bytes;
    struct region *slabs; /* of mailboxes, the newest first */
    int slab_peers, slab_used;
};

/* A peer writes to `inbox`. `outbox` is this rank's copy of what it writes to the peer. */
struct mailboxes {
    char *inbox, *outbox;
    const struct region *region;
};

/* Makes both lanes' arenas, as large as the memlock limit allows. */
int arenas_create(struct arena arenas[2], const struct rdma_port *ports, int peers,
                  struct error *error);
void arenas_release(struct arena arenas[2]);

/* For one more peer. It pins more memory only once a rank has over a hundred. */
int arena_take_mailboxes(struct arena *arena, const struct rdma_port *ports,
                         struct mailboxes *mailboxes, struct error *error);

static inline int pool_take(struct pool *pool)
{
    return pool->free[--pool->free_count];
}

static inline void pool_give(struct pool *pool, int chunk)
{
    pool->free[pool->free_count++] = chunk;
}

static inline char *pool_chunk(const struct pool *pool, int chunk)
{
    return pool->region->base + chunk * pool->chunk_bytes;
}

#endif
