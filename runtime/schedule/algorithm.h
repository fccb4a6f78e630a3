/* An algorithm is a pattern, and a composition that lays it over the hierarchy. */
#ifndef RUNTIME_SCHEDULE_ALGORITHM_H
#define RUNTIME_SCHEDULE_ALGORITHM_H

#include "runtime/schedule/patterns/pattern.h"

/* What is known of an algorithm's schedules without building them. Volumes are in units of the
 * vector, or of all parts together. */
struct profile {
    int blocks;          /* of a vector */
    int scratch_blocks;  /* no rank needs more */
    int lanes;           /* ranks of a host that share its traffic to other hosts */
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
    pairwise_tree_composition;

/* Where the automatic choice considers an algorithm. Any may be forced anywhere. */
enum scope {
    ON_ONE_HOST = 1,
    ACROSS_HOSTS = 2,
    WHEN_REPRODUCIBLE = 4,
};

struct algorithm {
    const char *name;
    const struct composition *composition;
    const struct pattern *pattern;
    unsigned only; /* if not 0, it serves these rather than what its pattern does */
    unsigned scope;
};

/* Entries that serve different collectives may share a name. */
extern const struct algorithm algorithms[];
extern const size_t algorithm_count;

bool algorithm_serves(const struct algorithm *algorithm, enum collective collective);

/* NULL if nothing of that name serves the collective. */
const struct algorithm *algorithm_find(const char *name, enum collective collective);

struct profile algorithm_profile(const struct algorithm *algorithm, enum collective collective,
                                 const struct hierarchy *hierarchy);

static inline int profile_stages(const struct profile *profile)
{
    return profile->node.stages + profile->rail.stages;
}

int profile_stride(const struct profile *profile);

/* The hosts, as a team with one member on each. */
struct crowd crowd_of_hosts(const struct hierarchy *hierarchy);

#endif
