/* An allreduce with reducers, which bring no data and need no result. Each host sends each block of
 * its channels straight to the host or reducer that owns it, and gets the sum back. So what a
 * reducer owns crosses a host's link once each way, where a ring takes it across twice.
 *
 * Leaf by leaf, a block has an owner under every leaf, and those run a ring across the spine. */
#include <math.h>

#include "runtime/coll/algorithms/compose/compose.h"
#include "runtime/coll/algorithms/compose/shares.h"

struct part {
    struct builder *builder;
    struct shares shares;
    int me;
    int first_channel, end_channel; /* a host's rank has one, and a reducer all */
};

static int rank_of(const struct part *part, const struct shares *shares, int member, int channel)
{
    const struct hierarchy *hierarchy = part->builder->hierarchy;
    if (member >= shares->hosts)
        return hierarchy->size + shares->numbers[member - shares->hosts];
    return hierarchy->ranks[hierarchy->hosts[shares->first_host + member].first + channel];
}

static void move_block(const struct part *part, enum move move, int peer, int channel, int block)
{
    const struct hierarchy *hierarchy = part->builder->hierarchy;
    /* Between two reducers, one message has the blocks of all channels. */
    part->builder->rails =
        MIN(part->builder->rank, peer) >= hierarchy->size
            ? ALL_RAILS
            : rails_of_channel(channel, hierarchy->least_ranks, hierarchy->rail_count);
    builder_move(part->builder, move, peer, channel * part->shares.blocks + block);
}

static void move_share(const struct part *part, enum move move, int member, int owner)
{
    int first = shares_start(&part->shares, owner), end = shares_start(&part->shares, owner + 1);
    for (int channel = part->first_channel; channel < part->end_channel; channel++)
        for (int block = first; block < end; block++)
            move_block(part, move, rank_of(part, &part->shares, member, channel), channel, block);
}

/* Reducers own more than hosts. They are spread around the circle of members, so that no window of
 * peers takes longer than another. */
static int member_at(const struct shares *shares, int place)
{
    int64_t members = shares_members(shares), at = place % members;
    int before = (int)(at * shares->reducers / members);
    return (at + 1) * shares->reducers / members > before ? shares->hosts + before
                                                          : (int)at - before;
}

/* As in the direct pattern, members start with different peers. */
static void exchange(const struct part *part, bool sums, int stages)
{
    int me = part->me, hosts = part->shares.hosts, members = shares_members(&part->shares);
    int end = part->builder->stage + stages;
    bool has_value = me < hosts;
    int place = 0;
    while (member_at(&part->shares, place) != me)
        place++;
    for (int offset = 1; offset < members; offset++) {
        int ahead = member_at(&part->shares, place + offset);
        int behind = member_at(&part->shares, place - offset + members);
        if (sums && me < hosts)
            move_share(part, MOVE_PASS, ahead, ahead);
        if (sums && behind < hosts) {
            move_share(part, has_value ? MOVE_COMBINE : MOVE_TAKE, behind, me);
            has_value = true;
        }
        if (!sums && ahead < hosts)
            move_share(part, MOVE_SEND, ahead, me);
        if (!sums && me < hosts)
            move_share(part, MOVE_TAKE, behind, behind);
        if (offset % DIRECT_WINDOW == 0)
            builder_next(part->builder);
    }
    builder_at(part->builder, end);
}

/* Short runs of blocks start their way at different leaves, so that each owner works in each stage.
 */
static void cross_spine(const struct part *part, int leaf)
{
    const struct hierarchy *hierarchy = part->builder->hierarchy;
    int leaves = hierarchy->leaf_count;
    int run = MAX(1, part->shares.blocks / hierarchy->most_hosts / leaves / 2);
    int first = shares_start(&part->shares, part->me);
    int end = shares_start(&part->shares, part->me + 1);
    struct shares next, previous;
    shares_divide(&next, hierarchy, (leaf + 1) % leaves);
    shares_divide(&previous, hierarchy, (leaf + leaves - 1) % leaves);
    for (int step = 0; step < 2 * (leaves - 1); step++, builder_next(part->builder))
        for (int channel = part->first_channel; channel < part->end_channel; channel++)
            for (int block = first; block < end; block++) {
                int sender = (block / run + step) % leaves;
                if (sender == leaf)
                    move_block(part, MOVE_SEND,
                               rank_of(part, &next, shares_owner(&next, block), channel), channel,
                               block);
                else if ((sender + 1) % leaves == leaf)
                    move_block(part, step < leaves - 1 ? MOVE_COMBINE : MOVE_TAKE,
                               rank_of(part, &previous, shares_owner(&previous, block), channel),
                               channel, block);
            }
}

static int exchange_stages(const struct hierarchy *hierarchy, bool by_leaf)
{
    int hosts = by_leaf ? hierarchy->most_hosts : hierarchy->host_count;
    return divide_up(hosts + hierarchy->reducer_count - 1, DIRECT_WINDOW);
}

static void take_part(struct builder *builder, bool by_leaf)
{
    const struct hierarchy *hierarchy = builder->hierarchy;
    int number = builder->rank - hierarchy->size;
    int leaf = number < 0 ? hierarchy_host_of(hierarchy, builder->rank)->leaf
                          : hierarchy->reducers[number].leaf;
    if (number >= 0 && (hierarchy->reducers[number].weight <= 0 || (by_leaf && leaf < 0)))
        return;
    struct part part = {builder, .end_channel = hierarchy->least_ranks};
    shares_divide(&part.shares, hierarchy, by_leaf ? leaf : ALL_LEAVES);
    if (number < 0) {
        part.me = hierarchy->host_of[builder->rank] - part.shares.first_host;
        part.first_channel = hierarchy->local_of[builder->rank];
        part.end_channel = part.first_channel + 1;
    } else {
        for (part.me = part.shares.hosts;
             rank_of(&part, &part.shares, part.me, 0) != builder->rank;)
            part.me++;
    }
    exchange(&part, true, exchange_stages(hierarchy, by_leaf));
    if (by_leaf)
        cross_spine(&part, leaf);
    exchange(&part, false, exchange_stages(hierarchy, by_leaf));
}

