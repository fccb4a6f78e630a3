/* The two-level compositions. The data is cut into lanes, and on every host one rank carries each
 * lane: the host's ranks bring the lane's blocks to it, it runs the pattern with the lane's
 * carriers on the other hosts, and it hands out what comes back. */
#include "runtime/schedule/compose/compose.h"

/* With a leader there is one lane, on all rails, reached through a binomial tree. Otherwise there
 * are as many lanes as the smallest host has ranks, each on its own rails, reached directly. */
struct lanes {
    const struct hierarchy *hierarchy;
    const struct pattern *across;
    enum collective collective;
    bool by_leader;
    int count;
};

/* What happens inside a host, before or after the hosts talk. */
enum errand {
    NOTHING,
    COMBINE_LANES, /* reduce each lane onto its carrier */
    SPREAD_LANES,  /* each carrier gives its lane to all */
    FROM_ROOT,     /* the root gives each lane to its carrier */
    TO_ROOT,
    COLLECT_PARTS, /* ranks that carry no lane give their own part to its carrier */
    RETURN_PARTS,
};

static const struct {
    enum errand before, after;
} errands[COLLECTIVE_COUNT] = {
    [ALLREDUCE] = {COMBINE_LANES, SPREAD_LANES}, [REDUCE] = {COMBINE_LANES, TO_ROOT},
    [BROADCAST] = {FROM_ROOT, SPREAD_LANES},     [REDUCE_SCATTER] = {COMBINE_LANES, RETURN_PARTS},
    [ALLGATHER] = {COLLECT_PARTS, SPREAD_LANES}, [GATHER] = {COLLECT_PARTS, NOTHING},
    [SCATTER] = {NOTHING, RETURN_PARTS},
};

static struct lanes lanes_of(const struct hierarchy *hierarchy, const struct pattern *across,
                             enum collective collective, bool by_leader)
{
    return (struct lanes){hierarchy, across, collective, by_leader,
                          by_leader ? 1 : hierarchy->least_ranks};
}

static const struct pattern *inner_pattern(const struct lanes *lanes)
{
    return lanes->by_leader ? &binomial_pattern : &direct_pattern;
}

static enum collective errand_collective(const struct lanes *lanes, enum errand errand)
{
    if (errand == COMBINE_LANES)
        return lanes->by_leader ? REDUCE : REDUCE_SCATTER;
    if (errand == SPREAD_LANES)
        return lanes->by_leader ? BROADCAST : ALLGATHER;
    return errand == FROM_ROOT || errand == RETURN_PARTS ? SCATTER : GATHER;
}

static bool errand_moves_parts(enum errand errand)
{
    return errand == COLLECT_PARTS || errand == RETURN_PARTS;
}

static int most_parts_in_lane(const struct lanes *lanes)
{
    return divide_up(lanes->hierarchy->most_ranks, lanes->count);
}

/* On the host where it takes longest. */
static struct traffic errand_traffic(const struct lanes *lanes, enum errand errand)
{
    struct traffic traffic = {0};
    bool root_carries = lanes->count == 1 && (errand == FROM_ROOT || errand == TO_ROOT);
    if (errand == NOTHING || root_carries)
        return traffic;
    int members =
        errand_moves_parts(errand) ? most_parts_in_lane(lanes) : lanes->hierarchy->most_ranks;
    double share = errand_moves_parts(errand) ? (double)members / lanes->hierarchy->size
                   : lanes->by_leader         ? 1
                                              : (double)members / lanes->count;
    struct crowd crowd = crowd_in_one_leaf(members);
    traffic_append(&traffic,
                   inner_pattern(lanes)->estimate(&crowd, errand_collective(lanes, errand)), share);
    return traffic;
}

static int rank_at(const struct hierarchy *hierarchy, int host, int local)
{
    return hierarchy->ranks[hierarchy->hosts[host].first + local];
}

/* The local rank that carries a lane. A root carries the only lane itself. */
static int carrier_of(const struct builder *builder, const struct lanes *lanes, int host, int lane)
{
    if (lanes->count == 1 && host == lanes->hierarchy->host_of[builder->root])
        return lanes->hierarchy->local_of[builder->root];
    return lane;
}

