/* How ranks agree whether to use RDMA, and on which rails. It needs no header of a library, so
 * every build can take part. */
#ifndef RUNTIME_TRANSPORT_VOTE_H
#define RUNTIME_TRANSPORT_VOTE_H

#include "runtime/transport/worker.h"

struct ballot {
    uint8_t outcome; /* enum transport_outcome */
    uint8_t planned; /* the plan names this rank's rails */
    rail_mask rails;
    uint32_t mbit;  /* of the slowest of those rails */
    uint32_t bytes; /* a size that the transport must agree on */
};

/* Collective. The outcome is READY or ABSENT only if it is so on all ranks. The bootstrap's error
 * has this rank's cause before, and the job's afterwards. */
enum transport_outcome vote(const struct peers *peers, struct bootstrap *bootstrap,
                            struct ballot mine);

/* The same, for work that has gone well unless `result` is negative. */
static inline enum transport_outcome vote_on_result(const struct peers *peers,
                                                    struct bootstrap *bootstrap, int result,
                                                    struct ballot mine)
{
    mine.outcome = result == 0 ? TRANSPORT_READY : TRANSPORT_UNUSABLE;
    return vote(peers, bootstrap, mine);
}

/* After a vote that was READY. */
static inline struct ballot ballot_of(const struct bootstrap *bootstrap, int rank)
{
    struct ballot ballot;
    bootstrap_note(bootstrap, rank, &ballot, sizeof ballot);
    return ballot;
}

/* Collective, after each host's first rank has tried to reach the next host. `silent` has the rails
 * on which this rank could not, and `result` is negative if it found worse. Takes from `rails_of`,
 * which is by peer, those that do not work. It is READY if every two hosts have one in common. */
enum transport_outcome vote_on_rails(const struct peers *peers, struct bootstrap *bootstrap,
                                     int result, rail_mask silent, rail_mask *rails_of);

/* The first rank of a host, whose number may be off by a round either way. */
int first_peer_on(const struct peers *peers, int host);

#endif
