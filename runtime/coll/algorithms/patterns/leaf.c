/* An allreduce among hosts with the leaf group as a level: reduce-scatter under each leaf,
 * allreduce each slice across the spine, all-gather under each leaf. An uplink then carries the
 * least that it can. There are as many slices as the smallest leaf group has hosts.
 *
 * The subset has one member for each host, and a run of consecutive blocks. */
#include "runtime/coll/algorithms/patterns/pattern.h"

static const struct subset *leaf_subset(struct builder *builder, const struct subset *hosts)
{
    const struct hierarchy *hierarchy = builder->hierarchy;
    const int *bounds = &hierarchy->leaf_first[hierarchy->hosts[hosts->me].leaf];
    struct subset *subset = builder_subset(builder, SUBSET_LEAF);
    for (int slice = 0; slice < bounds[1] - bounds[0]; slice++) {
        subset_add(builder, subset, hosts->ranks[bounds[0] + slice]);
        if (slice < hierarchy->least_hosts)
            subset_own_run(subset, hosts->blocks[0], subset_block_count(hosts), slice,
                           hierarchy->least_hosts);
    }
    return subset;
}

static const struct subset *spine_subset(struct builder *builder, const struct subset *hosts,
                                         const struct subset *leaf)
{
    const struct hierarchy *hierarchy = builder->hierarchy;
    const int *slice = &leaf->first[leaf->me];
    struct subset *subset = builder_subset(builder, SUBSET_SPINE);
    for (int i = 0; i < hierarchy->leaf_count; i++) {
        subset_add(builder, subset, hosts->ranks[hierarchy->leaf_first[i] + leaf->me]);
        subset_own_run(subset, leaf->blocks[slice[0]], slice[1] - slice[0], i,
                       hierarchy->leaf_count);
    }
    return subset;
}

static int stages_of(const struct pattern *pattern, int size, enum collective collective)
{
    struct shape shape = shape_in_one_leaf(size);
    return pattern->estimate(&shape, collective).stages;
}

static void run_levels(struct builder *builder, const struct subset *hosts,
                       const struct pattern *pattern)
{
    const struct hierarchy *hierarchy = builder->hierarchy;
    const struct subset *leaf = leaf_subset(builder, hosts);
    int under_leaf = stages_of(pattern, hierarchy->most_hosts, REDUCE_SCATTER);
    int spine_start = builder->stage + under_leaf;
    int spine_end = spine_start + stages_of(pattern, hierarchy->leaf_count, ALLREDUCE);

    pattern->run(builder, leaf, REDUCE_SCATTER);
    builder_at(builder, spine_start);
    if (leaf->me < hierarchy->least_hosts)
        pattern->run(builder, spine_subset(builder, hosts, leaf), ALLREDUCE);
    builder_at(builder, spine_end);
    pattern->run(builder, leaf, ALLGATHER);
    builder_at(builder, spine_end + under_leaf);
}

static struct traffic estimate_levels(const struct shape *shape, const struct pattern *pattern)
{
    int slices = shape->least_in_leaf;
    struct shape leaf = shape_in_one_leaf(shape->most_in_leaf);
    struct shape leaves = shape_in_one_leaf(shape->leaves);
    struct traffic under = pattern->estimate(&leaf, ALLREDUCE);
    struct traffic across = pattern->estimate(&leaves, ALLREDUCE);
    if (slices < leaf.size) {
        /* Shares are larger, and hosts without one pass everything on. */
        under.path *= (double)leaf.size / slices;
        under.port = 2;
    }
    across.uplink = across.port * slices;
    across.path *= MAX(1, slices / shape->uplink);

    struct traffic traffic = {.blocks = slices * shape->leaves};
    traffic_append(&traffic, under, 1);
    traffic_append(&traffic, across, 1.0 / slices);
    return traffic;
}

static void run_ring(struct builder *builder, const struct subset *subset,
                     enum collective collective)
{
    (void)collective;
    run_levels(builder, subset, &ring_pattern);
}

static void run_halving(struct builder *builder, const struct subset *subset,
                        enum collective collective)
{
    (void)collective;
    run_levels(builder, subset, &halving_pattern);
}

static struct traffic estimate_ring(const struct shape *shape, enum collective collective)
{
    (void)collective;
    return estimate_levels(shape, &ring_pattern);
}

static struct traffic estimate_halving(const struct shape *shape, enum collective collective)
{
    (void)collective;
    return estimate_levels(shape, &halving_pattern);
}

const struct pattern leaf_ring_pattern = {
    .serves = SERVES(ALLREDUCE),
    .run = run_ring,
    .estimate = estimate_ring,
};

const struct pattern leaf_halving_pattern = {
    .serves = SERVES(ALLREDUCE),
    .run = run_halving,
    .estimate = estimate_halving,
};
