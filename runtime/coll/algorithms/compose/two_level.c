/* The two-level compositions. The data is cut into channels, and on every host one rank carries
 * each channel: the host's ranks bring the channel's blocks to it, it runs the pattern with the
 * channel's carriers on the other hosts, and it hands out what comes back. */
#include "runtime/coll/algorithms/compose/compose.h"

/* With a leader there is one channel, on all rails, reached in one stage. Otherwise there
 * are as many channels as the smallest host has ranks, each on its own rails, reached directly. */
struct channels {
    const struct hierarchy *hierarchy;
    const struct pattern *across;
    enum collective collective;
    bool by_leader;
    int count;
};

/* What happens inside a host, before or after the hosts talk. */
enum node_phase {
    NOTHING,
    COMBINE_CHANNELS, /* reduce each channel onto its carrier */
    SPREAD_CHANNELS,  /* each carrier gives its channel to all */
    FROM_ROOT,        /* the root gives each channel to its carrier */
    TO_ROOT,
    COLLECT_PARTS, /* ranks that carry no channel give their own part to its carrier */
    RETURN_PARTS,
};

static const struct {
    enum node_phase before, after;
} node_phases[COLLECTIVE_COUNT] = {
    [ALLREDUCE] = {COMBINE_CHANNELS, SPREAD_CHANNELS},
    [REDUCE] = {COMBINE_CHANNELS, TO_ROOT},
    [BROADCAST] = {FROM_ROOT, SPREAD_CHANNELS},
    [REDUCE_SCATTER] = {COMBINE_CHANNELS, RETURN_PARTS},
    [ALLGATHER] = {COLLECT_PARTS, SPREAD_CHANNELS},
    [GATHER] = {COLLECT_PARTS, NOTHING},
    [SCATTER] = {NOTHING, RETURN_PARTS},
};

static struct channels channels_of(const struct hierarchy *hierarchy, const struct pattern *across,
                                   enum collective collective, bool by_leader)
{
    return (struct channels){hierarchy, across, collective, by_leader,
                             by_leader ? 1 : hierarchy->least_ranks};
}

static const struct pattern *inner_pattern(const struct channels *channels)
{
    return channels->by_leader ? &star_pattern : &direct_pattern;
}

static enum collective phase_collective(const struct channels *channels, enum node_phase phase)
{
    if (phase == COMBINE_CHANNELS)
        return channels->by_leader ? REDUCE : REDUCE_SCATTER;
    if (phase == SPREAD_CHANNELS)
        return channels->by_leader ? BROADCAST : ALLGATHER;
    return phase == FROM_ROOT || phase == RETURN_PARTS ? SCATTER : GATHER;
}

static bool phase_moves_parts(enum node_phase phase)
{
    return phase == COLLECT_PARTS || phase == RETURN_PARTS;
}

static int most_parts_in_channel(const struct channels *channels)
{
    return divide_up(channels->hierarchy->most_ranks, channels->count);
}

/* On the host where it takes longest. */
static struct traffic phase_traffic(const struct channels *channels, enum node_phase phase)
{
    struct traffic traffic = {0};
    bool root_carries = channels->count == 1 && (phase == FROM_ROOT || phase == TO_ROOT);
    if (phase == NOTHING || root_carries)
        return traffic;
    int members = phase_moves_parts(phase) ? most_parts_in_channel(channels)
                                           : channels->hierarchy->most_ranks;
    double share = phase_moves_parts(phase) ? (double)members / channels->hierarchy->size
                   : channels->by_leader    ? 1
                                            : (double)members / channels->count;
    struct shape shape = shape_in_one_leaf(members);
    traffic_append(&traffic,
                   inner_pattern(channels)->estimate(&shape, phase_collective(channels, phase)),
                   share);
    return traffic;
}

static int rank_at(const struct hierarchy *hierarchy, int host, int local)
{
    return hierarchy->ranks[hierarchy->hosts[host].first + local];
}

/* The local rank that carries a channel. A root carries the only channel itself. */
static int carrier_of(const struct builder *builder, const struct channels *channels, int host,
                      int channel)
{
    if (channels->count == 1 && host == channels->hierarchy->host_of[builder->root])
        return channels->hierarchy->local_of[builder->root];
    return channel;
}

