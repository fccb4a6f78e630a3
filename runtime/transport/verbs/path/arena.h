/* The transport's pinned memory. */
#ifndef RUNTIME_TRANSPORT_VERBS_PATH_ARENA_H
#define RUNTIME_TRANSPORT_VERBS_PATH_ARENA_H

#include "runtime/transport/verbs/device/region.h"

#define SMALLEST_RING ((size_t)4 << 10)
#define MAX_CHUNKS 32
#define NO_CHUNK (-1)

/* Equal buffers that all paths draw on. */
struct chunk_pool {
    struct region *region;
    size_t chunk_bytes;
    int count, free_count;
    int free[MAX_CHUNKS];
};

struct arena {
    struct chunk_pool staging; /* what peers read */
    struct chunk_pool landing; /* where this rank reads to */
    size_t ring_bytes;
    struct region *slabs; /* of mailboxes, the newest first */
    int slab_paths, slab_used;
};

/* A peer writes to `inbox`. `outbox` is this rank's copy of what it writes to the peer. */
struct mailboxes {
    char *inbox, *outbox;
    const struct region *region;
};

/* Makes it as large as the memlock limit allows. */
int arena_create(struct arena *arena, const struct rdma_port *ports, int paths,
                 struct error *error);
void arena_release(struct arena *arena);

/* For one more path. It pins more memory only once a rank has hundreds. */
int arena_take_mailboxes(struct arena *arena, const struct rdma_port *ports,
                         struct mailboxes *mailboxes, struct error *error);

/* `held` counts one path's chunks. None gets more than half. */
static inline bool chunk_pool_can_spare(const struct chunk_pool *pool, int held)
{
    return pool->free_count > 0 && 2 * held < pool->count;
}

static inline int chunk_take(struct chunk_pool *pool, int *held)
{
    ++*held;
    return pool->free[--pool->free_count];
}

static inline void chunk_give(struct chunk_pool *pool, int chunk, int *held)
{
    --*held;
    pool->free[pool->free_count++] = chunk;
}

static inline char *chunk_data(const struct chunk_pool *pool, int chunk)
{
    return pool->region->base + chunk * pool->chunk_bytes;
}

#endif