/* Gives the team's last member the blocks of a lane that belong to one host. */
static void own_lane(const struct builder *builder, const struct lanes *lanes, struct team *team,
                     int lane, int host)
{
    const struct hierarchy *hierarchy = lanes->hierarchy;
    if (collective_is_vector(lanes->collective)) {
        int length = builder->blocks / lanes->count;
        team_own_run(team, lane * length, length, host, hierarchy->host_count);
        return;
    }
    for (int local = lane; local < hierarchy->hosts[host].count; local += lanes->count)
        team_own(team, rank_at(hierarchy, host, local));
}

/* This host's ranks. Carriers own what belongs to hosts `first` to `end` - 1 in their lanes. */
static struct team *host_team(struct builder *builder, const struct lanes *lanes, int first,
                              int end)
{
    const struct hierarchy *hierarchy = lanes->hierarchy;
    int host = hierarchy->host_of[builder->rank];
    struct team *team = builder_team(builder, TEAM_HOST);
    for (int local = 0; local < hierarchy->hosts[host].count; local++) {
        int lane = local % lanes->count;
        team_add(builder, team, rank_at(hierarchy, host, local));
        if (local == carrier_of(builder, lanes, host, lane))
            for (int owner = first; owner < end; owner++)
                own_lane(builder, lanes, team, lane, owner);
    }
    if (host == hierarchy->host_of[builder->root]) {
        team->root = hierarchy->local_of[builder->root];
        team->informed = lanes->collective == BROADCAST ? team->root : -1;
    }
    return team;
}

/* This host's ranks whose parts are in the same lane as this rank's. */
static struct team *parts_team(struct builder *builder, const struct lanes *lanes)
{
    const struct hierarchy *hierarchy = lanes->hierarchy;
    int host = hierarchy->host_of[builder->rank];
    int lane = hierarchy->local_of[builder->rank] % lanes->count;
    struct team *team = builder_team(builder, TEAM_HOST);
    for (int local = lane; local < hierarchy->hosts[host].count; local += lanes->count) {
        team_add(builder, team, rank_at(hierarchy, host, local));
        team_own(team, rank_at(hierarchy, host, local));
    }
    team->root = carrier_of(builder, lanes, host, lane) / lanes->count;
    return team;
}

/* The carriers of the lane that this rank's part is in. It need not be one of them. */
static struct team *across_team(struct builder *builder, const struct lanes *lanes)
{
    const struct hierarchy *hierarchy = lanes->hierarchy;
    int lane = hierarchy->local_of[builder->rank] % lanes->count;
    struct team *team = builder_team(builder, TEAM_ACROSS);
    for (int host = 0; host < hierarchy->host_count; host++) {
        team_add(builder, team, rank_at(hierarchy, host, carrier_of(builder, lanes, host, lane)));
        own_lane(builder, lanes, team, lane, host);
    }
    team->root = hierarchy->host_of[builder->root];
    return team;
}

static rail_mask lane_rails(const struct builder *builder, const struct lanes *lanes)
{
    const struct hierarchy *hierarchy = lanes->hierarchy;
    bool equal_lanes =
        collective_is_vector(lanes->collective) || hierarchy->least_ranks == hierarchy->most_ranks;
    if (!equal_lanes)
        return ALL_RAILS;
    return rails_of_lane(hierarchy->local_of[builder->rank] % lanes->count, lanes->count,
                         hierarchy->rail_count);
}

static void run_errand(struct builder *builder, const struct lanes *lanes, enum errand errand)
{
    const struct hierarchy *hierarchy = lanes->hierarchy;
    int stages = errand_traffic(lanes, errand).stages, end = builder->stage + stages;
    bool elsewhere = (errand == FROM_ROOT || errand == TO_ROOT) &&
                     hierarchy->host_of[builder->rank] != hierarchy->host_of[builder->root];
    if (stages > 0 && !elsewhere) {
        const struct team *team = errand_moves_parts(errand)
                                      ? parts_team(builder, lanes)
                                      : host_team(builder, lanes, 0, hierarchy->host_count);
        inner_pattern(lanes)->run(builder, team, errand_collective(lanes, errand));
    }
    builder_at(builder, end);
}

/* A reduce-scatter has no OUTPUT to keep partial sums in. In a ring, a host can combine each share
 * just before it is due, so that scratch does not grow with the number of hosts. */
