/* Sizes and bus bandwidth, as nccl-tests defines them. */
#ifndef RUNTIME_TELEMETRY_BANDWIDTH_H
#define RUNTIME_TELEMETRY_BANDWIDTH_H

#include "runtime/collective.h"

/* How many parts the larger buffer has. Its bytes are the size of the operation. */
static inline int collective_parts(enum collective collective, int ranks)
{
    return collective_is_vector(collective) || collective == SEND_RECV ? 1 : ranks;
}

/* Bus bandwidth is size / time x this factor, so that it can be compared with a link's rate. */
static inline double bus_factor(enum collective collective, int ranks)
{
    double others = (ranks - 1.0) / ranks;
    if (collective == ALLREDUCE)
        return 2 * others;
    return collective_parts(collective, ranks) == 1 ? 1 : others;
}

#endif
