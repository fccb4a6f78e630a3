/* An allreduce among hosts with the leaf group as a level: reduce-scatter under each leaf,
 * allreduce each slice across the spine, all-gather under each leaf. An uplink then carries the
 * least that it can. There are as many slices as the smallest leaf group has hosts.
 *
 * The team has one member for each host, and a run of consecutive blocks. */
#include "runtime/schedule/patterns/pattern.h"

static const struct team *leaf_team(struct builder *builder, const struct team *hosts)
{
    const struct hierarchy *hierarchy = builder->hierarchy;
    const int *bounds = &hierarchy->leaf_first[hierarchy->hosts[hosts->me].leaf];
    struct team *team = builder_team(builder, TEAM_LEAF);
    for (int slice = 0; slice < bounds[1] - bounds[0]; slice++) {
        team_add(builder, team, hosts->ranks[bounds[0] + slice]);
        if (slice < hierarchy->least_hosts)
            team_own_run(team, hosts->blocks[0], team_block_count(hosts), slice,
                         hierarchy->least_hosts);
    }
    return team;
}

static const struct team *spine_team(struct builder *builder, const struct team *hosts,
                                     const struct team *leaf)
{
    const struct hierarchy *hierarchy = builder->hierarchy;
    const int *slice = &leaf->first[leaf->me];
    struct team *team = builder_team(builder, TEAM_SPINE);
    for (int i = 0; i < hierarchy->leaf_count; i++) {
        team_add(builder, team, hosts->ranks[hierarchy->leaf_first[i] + leaf->me]);
        team_own_run(team, leaf->blocks[slice[0]], slice[1] - slice[0], i, hierarchy->leaf_count);
    }
    return team;
}

static int stages_of(const struct pattern *pattern, int size, enum collective collective)
{
    struct crowd crowd = crowd_in_one_leaf(size);
    return pattern->estimate(&crowd, collective).stages;
}

static void run_levels(struct builder *builder, const struct team *hosts,
                       const struct pattern *pattern)
{
    const struct hierarchy *hierarchy = builder->hierarchy;
    const struct team *leaf = leaf_team(builder, hosts);
    int under_leaf = stages_of(pattern, hierarchy->most_hosts, REDUCE_SCATTER);
    int spine_start = builder->stage + under_leaf;
    int spine_end = spine_start + stages_of(pattern, hierarchy->leaf_count, ALLREDUCE);

    pattern->run(builder, leaf, REDUCE_SCATTER);
    builder_at(builder, spine_start);
    if (leaf->me < hierarchy->least_hosts)
        pattern->run(builder, spine_team(builder, hosts, leaf), ALLREDUCE);
    builder_at(builder, spine_end);
    pattern->run(builder, leaf, ALLGATHER);
    builder_at(builder, spine_end + under_leaf);
}

static struct traffic estimate_levels(const struct crowd *crowd, const struct pattern *pattern)
{
    int slices = crowd->least_in_leaf;
    struct crowd leaf = crowd_in_one_leaf(crowd->most_in_leaf);
    struct crowd leaves = crowd_in_one_leaf(crowd->leaves);
    struct traffic under = pattern->estimate(&leaf, ALLREDUCE);
    struct traffic across = pattern->estimate(&leaves, ALLREDUCE);
    if (slices < leaf.size) {
        /* Shares are larger, and hosts without one pass everything on. */
        under.path *= (double)leaf.size / slices;
        under.port = 2;
    }
    across.uplink = across.port * slices;
    across.path *= MAX(1, slices / crowd->uplink);

    struct traffic traffic = {.blocks = slices * crowd->leaves};
    traffic_append(&traffic, under, 1);
    traffic_append(&traffic, across, 1.0 / slices);
    return traffic;
}

static void run_ring(struct builder *builder, const struct team *team, enum collective collective)
{
    (void)collective;
    run_levels(builder, team, &ring_pattern);
}

static void run_halving(struct builder *builder, const struct team *team,
                        enum collective collective)
{
    (void)collective;
    run_levels(builder, team, &halving_pattern);
}

static struct traffic estimate_ring(const struct crowd *crowd, enum collective collective)
{
    (void)collective;
    return estimate_levels(crowd, &ring_pattern);
}

static struct traffic estimate_halving(const struct crowd *crowd, enum collective collective)
{
    (void)collective;
    return estimate_levels(crowd, &halving_pattern);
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
