/* What the two ends of a TCP link share.
 *
 * A link goes one way, with a connection on each rail that it uses. Fragments are numbered across
 * the rails, and the receiver answers with the highest number that it has consumed. The sender
 * keeps each fragment until then. When a connection fails, it closes them all, dials again under a
 * new generation, and sends again what is unacknowledged. */
#ifndef RUNTIME_TRANSPORT_TCP_WIRE_H
#define RUNTIME_TRANSPORT_TCP_WIRE_H

#include <stdlib.h>

#include "runtime/transport/transport.h"

#define SLAB_SIZE ((size_t)128 << 10) /* the largest fragment */
#define SMALL_FRAGMENT 216            /* needs no slab, and is acknowledged lazily */
#define WINDOW 64                     /* unacknowledged fragments per link */
#define FAREWELL UINT64_MAX           /* the acknowledgement of a rank that is closing */

struct frame_header {
    uint64_t number; /* from 1; 0 is a ping, with no data */
    uint64_t bytes;
    struct signature signature;
};

/* Buffers of SLAB_SIZE. The last one returned is the next one taken, while it is still cached. */
struct slab_pool {
    void *free;
};

static inline void *slab_take(struct slab_pool *pool, struct health *health)
{
    void *slab = pool->free;
    if (slab)
        pool->free = *(void **)slab;
    else if (!(slab = aligned_alloc(64, SLAB_SIZE)))
        health_fail_here(health, "is out of memory");
    return slab;
}

static inline void slab_give(struct slab_pool *pool, void *slab)
{
    if (!slab)
        return;
    *(void **)slab = pool->free;
    pool->free = slab;
}

/* What all links of one transport have in common. */
struct tcp_context {
    struct transport_config config;
    int rail_count;
    struct slab_pool slabs;
    size_t slabs_in_flight;
    rail_mask *lost_rails; /* by host, so that one link's loss spares the others the wait */
};

#endif
