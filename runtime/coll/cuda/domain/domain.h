/* What a group's ranks set up together for collectives on CUDA memory. */
#ifndef RUNTIME_COLL_CUDA_DOMAIN_DOMAIN_H
#define RUNTIME_COLL_CUDA_DOMAIN_DOMAIN_H

#include "runtime/coll/cuda/domain/grid.h"
#include "runtime/coll/cuda/gpu/memory.h"
#include "runtime/coll/cuda/options.h"

/* A window is the memory that a rank shows its domain: an inbox with a word for each peer's
 * barriers, and then two slots.
 *
 * A round takes the other slot than the last one did: each rank fills its own, all pass a barrier,
 * and each reads its peers'. Whoever has passed a round's barrier knows that all have finished the
 * round before, so the next slot is free and no round needs a barrier at its end. */
#define INBOX_STRIDE 128
#define INBOX_BYTES 16384
_Static_assert(INBOX_BYTES >= INBOX_STRIDE * MAX_DOMAIN, "an inbox has room for all peers");

/* Data crosses between domains through stages, of which this many are under way at once. */
#define STAGE_COUNT 3

/* Stage i has its data at base + 2 * i * stage_bytes, and after that as much room for arrivals. */
struct stages {
    CUdeviceptr base; /* 0 if there are none */
    bool registered;
};

struct domain {
    struct device_options options;
    size_t slot_bytes, stage_bytes;
    struct grid *grid;
    struct grid *flat; /* for what the host does alone */

    struct mapping windows[MAX_DOMAIN]; /* by column */
    struct mapping multicast;           /* all of them at one address, if it is mapped */
    bool multicast_bound;
    bool spans_hosts;
    bool shares_gpus; /* some ranks take turns on a GPU, so no kernel may wait for a peer */
    unsigned round;
    uint32_t epochs[MAX_DOMAIN]; /* barriers passed with each peer */

    struct stages pinned;
    struct stages direct; /* on the GPU, where the NICs reach it */
    CUdeviceptr direct_allocation;
    unsigned direct_wait_flags;
    size_t *direct_counts; /* four per domain, for the proxy's thread */
};

/* Collective, and blocking. A failure is in group->health. */
struct domain *domain_create(ct_group *group, struct gpu *gpu,
                             const struct device_options *options);

/* Once the GPU is idle. Accepts NULL. */
void domain_destroy(struct domain *domain, ct_group *group, struct gpu *gpu);

/* Queues a barrier with the columns that are true in `peers`, or with all if it is NULL. */
void domain_barrier(struct domain *domain, struct gpu *gpu, const bool *peers);

static inline size_t domain_slot_offset(const struct domain *domain, unsigned round)
{
    return INBOX_BYTES + round % 2 * domain->slot_bytes;
}

#endif
