/* One pattern over all ranks, host by host in leaf order. */
#include "runtime/schedule/compose/compose.h"

void flat_run(struct builder *builder, const struct pattern *pattern, enum collective collective)
{
    const struct hierarchy *hierarchy = builder->hierarchy;
    struct team *team = builder_team(builder, TEAM_ACROSS);
    for (int member = 0; member < hierarchy->size; member++) {
        int rank = hierarchy->ranks[member];
        team_add(builder, team, rank);
        if (rank == builder->root)
            team->root = member;
        if (collective_is_vector(collective))
            team_own_run(team, 0, builder->blocks, member, hierarchy->size);
        else
            team_own(team, rank);
    }
    if (pattern->all_cross && !collective_has_root(collective))
        builder->rails = builder_own_rails(builder);
    pattern->run(builder, team, collective);
}

static void build(struct builder *builder, const struct pattern *pattern)
{
    flat_run(builder, pattern, builder->collective);
}

static struct profile estimate(const struct pattern *pattern, enum collective collective,
                               const struct hierarchy *hierarchy)
{
    struct crowd crowd = crowd_in_one_leaf(hierarchy->size);
    struct traffic traffic = pattern->estimate(&crowd, collective);
    struct profile profile = {.blocks = traffic.blocks, .scratch_blocks = traffic.held, .lanes = 1};
    /* Across hosts every step is priced as if it left the host, which is right for the slowest. */
    *(hierarchy->host_count > 1 ? &profile.rail : &profile.node) = traffic;
    return profile;
}

const struct composition flat_composition = {estimate, build};
