/* All-to-all that aggregates inside each host. What a host has for local rank j of another host
 * goes first to its own local rank j, which sends it on as one message, along its rail.
 *
 * Hosts are served in rounds. While one round's messages leave, the next round's are collected in
 * the other half of scratch. The last collection is the host's own exchange. */
#include "runtime/coll/algorithms/compose/compose.h"

#define HOSTS_PER_ROUND 16

struct exchange {
    struct builder *builder;
    const struct hierarchy *hierarchy;
    int host, local;
    int neighbours; /* ranks on this host */
    int relayed;    /* the most ranks of another host that one of them serves */
};

static int round_count(const struct hierarchy *hierarchy)
{
    return divide_up(hierarchy->host_count - 1, HOSTS_PER_ROUND);
}

static const struct hierarchy_host *host_at(const struct exchange *exchange, int offset)
{
    int count = exchange->hierarchy->host_count;
    return &exchange->hierarchy->hosts[(exchange->host + offset + count) % count];
}

static int rank_on(const struct exchange *exchange, int offset, int local)
{
    return exchange->hierarchy->ranks[host_at(exchange, offset)->first + local];
}

/* Where a relay keeps local rank `source`'s part for local rank `target` of a host `offset` on. */
static struct place relay_place(const struct exchange *exchange, int offset, int target, int source)
{
    int row =
        (offset - 1) % (2 * HOSTS_PER_ROUND) * exchange->relayed + target / exchange->neighbours;
    return (struct place){SCRATCH, row * exchange->neighbours + source};
}

static void send_part(const struct exchange *exchange, int peer, int block, struct place from)
{
    builder_emit(exchange->builder, (struct step){STEP_SEND, .peer = peer, .block = block,
                                                  .addressee = peer, .from = from});
}

static void receive_part(const struct exchange *exchange, int peer, int block, int addressee,
                         struct place to)
{
    builder_emit(exchange->builder, (struct step){STEP_RECV, .peer = peer, .block = block,
                                                  .addressee = addressee, .to = to});
}

/* Brings the parts for hosts `first` to `end` - 1 places on to their relays. On this host itself,
 * a relay is the target. */
static void collect(const struct exchange *exchange, int first, int end)
{
    int neighbours = exchange->neighbours;
    for (int shift = 1; shift < neighbours; shift++) {
        int relay = (exchange->local + shift) % neighbours;
        int source = (exchange->local - shift + neighbours) % neighbours;
        int sender = rank_on(exchange, 0, source);
        for (int offset = first; offset < end; offset++) {
            int targets = host_at(exchange, offset)->count;
            for (int target = relay; target < targets; target += neighbours) {
                int rank = rank_on(exchange, offset, target);
                send_part(exchange, rank_on(exchange, 0, relay), rank, (struct place){INPUT, rank});
            }
            for (int target = exchange->local; target < targets; target += neighbours)
                receive_part(exchange, sender, sender, rank_on(exchange, offset, target),
                             offset == 0 ? (struct place){OUTPUT, sender}
                                         : relay_place(exchange, offset, target, source));
        }
    }
    if (neighbours > 1)
        builder_emit(exchange->builder, (struct step){.kind = STEP_NODE});
}

static void forward(const struct exchange *exchange, int offset)
{
    const struct hierarchy *hierarchy = exchange->hierarchy;
    int targets = host_at(exchange, offset)->count;
    for (int target = exchange->local; target < targets; target += exchange->neighbours) {
        int rank = rank_on(exchange, offset, target);
        exchange->builder->rails = rails_of_channel(target, targets, hierarchy->rail_count);
        for (int source = 0; source < exchange->neighbours; source++)
            send_part(exchange, rank, rank_on(exchange, 0, source),
                      source == exchange->local ? (struct place){INPUT, rank}
                                                : relay_place(exchange, offset, target, source));
    }
    int sources = host_at(exchange, -offset)->count;
    int relay = rank_on(exchange, -offset, exchange->local % sources);
    for (int source = 0; source < sources; source++) {
        int rank = rank_on(exchange, -offset, source);
        receive_part(exchange, relay, rank, exchange->builder->rank, (struct place){OUTPUT, rank});
    }
}

static int round_start(const struct hierarchy *hierarchy, int round)
{
    return MIN(1 + round * HOSTS_PER_ROUND, hierarchy->host_count);
}

static void build(struct builder *builder, const struct pattern *pattern)
{
    (void)pattern;
    const struct hierarchy *hierarchy = builder->hierarchy;
    int rank = builder->rank, host = hierarchy->host_of[rank], rounds = round_count(hierarchy);
    int neighbours = hierarchy->hosts[host].count;
    struct exchange exchange = {builder,    hierarchy,
                                host,       hierarchy->local_of[rank],
                                neighbours, divide_up(hierarchy->most_ranks, neighbours)};
    for (int round = 0; round <= rounds; round++) {
        int start = round_start(hierarchy, round);
        builder_at(builder, round);
        if (round > 0)
            for (int offset = round_start(hierarchy, round - 1); offset < start; offset++)
                forward(&exchange, offset);
        if (round < rounds)
            collect(&exchange, start, round_start(hierarchy, round + 1));
    }
    collect(&exchange, 0, 1);
    builder_emit(builder, (struct step){STEP_COPY, .block = rank, .to = {OUTPUT, rank},
                                        .from = {INPUT, rank}});
}

static struct profile estimate(const struct pattern *pattern, enum collective collective,
                               const struct hierarchy *hierarchy)
{
    (void)pattern, (void)collective;
    int most = hierarchy->most_ranks, rounds = round_count(hierarchy);
    int per_host = hierarchy->least_ranks == most ? most : 2 * most;
    struct shape hosts = shape_of_hosts(hierarchy);
    struct profile profile = {.channels = hierarchy->least_ranks};
    if (most > 1)
        profile.scratch_blocks = MIN(hosts.size - 1, 2 * HOSTS_PER_ROUND) * per_host;
    traffic_append(&profile.rail, direct_pattern.estimate(&hosts, ALLGATHER), most);
    profile.rail.stages = rounds;
    profile.node.stages = 1;
    profile.node.messages = (rounds + 1) * (most - 1);
    profile.node.path = profile.node.port = (double)(most - 1) / most;
    return profile;
}

const struct composition rail_alltoall_composition = {estimate, build};
