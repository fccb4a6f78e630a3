/* How ranks agree whether to use RDMA. It needs no verbs header, so every build can take part. */
#ifndef RUNTIME_VERBS_SETUP_VOTE_H
#define RUNTIME_VERBS_SETUP_VOTE_H

#include "runtime/verbs/verbs.h"

struct ballot {
    uint8_t outcome; /* enum verbs_outcome */
    uint8_t planned; /* the seat names this rank's rails */
    rail_mask rails;
    uint32_t mbit; /* of the slowest of those rails */
    char cause[248];
};

void ballot_explain(struct ballot *ballot, const struct error *cause);

/* Collective. The outcome is READY or ABSENT only if it is so on all ranks. `all` has room for
 * every rank's ballot, or is NULL. */
enum verbs_outcome vote(const struct roster *roster, const ct_group_config *group,
                        const struct ballot *mine, struct ballot *all, struct error *cause);

/* The group's all-gather, with an error text. */
int vote_gather(const ct_group_config *group, const void *mine, void *all, size_t bytes,
                struct error *error);

/* Whether the kernel knows an active RDMA port or a Slingshot NIC. */
bool fabric_is_present(void);

#endif
