/* Picks the algorithm and the segment size for a call, from a cost model. */
#ifndef RUNTIME_SCHEDULE_SELECTION_H
#define RUNTIME_SCHEDULE_SELECTION_H

#include "runtime/schedule/schedule.h"
#include "topo/base/error.h"

/* A message of n bytes takes alpha + beta * n seconds. */
struct level_cost {
    double alpha;
    double beta;
};

/* All that a choice depends on besides the hierarchy and the call. It is plain data: every rank
 * uses rank 0's copy, so all choose alike. */
struct selection {
    struct level_cost node;
    struct level_cost rail;
    double rail_gap; /* the share of a message's latency in which its sender can start no other */
    bool reproducible;
    char forced[32]; /* an algorithm's name, or "" */
};

enum network_kind {
    NETWORK_TCP,
    NETWORK_RDMA
};

/* Fills in the defaults for rails of `rail_mbit` (0 if unknown), then applies COLL_TOPO_TUNING,
 * COLL_TOPO_ALGORITHM and COLL_TOPO_REPRODUCIBLE. */
int selection_init(struct selection *selection, enum network_kind network, double rail_mbit,
                   struct error *error);

/* The same without the environment. */
void selection_defaults(struct selection *selection, enum network_kind network, double rail_mbit);

/* Forces an algorithm on the collectives that it serves. "auto" and "" force none. */
int selection_force(struct selection *selection, const char *name, struct error *error);

struct choice {
    const struct algorithm *algorithm;
    /* Elements per segment: of the whole vector, or of each part. At least 1, and small enough for
     * SCRATCH_LIMIT on every rank. */
    size_t segment;
    double seconds; /* as the model expects */
};

/* `count` is the length of the vector or of the longest part. This allocates nothing. */
struct choice selection_choose(const struct selection *selection, const struct hierarchy *hierarchy,
                               enum collective collective, size_t count, size_t element_size);

#endif
