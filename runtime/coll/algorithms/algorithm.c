#include "runtime/coll/algorithms/compose/compose.h"

/* Enough to hide a stage's latency behind the other segments' transfers, and few enough to stay in
 * the transports' buffers. */
#define SEGMENTS_IN_FLIGHT 4

#define ANYWHERE (ON_ONE_HOST | ACROSS_HOSTS)
#define REDUCTIONS (SERVES(ALLREDUCE) | SERVES(REDUCE) | SERVES(REDUCE_SCATTER))
#define WHOLE_AND_SHARES (SERVES(ALLREDUCE) | SERVES_SHARES)

/* The first of equally good ones is chosen. */
const struct algorithm algorithms[] = {
    {"rail-ring", &rail_composition, &ring_pattern, 0, ACROSS_HOSTS},
    {"rail-halving", &rail_composition, &halving_pattern, 0, ACROSS_HOSTS},
    {"rail-double-tree", &rail_composition, &double_tree_pattern, 0, ACROSS_HOSTS},
    {"rail-doubling", &rail_composition, &doubling_pattern, 0, ACROSS_HOSTS},
    {"rail-binomial", &rail_composition, &binomial_pattern, SERVES_VECTORS, ACROSS_HOSTS},
    {"rail-direct", &rail_composition, &direct_pattern, WHOLE_AND_SHARES, ACROSS_HOSTS},
    {"rail-direct", &rail_alltoall_composition, NULL, SERVES(ALLTOALL), ACROSS_HOSTS},
    {"leaf-ring", &rail_composition, &leaf_ring_pattern, 0, ACROSS_HOSTS},
    {"leaf-halving", &rail_composition, &leaf_halving_pattern, 0, ACROSS_HOSTS},
    {"leader-doubling", &leader_composition, &doubling_pattern, 0, ACROSS_HOSTS},
    {"leader-halving", &leader_composition, &halving_pattern, 0, ACROSS_HOSTS},
    {"leader-binomial", &leader_composition, &binomial_pattern, 0, ACROSS_HOSTS},
    {"leader-wide-tree", &leader_composition, &wide_tree_pattern, 0, ACROSS_HOSTS},
    {"spare-direct", &spare_composition, &spare_direct_pattern, 0, WITH_REDUCERS},
    {"spare-leaf", &spare_composition, &spare_leaf_pattern, 0, WITH_REDUCERS},
    {"ring", &flat_composition, &ring_pattern, 0, ON_ONE_HOST},
    {"halving", &flat_composition, &halving_pattern, 0, ON_ONE_HOST},
    {"doubling", &flat_composition, &doubling_pattern, 0, ON_ONE_HOST},
    {"binomial", &flat_composition, &binomial_pattern, 0, ON_ONE_HOST},
    {"binary-tree", &flat_composition, &binary_tree_pattern, 0, ON_ONE_HOST},
    {"wide-tree", &flat_composition, &wide_tree_pattern, 0, ON_ONE_HOST},
    {"double-tree", &flat_composition, &double_tree_pattern, 0, ON_ONE_HOST},
    {"direct", &flat_composition, &direct_pattern, WHOLE_AND_SHARES, ON_ONE_HOST},
    {"direct", &flat_composition, &direct_pattern, SERVES_ROOTED_SHARES, ANYWHERE},
    {"direct", &direct_alltoall_composition, NULL, SERVES(ALLTOALL), ANYWHERE},
    {"pairwise", &pairwise_composition, &ring_pattern, REDUCTIONS, WHEN_REPRODUCIBLE},
    {"pairwise-halving", &pairwise_composition, &halving_pattern, SERVES(ALLREDUCE),
     WHEN_REPRODUCIBLE},
    {"pairwise-tree", &pairwise_tree_composition, NULL, SERVES(ALLREDUCE) | SERVES(REDUCE),
     WHEN_REPRODUCIBLE},
};

const size_t algorithm_count = ARRAY_LENGTH(algorithms);

const char *algorithm_name(const struct algorithm *algorithm)
{
    return algorithm->name;
}

bool algorithm_serves(const struct algorithm *algorithm, enum collective collective)
{
    unsigned serves = algorithm->only ? algorithm->only : algorithm->pattern->serves;
    return serves & SERVES(collective_scheduled_as(collective));
}

const struct algorithm *algorithm_find(const char *name, enum collective collective)
{
    for (size_t i = 0; i < algorithm_count; i++)
        if (algorithm_serves(&algorithms[i], collective) && strcmp(algorithms[i].name, name) == 0)
            return &algorithms[i];
    return NULL;
}

struct profile algorithm_profile(const struct algorithm *algorithm, enum collective collective,
                                 const struct hierarchy *hierarchy)
{
    return algorithm->composition->estimate(algorithm->pattern, collective_scheduled_as(collective),
                                            hierarchy);
}

int profile_stride(const struct profile *profile)
{
    const struct traffic *top = profile->rail.stages > 0 ? &profile->rail : &profile->node;
    return top->sparse ? 1 : MAX(1, top->stages / SEGMENTS_IN_FLIGHT);
}

struct shape shape_of_hosts(const struct hierarchy *hierarchy)
{
    /* An uplink of unknown width is taken to be one cable, which favours algorithms that are safe
     * on any fabric. */
    double ratio = hierarchy->oversubscription;
    return (struct shape){
        .hierarchy = hierarchy,
        .size = hierarchy->host_count,
        .leaves = hierarchy->leaf_count,
        .least_in_leaf = hierarchy->least_hosts,
        .most_in_leaf = hierarchy->most_hosts,
        .uplink = ratio > 0 ? MAX(1, hierarchy->most_hosts / ratio) : 1,
    };
}

int schedule_build(struct schedule *schedule, const struct algorithm *algorithm,
                   enum collective collective, const struct hierarchy *hierarchy, int rank,
                   int root)
{
    struct profile profile = algorithm_profile(algorithm, collective, hierarchy);
    schedule->blocks = collective_is_vector(collective) ? profile.blocks : hierarchy->size;
    schedule->stride = profile_stride(&profile);
    struct builder builder = {
        .hierarchy = hierarchy,
        .collective = collective_scheduled_as(collective),
        .rank = rank,
        .root = collective_has_root(collective) ? root : 0,
        .blocks = schedule->blocks,
        .schedule = schedule,
    };
    if (builder_start(&builder) < 0)
        return -1;
    algorithm->composition->build(&builder, algorithm->pattern);
    return builder_close(&builder);
}
