/* Every rank sends each part straight to its rank. It needs no scratch, and no rank needs to know
 * the lengths of other ranks' parts. */
#include "runtime/coll/algorithms/compose/compose.h"

static void build(struct builder *builder, const struct pattern *pattern)
{
    (void)pattern;
    const struct hierarchy *hierarchy = builder->hierarchy;
    int size = hierarchy->size, rank = builder->rank;
    int me = hierarchy->hosts[hierarchy->host_of[rank]].first + hierarchy->local_of[rank];
    builder->rails = builder_own_rails(builder);
    for (int offset = 1; offset < size; offset++) {
        int to = hierarchy->ranks[(me + offset) % size];
        int from = hierarchy->ranks[(me - offset + size) % size];
        builder_at(builder, (offset - 1) / DIRECT_WINDOW);
        builder_emit(builder,
                     (struct step){STEP_SEND, .peer = to, .block = to, .from = {INPUT, to}});
        builder_emit(builder,
                     (struct step){STEP_RECV, .peer = from, .block = from, .to = {OUTPUT, from}});
    }
    builder_emit(builder, (struct step){STEP_COPY, .block = rank, .to = {OUTPUT, rank},
                                        .from = {INPUT, rank}});
}

static struct profile estimate(const struct pattern *pattern, enum collective collective,
                               const struct hierarchy *hierarchy)
{
    (void)pattern, (void)collective;
    int size = hierarchy->size, local = hierarchy->most_ranks;
    int stages = divide_up(size - 1, DIRECT_WINDOW);
    struct shape hosts = shape_of_hosts(hierarchy);
    struct profile profile = {.channels = local};
    traffic_append(&profile.rail, direct_pattern.estimate(&hosts, ALLGATHER), local);
    profile.rail.messages = size - local;
    profile.rail.stages = hosts.size > 1 ? stages : 0;
    profile.node.stages = stages - profile.rail.stages;
    profile.node.messages = local - 1;
    profile.node.path = profile.node.port = (double)local / size;
    return profile;
}

const struct composition direct_alltoall_composition = {estimate, build};
