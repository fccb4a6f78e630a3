/* How ranks agree whether to use RDMA. It needs no verbs header, so every build can take part. */
#ifndef RUNTIME_TRANSPORT_VERBS_SETUP_VOTE_H
#define RUNTIME_TRANSPORT_VERBS_SETUP_VOTE_H

#include "runtime/transport/worker.h"

struct ballot {
    uint8_t outcome; /* enum transport_outcome */
    uint8_t planned; /* the plan names this rank's rails */
    rail_mask rails;
    uint32_t mbit; /* of the slowest of those rails */
    uint32_t chunk_bytes;
};

/* Collective. The outcome is READY or ABSENT only if it is so on all ranks. The bootstrap's error
 * has this rank's cause before, and the job's afterwards. */
enum transport_outcome vote(const struct peers *peers, struct bootstrap *bootstrap,
                            struct ballot mine);

/* After a vote that was READY. */
static inline struct ballot ballot_of(const struct bootstrap *bootstrap, int rank)
{
    struct ballot ballot;
    bootstrap_note(bootstrap, rank, &ballot, sizeof ballot);
    return ballot;
}

#endif
