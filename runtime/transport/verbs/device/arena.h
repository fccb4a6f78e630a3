/* The transport's own pinned memory. Its size does not follow the number of peers. */
#ifndef RUNTIME_TRANSPORT_VERBS_DEVICE_ARENA_H
#define RUNTIME_TRANSPORT_VERBS_DEVICE_ARENA_H

#include "runtime/transport/frame.h"
#include "runtime/transport/verbs/device/region.h"

#define LARGEST_RECORD (sizeof(struct frame_header) + ((size_t)8 << 10))
#define MAX_CHUNKS 32
#define NO_CHUNK (-1)

/* Equal buffers that all paths draw on. */
struct chunk_pool {
    struct region *region;
    size_t chunk_bytes;
    int count, free_count;
    int free[MAX_CHUNKS];
};

/* Room for one record, which is sent from it or received in it. */
struct slot {
    struct slot *next;
    const struct region *region;
    uint64_t request;            /* that sends it */
    struct receive_queue *queue; /* that it is posted to */
    _Alignas(64) char data[LARGEST_RECORD];
};

struct arena {
    struct chunk_pool staging; /* what peers read, if they cannot read the program's buffer */
    struct chunk_pool landing; /* where this rank reads what is to be reduced */
    int receives;              /* slots for each rail's shared queue */
    struct region *slabs;      /* of slots, the newest first */
    struct slot *free_slots;
};

/* Makes it as large as the memlock limit allows. */
int arena_create(struct arena *arena, const struct rdma_port *ports, struct error *error);
void arena_release(struct arena *arena);

/* It pins more memory if none is free. NULL if that fails. */
struct slot *slot_take(struct arena *arena, const struct rdma_port *ports, struct error *error);

static inline void slot_give(struct arena *arena, struct slot *slot)
{
    slot->next = arena->free_slots;
    arena->free_slots = slot;
}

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