/* ---- Estimates ---- */

static double share_of(const struct shares *shares, int first, int end)
{
    return (double)(shares_start(shares, end) - shares_start(shares, first)) / shares->blocks;
}

static double spine_volume(int leaves)
{
    return 2.0 * (leaves - 1) / leaves;
}

static void add_group(struct traffic *traffic, const struct shares *shares, int leaves)
{
    double spine = spine_volume(leaves);
    int hosts = shares->hosts, peers = shares->host_blocks ? hosts - 1 : 0;
    double own = (double)divide_up(shares->host_blocks, hosts) / shares->blocks;
    double phase = MAX(1 - own, own * (hosts - 1)), owned = own;
    traffic->port = MAX(traffic->port, 1 + own * (hosts - 2 + spine));
    for (int i = 0; i < shares->reducers; i++) {
        double share = share_of(shares, hosts + i, hosts + i + 1),
               time = share / shares->weights[i];
        /* Under the next leaf, its blocks may belong to so many hosts. */
        int neighbours = (int)ceil(share * hosts);
        traffic->fan_in = MAX(traffic->fan_in, hosts + 2 * (leaves - 1) * neighbours);
        traffic->port = MAX(traffic->port, time * (hosts + spine));
        traffic->held = MAX(traffic->held, shares->starts[i + 1] - shares->starts[i]);
        phase = MAX(phase, time * hosts);
        owned = MAX(owned, time);
    }
    traffic->blocks = shares->blocks;
    traffic->path = MAX(traffic->path, 2 * phase + spine * owned);
    traffic->messages = MAX(traffic->messages, 2 * peers + shares->reducers);
}

/* A leaf's hosts send out what is owned elsewhere, and its owners answer all other hosts. */
static double busiest_uplink(const struct hierarchy *hierarchy, const struct shares *shares)
{
    double busiest = 0;
    for (int leaf = -1; leaf < hierarchy->leaf_count; leaf++) {
        int first = leaf < 0 ? 0 : hierarchy->leaf_first[leaf];
        int hosts = hierarchy->leaf_first[leaf + 1] - first;
        double owned = share_of(shares, first, first + hosts);
        for (int i = 0; i < shares->reducers; i++)
            if (hierarchy->reducers[shares->numbers[i]].leaf == leaf)
                owned += share_of(shares, shares->hosts + i, shares->hosts + i + 1);
        busiest = MAX(busiest, hosts * (1 - owned) + owned * (shares->hosts - hosts));
    }
    return busiest;
}

static struct traffic estimate_traffic(const struct shape *shape, bool by_leaf)
{
    const struct hierarchy *hierarchy = shape->hierarchy;
    int leaves = by_leaf ? hierarchy->leaf_count : 1;
    struct traffic traffic = {
        .stages = 2 * (exchange_stages(hierarchy, by_leaf) + leaves - 1),
        .steady = hierarchy->reducer_count > 0,
    };
    struct shares shares;
    for (int leaf = 0; leaf < leaves; leaf++) {
        shares_divide(&shares, hierarchy, by_leaf ? leaf : ALL_LEAVES);
        add_group(&traffic, &shares, leaves);
    }
    traffic.messages += 2 * (leaves - 1);
    traffic.uplink = by_leaf ? spine_volume(leaves) : busiest_uplink(hierarchy, &shares);
    traffic.path += MAX(0, traffic.uplink / shape->uplink - traffic.port) +
                    traffic.uplink / shape->uplink * by_leaf;
    return traffic;
}

static void run_direct(struct builder *builder, const struct subset *hosts,
                       enum collective collective)
{
    (void)hosts, (void)collective;
    take_part(builder, false);
}

static void run_by_leaf(struct builder *builder, const struct subset *hosts,
                        enum collective collective)
{
    (void)hosts, (void)collective;
    take_part(builder, true);
}

static struct traffic estimate_direct(const struct shape *shape, enum collective collective)
{
    (void)collective;
    return estimate_traffic(shape, false);
}

static struct traffic estimate_by_leaf(const struct shape *shape, enum collective collective)
{
    (void)collective;
    return estimate_traffic(shape, true);
}

const struct pattern spare_direct_pattern = {SERVES(ALLREDUCE), .run = run_direct,
                                             .estimate = estimate_direct};
const struct pattern spare_leaf_pattern = {SERVES(ALLREDUCE), .run = run_by_leaf,
                                           .estimate = estimate_by_leaf};

/* ---- The rail composition, with reducers as ranks beyond the hierarchy's own ---- */

static struct profile estimate(const struct pattern *pattern, enum collective collective,
                               const struct hierarchy *hierarchy)
{
    struct profile profile = rail_composition.estimate(pattern, collective, hierarchy);
    profile.scratch_blocks = profile.rail.held * profile.channels;
    return profile;
}

static void build(struct builder *builder, const struct pattern *pattern)
{
    if (builder->rank < builder->hierarchy->size) {
        rail_run(builder, pattern, ALLREDUCE);
        return;
    }
    builder_at(builder, estimate(pattern, ALLREDUCE, builder->hierarchy).node.stages / 2);
    pattern->run(builder, NULL, ALLREDUCE);
}

const struct composition spare_composition = {estimate, build};