static bool feeds_ring(const struct lanes *lanes)
{
    return lanes->collective == REDUCE_SCATTER && lanes->across == &ring_pattern &&
           !lanes->by_leader && lanes->hierarchy->most_ranks > 1;
}

static void run_fed_ring(struct builder *builder, const struct lanes *lanes,
                         const struct team *across)
{
    int hosts = across->size, host = lanes->hierarchy->host_of[builder->rank];
    int feed_stages = errand_traffic(lanes, COMBINE_LANES).stages;
    for (int step = 0; step < hosts; step++) {
        int due = ring_share_due(host, hosts, step), end = builder->stage + feed_stages;
        if (step > 0 && across->me >= 0)
            ring_reduce_scatter_step(builder, across, step);
        direct_pattern.run(builder, host_team(builder, lanes, due, due + 1), REDUCE_SCATTER);
        builder_at(builder, end);
    }
}

static void run(struct builder *builder, const struct lanes *lanes)
{
    const struct team *across = across_team(builder, lanes);
    builder->rails = lane_rails(builder, lanes);
    if (feeds_ring(lanes)) {
        run_fed_ring(builder, lanes, across);
    } else {
        struct crowd crowd = crowd_of_hosts(lanes->hierarchy);
        run_errand(builder, lanes, errands[lanes->collective].before);
        int end = builder->stage + lanes->across->estimate(&crowd, lanes->collective).stages;
        if (across->me >= 0)
            lanes->across->run(builder, across, lanes->collective);
        builder_at(builder, end);
    }
    run_errand(builder, lanes, errands[lanes->collective].after);
}

static int scratch_needed(const struct lanes *lanes, const struct traffic *across)
{
    const struct hierarchy *hierarchy = lanes->hierarchy;
    int parts = most_parts_in_lane(lanes);
    if (lanes->collective == ALLGATHER)
        return 0;
    if (collective_is_vector(lanes->collective))
        return MAX(across->held, lanes->collective == REDUCE ? across->blocks : 0);
    if (hierarchy->most_ranks == 1 || feeds_ring(lanes))
        return across->held * parts;
    return MIN(hierarchy->size, hierarchy->host_count * parts);
}

static struct profile estimate(const struct lanes *lanes)
{
    const struct hierarchy *hierarchy = lanes->hierarchy;
    struct crowd crowd = crowd_of_hosts(hierarchy);
    struct profile profile = {.lanes = lanes->count};
    profile.rail = lanes->across->estimate(&crowd, lanes->collective);
    profile.blocks = lanes->count * profile.rail.blocks;
    profile.scratch_blocks = scratch_needed(lanes, &profile.rail);
    profile.node = errand_traffic(lanes, errands[lanes->collective].before);
    if (feeds_ring(lanes)) {
        /* All but the first share's stages run beside the ring's. */
        profile.node.stages = profile.node.stages * crowd.size - profile.rail.stages;
        profile.node.messages *= crowd.size;
    }
    traffic_append(&profile.node, errand_traffic(lanes, errands[lanes->collective].after), 1);
    return profile;
}

void rail_run(struct builder *builder, const struct pattern *pattern, enum collective collective)
{
    struct lanes lanes = lanes_of(builder->hierarchy, pattern, collective, false);
    run(builder, &lanes);
}

void leader_run(struct builder *builder, const struct pattern *pattern, enum collective collective)
{
    struct lanes lanes = lanes_of(builder->hierarchy, pattern, collective, true);
    run(builder, &lanes);
}

static void build_rail(struct builder *builder, const struct pattern *pattern)
{
    rail_run(builder, pattern, builder->collective);
}

static void build_leader(struct builder *builder, const struct pattern *pattern)
{
    leader_run(builder, pattern, builder->collective);
}

static struct profile estimate_rail(const struct pattern *pattern, enum collective collective,
                                    const struct hierarchy *hierarchy)
{
    struct lanes lanes = lanes_of(hierarchy, pattern, collective, false);
    return estimate(&lanes);
}

static struct profile estimate_leader(const struct pattern *pattern, enum collective collective,
                                      const struct hierarchy *hierarchy)
{
    struct lanes lanes = lanes_of(hierarchy, pattern, collective, true);
    return estimate(&lanes);
}

const struct composition rail_composition = {estimate_rail, build_rail};
const struct composition leader_composition = {estimate_leader, build_leader};