/* Gives the subset's last member the blocks of a channel that belong to one host. */
static void own_channel(const struct builder *builder, const struct channels *channels,
                        struct subset *subset, int channel, int host)
{
    const struct hierarchy *hierarchy = channels->hierarchy;
    if (collective_is_vector(channels->collective)) {
        int length = builder->blocks / channels->count;
        subset_own_run(subset, channel * length, length, host, hierarchy->host_count);
        return;
    }
    for (int local = channel; local < hierarchy->hosts[host].count; local += channels->count)
        subset_own(subset, rank_at(hierarchy, host, local));
}

/* This host's ranks. Carriers own what belongs to hosts `first` to `end` - 1 in their channels. */
static struct subset *host_subset(struct builder *builder, const struct channels *channels,
                                  int first, int end)
{
    const struct hierarchy *hierarchy = channels->hierarchy;
    int host = hierarchy->host_of[builder->rank];
    struct subset *subset = builder_subset(builder, SUBSET_HOST);
    for (int local = 0; local < hierarchy->hosts[host].count; local++) {
        int channel = local % channels->count;
        subset_add(builder, subset, rank_at(hierarchy, host, local));
        if (local == carrier_of(builder, channels, host, channel))
            for (int owner = first; owner < end; owner++)
                own_channel(builder, channels, subset, channel, owner);
    }
    if (host == hierarchy->host_of[builder->root]) {
        subset->root = hierarchy->local_of[builder->root];
        subset->informed = channels->collective == BROADCAST ? subset->root : -1;
    }
    return subset;
}

/* This host's ranks whose parts are in the same channel as this rank's. */
static struct subset *parts_subset(struct builder *builder, const struct channels *channels)
{
    const struct hierarchy *hierarchy = channels->hierarchy;
    int host = hierarchy->host_of[builder->rank];
    int channel = hierarchy->local_of[builder->rank] % channels->count;
    struct subset *subset = builder_subset(builder, SUBSET_HOST);
    for (int local = channel; local < hierarchy->hosts[host].count; local += channels->count) {
        subset_add(builder, subset, rank_at(hierarchy, host, local));
        subset_own(subset, rank_at(hierarchy, host, local));
    }
    subset->root = carrier_of(builder, channels, host, channel) / channels->count;
    return subset;
}

/* The carriers of the channel that this rank's part is in. It need not be one of them. */
static struct subset *across_subset(struct builder *builder, const struct channels *channels)
{
    const struct hierarchy *hierarchy = channels->hierarchy;
    int channel = hierarchy->local_of[builder->rank] % channels->count;
    struct subset *subset = builder_subset(builder, SUBSET_ACROSS);
    for (int host = 0; host < hierarchy->host_count; host++) {
        subset_add(builder, subset,
                   rank_at(hierarchy, host, carrier_of(builder, channels, host, channel)));
        own_channel(builder, channels, subset, channel, host);
    }
    subset->root = hierarchy->host_of[builder->root];
    return subset;
}

static rail_mask channel_rails(const struct builder *builder, const struct channels *channels)
{
    const struct hierarchy *hierarchy = channels->hierarchy;
    bool equal_channels = collective_is_vector(channels->collective) ||
                          hierarchy->least_ranks == hierarchy->most_ranks;
    if (!equal_channels)
        return ALL_RAILS;
    return rails_of_channel(hierarchy->local_of[builder->rank] % channels->count, channels->count,
                            hierarchy->rail_count);
}

static void mark_stages(struct builder *builder, bool same_to_all)
{
    if (hierarchy_host_of(builder->hierarchy, builder->rank)->count > 1)
        builder->marking = same_to_all ? NODE_SAME_TO_ALL : NODE_SHARES;
}

static void run_node_phase(struct builder *builder, const struct channels *channels,
                           enum node_phase phase)
{
    const struct hierarchy *hierarchy = channels->hierarchy;
    int stages = phase_traffic(channels, phase).stages, end = builder->stage + stages;
    bool elsewhere = (phase == FROM_ROOT || phase == TO_ROOT) &&
                     hierarchy->host_of[builder->rank] != hierarchy->host_of[builder->root];
    if (stages > 0 && !elsewhere) {
        enum collective inner = phase_collective(channels, phase);
        mark_stages(builder, inner != REDUCE_SCATTER && inner != SCATTER);
        const struct subset *subset =
            phase_moves_parts(phase) ? parts_subset(builder, channels)
                                     : host_subset(builder, channels, 0, hierarchy->host_count);
        inner_pattern(channels)->run(builder, subset, inner);
    }
    builder_at(builder, end);
    builder->marking = NOT_NODE_STAGES;
}

