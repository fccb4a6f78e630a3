#ifndef RUNTIME_COLLECTIVE_H
#define RUNTIME_COLLECTIVE_H

#include <stdbool.h>

enum collective {
    ALLREDUCE,
    REDUCE,
    BROADCAST,
    BARRIER,
    REDUCE_SCATTER,
    REDUCE_SCATTERV,
    ALLGATHER,
    GATHER,
    SCATTER,
    ALLTOALL,
    ALLTOALLV,
    SEND_RECV, /* point to point: it has no schedule */
    COLLECTIVE_COUNT,
};

static inline const char *collective_name(enum collective collective)
{
    static const char *const names[COLLECTIVE_COUNT] = {
        "allreduce", "reduce", "broadcast", "barrier",  "reduce_scatter", "reduce_scatterv",
        "allgather", "gather", "scatter",   "alltoall", "alltoallv",      "sendrecv",
    };
    return (unsigned)collective < COLLECTIVE_COUNT ? names[collective] : "unknown operation";
}

/* Whether the buffers are one vector, rather than one part per rank. */
static inline bool collective_is_vector(enum collective collective)
{
    return collective <= BARRIER;
}

static inline bool collective_reduces(enum collective collective)
{
    return collective == ALLREDUCE || collective == REDUCE || collective == REDUCE_SCATTER ||
           collective == REDUCE_SCATTERV;
}

/* Whether a rank has something else for each peer, and nothing is combined. */
static inline bool collective_is_exchange(enum collective collective)
{
    return collective >= GATHER && collective <= ALLTOALLV;
}

static inline bool collective_has_root(enum collective collective)
{
    return collective == REDUCE || collective == BROADCAST || collective == GATHER ||
           collective == SCATTER;
}

/* The collective whose schedules serve this one. */
static inline enum collective collective_scheduled_as(enum collective collective)
{
    if (collective == BARRIER)
        return ALLREDUCE;
    if (collective == ALLTOALLV)
        return ALLTOALL;
    return collective == REDUCE_SCATTERV ? REDUCE_SCATTER : collective;
}

#endif
