/* A composition lays a pattern over the hierarchy. */
#ifndef RUNTIME_COLL_ALGORITHMS_COMPOSE_COMPOSE_H
#define RUNTIME_COLL_ALGORITHMS_COMPOSE_COMPOSE_H

#include "runtime/coll/algorithms/algorithm.h"
#include "runtime/coll/algorithms/patterns/pattern.h"

/* What is known of an algorithm's schedules without building them. Volumes are in units of the
 * vector, or of all parts together. */
struct profile {
    int blocks;          /* of a vector */
    int scratch_blocks;  /* no rank needs more */
    int channels;        /* ranks of a host that share its traffic to other hosts */
    struct traffic node; /* of one rank, inside its host */
    struct traffic rail; /* of one host, over all its rails */
};

struct composition {
    struct profile (*estimate)(const struct pattern *pattern, enum collective collective,
                               const struct hierarchy *hierarchy);
    void (*build)(struct builder *builder, const struct pattern *pattern);
};

extern const struct composition flat_composition, rail_composition, leader_composition,
    direct_alltoall_composition, rail_alltoall_composition, pairwise_composition,
    pairwise_tree_composition, spare_composition;

struct profile algorithm_profile(const struct algorithm *algorithm, enum collective collective,
                                 const struct hierarchy *hierarchy);

static inline int profile_stages(const struct profile *profile)
{
    return profile->node.stages + profile->rail.stages;
}

int profile_stride(const struct profile *profile);

/* The hosts, as a subset with one member on each. */
struct shape shape_of_hosts(const struct hierarchy *hierarchy);

/* Compositions as phases of others. Each runs `collective` from the builder's current stage. */
void flat_run(struct builder *builder, const struct pattern *pattern, enum collective collective);
void rail_run(struct builder *builder, const struct pattern *pattern, enum collective collective);
void leader_run(struct builder *builder, const struct pattern *pattern, enum collective collective);

#endif