/* A reduce-scatter has no OUTPUT to keep partial sums in. In a ring, a host can combine each share
 * just before it is due, so that scratch does not grow with the number of hosts. */
static bool feeds_ring(const struct channels *channels)
{
    return channels->collective == REDUCE_SCATTER && channels->across == &ring_pattern &&
           !channels->by_leader && channels->hierarchy->most_ranks > 1;
}

static void run_fed_ring(struct builder *builder, const struct channels *channels,
                         const struct subset *across)
{
    int hosts = across->size, host = channels->hierarchy->host_of[builder->rank];
    int feed_stages = phase_traffic(channels, COMBINE_CHANNELS).stages;
    mark_stages(builder, false);
    for (int step = 0; step < hosts; step++) {
        int due = ring_share_due(host, hosts, step), end = builder->stage + feed_stages;
        if (step > 0 && across->me >= 0)
            ring_reduce_scatter_step(builder, across, step);
        direct_pattern.run(builder, host_subset(builder, channels, due, due + 1), REDUCE_SCATTER);
        builder_at(builder, end);
    }
    builder->marking = NOT_NODE_STAGES;
}

static void run(struct builder *builder, const struct channels *channels)
{
    const struct subset *across = across_subset(builder, channels);
    builder->rails = channel_rails(builder, channels);
    if (feeds_ring(channels)) {
        run_fed_ring(builder, channels, across);
    } else {
        struct shape shape = shape_of_hosts(channels->hierarchy);
        run_node_phase(builder, channels, node_phases[channels->collective].before);
        int end = builder->stage + channels->across->estimate(&shape, channels->collective).stages;
        if (across->me >= 0)
            channels->across->run(builder, across, channels->collective);
        builder_at(builder, end);
    }
    run_node_phase(builder, channels, node_phases[channels->collective].after);
}

static int scratch_needed(const struct channels *channels, const struct traffic *across)
{
    const struct hierarchy *hierarchy = channels->hierarchy;
    int parts = most_parts_in_channel(channels);
    if (channels->collective == ALLGATHER)
        return 0;
    if (collective_is_vector(channels->collective))
        return MAX(across->held, channels->collective == REDUCE ? across->blocks : 0);
    if (hierarchy->most_ranks == 1 || feeds_ring(channels))
        return across->held * parts;
    return MIN(hierarchy->size, hierarchy->host_count * parts);
}

static struct profile estimate(const struct channels *channels)
{
    const struct hierarchy *hierarchy = channels->hierarchy;
    struct shape shape = shape_of_hosts(hierarchy);
    struct profile profile = {.channels = channels->count};
    profile.rail = channels->across->estimate(&shape, channels->collective);
    profile.blocks = channels->count * profile.rail.blocks;
    profile.scratch_blocks = scratch_needed(channels, &profile.rail);
    profile.node = phase_traffic(channels, node_phases[channels->collective].before);
    if (feeds_ring(channels)) {
        /* All but the first share's stages run beside the ring's. */
        profile.node.stages = profile.node.stages * shape.size - profile.rail.stages;
        profile.node.messages *= shape.size;
    }
    traffic_append(&profile.node, phase_traffic(channels, node_phases[channels->collective].after),
                   1);
    return profile;
}

void rail_run(struct builder *builder, const struct pattern *pattern, enum collective collective)
{
    struct channels channels = channels_of(builder->hierarchy, pattern, collective, false);
    run(builder, &channels);
}

void leader_run(struct builder *builder, const struct pattern *pattern, enum collective collective)
{
    struct channels channels = channels_of(builder->hierarchy, pattern, collective, true);
    run(builder, &channels);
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
    struct channels channels = channels_of(hierarchy, pattern, collective, false);
    return estimate(&channels);
}

static struct profile estimate_leader(const struct pattern *pattern, enum collective collective,
                                      const struct hierarchy *hierarchy)
{
    struct channels channels = channels_of(hierarchy, pattern, collective, true);
    return estimate(&channels);
}

const struct composition rail_composition = {estimate_rail, build_rail};
const struct composition leader_composition = {estimate_leader, build_leader};
