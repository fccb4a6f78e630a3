/* The ranks of one team: which peers they are, and where they sit. */
#ifndef RUNTIME_MEMBERSHIP_MEMBERS_H
#define RUNTIME_MEMBERSHIP_MEMBERS_H

#include "runtime/membership/peers.h"

struct members {
    uint64_t id; /* of the team; the same on all its ranks, and never 0 */
    const struct peers *peers;
    int rank, size;
    int *peer_of; /* by rank */
    struct hierarchy *hierarchy;
};

static inline bool members_is_local(const struct members *members, int rank)
{
    return members->hierarchy->host_of[rank] == members->hierarchy->host_of[members->rank];
}

/* The rank of `peer`, or -1. It searches, so it is for failures only. */
static inline int members_rank_of(const struct members *members, int peer)
{
    int rank = members->size;
    while (rank-- > 0 && members->peer_of[rank] != peer)
        continue;
    return rank;
}

static inline struct rank_text members_describe(const struct members *members, int rank)
{
    return peers_describe_as(members->peers, members->peer_of[rank], rank);
}

#endif
