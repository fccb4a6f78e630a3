/* Collectives of a group that is all on one host, straight through the ranks' boards. One write
 * serves all readers, and there is no schedule to interpret. */
#ifndef RUNTIME_DIRECT_DIRECT_H
#define RUNTIME_DIRECT_DIRECT_H

#include "runtime/engine/call.h"
#include "runtime/engine/port.h"
#include "runtime/transport/shm/segment.h"

struct direct {
    struct port *port;
    const struct segment *segment;
    uint64_t round;  /* the last that this rank has posted; all ranks count alike */
    unsigned turned; /* a bit per slot: see box() */
};

static inline bool direct_serves(const struct direct *direct, const struct call *call)
{
    return direct->segment->slot_size > 0 && call->collective != REDUCE_SCATTERV &&
           call->collective != ALLTOALLV;
}

/* Returns -1 once the group has failed. */
int direct_run(struct direct *direct, const struct call *call, const struct signature *signature);

#endif
