/* Picks the algorithm and the segment size for a call, from a cost model. */
#ifndef RUNTIME_COLL_SELECT_SELECTION_H
#define RUNTIME_COLL_SELECT_SELECTION_H

#include "runtime/coll/algorithms/schedule.h"
#include "topo/base/error.h"

/* A message of n bytes takes alpha + beta * n seconds. */
struct level_cost {
    double alpha;
    double beta;
};

/* What a tuning file says about jobs under the MPI adapter. */
struct mpi_tuning {
    char transport[8];                    /* a name, or "" */
    unsigned named;                       /* a bit for each collective that has an entry below */
    int64_t serve_from[COLLECTIVE_COUNT]; /* bytes; the library keeps smaller calls */
};

/* All that a choice depends on besides the hierarchy and the call. It is plain data: every rank
 * uses rank 0's copy, so all choose alike. */
struct selection {
    struct level_cost node;
    struct level_cost rail;
    double rail_gap; /* the share of a message's latency in which its sender can start no other */
    double rail_cpu; /* seconds of a rank's CPU for each byte that it both sends and receives */
    size_t least_message; /* bytes, if the transport wants larger ones than usual */
    unsigned untuned;     /* a bit for each collective that goes by the next two instead */
    struct level_cost default_node, default_rail;
    struct mpi_tuning under_mpi;
    bool reproducible;
    bool has_reducers; /* the job has, though a team may not get them */
    char forced[32];   /* an algorithm's name, or "" */
};

enum network_kind {
    NETWORK_TCP,
    NETWORK_RDMA
};

/* Reads COLL_TOPO_TUNING, COLL_TOPO_ALGORITHM and COLL_TOPO_REPRODUCIBLE. The rest is zero. */
int selection_read(struct selection *selection, struct error *error);

/* Gives the constants that are zero their defaults, for rails of `rail_mbit` (0 if unknown). */
void selection_complete(struct selection *selection, enum network_kind network, double rail_mbit);

/* Forces an algorithm on the collectives that it serves. "auto" and "" force none. */
int selection_force(struct selection *selection, const char *name, struct error *error);

struct choice {
    const struct algorithm *algorithm;
    /* Elements per segment: of the whole vector, or of each part. At least 1, and small enough for
     * SCRATCH_LIMIT on every rank. */
    size_t segment;
    double seconds; /* as the model expects */
};

/* Whether an uneven all-to-all should first exchange its counts, without which nothing can be
 * relayed. No rank knows the others' sizes until then, so this goes by the smallest. */
bool selection_exchanges_counts(const struct selection *selection,
                                const struct hierarchy *hierarchy);

/* `count` is the length of the vector or of the longest part. This allocates nothing. */
struct choice selection_choose(const struct selection *selection, const struct hierarchy *hierarchy,
                               enum collective collective, size_t count, size_t element_size);

#endif
