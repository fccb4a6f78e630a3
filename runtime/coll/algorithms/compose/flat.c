/* One pattern over all ranks, host by host in leaf order. */
#include "runtime/coll/algorithms/compose/compose.h"

void flat_run(struct builder *builder, const struct pattern *pattern, enum collective collective)
{
    const struct hierarchy *hierarchy = builder->hierarchy;
    struct subset *subset = builder_subset(builder, SUBSET_ACROSS);
    for (int member = 0; member < hierarchy->size; member++) {
        int rank = hierarchy->ranks[member];
        subset_add(builder, subset, rank);
        if (rank == builder->root)
            subset->root = member;
        if (collective_is_vector(collective))
            subset_own_run(subset, 0, builder->blocks, member, hierarchy->size);
        else
            subset_own(subset, rank);
    }
    if (pattern->all_cross && !collective_has_root(collective))
        builder->rails = builder_own_rails(builder);
    pattern->run(builder, subset, collective);
}

static void build(struct builder *builder, const struct pattern *pattern)
{
    flat_run(builder, pattern, builder->collective);
}

static struct profile estimate(const struct pattern *pattern, enum collective collective,
                               const struct hierarchy *hierarchy)
{
    struct shape shape = shape_in_one_leaf(hierarchy->size);
    struct traffic traffic = pattern->estimate(&shape, collective);
    struct profile profile = {
        .blocks = traffic.blocks, .scratch_blocks = traffic.held, .channels = 1};
    /* Across hosts every step is priced as if it left the host, which is right for the slowest. */
    *(hierarchy->host_count > 1 ? &profile.rail : &profile.node) = traffic;
    return profile;
}

const struct composition flat_composition = {estimate, build};
