#include "launcher/cli/simulate/simulation.h"

#include <stdio.h>

#include "runtime/coll/algorithms/algorithm.h"
#include "runtime/coll/select/cost.h"
#include "topo/base/array.h"

/* Volumes here are shares of a segment's bytes, and paces are seconds per byte of a segment. */

/* What a rank sends to another host in each of a run of stages. A ring is one flow a rank. */
struct flow {
    int from, to;
    int first, end;
    float volume;
    rail_mask rails;
};

struct level_stage {
    int messages; /* the most that one rank sends or receives */
    double pace;  /* of the busiest link */
};

struct stage {
    struct level_stage node, rail;
};

struct simulation {
    struct scenario scenario;
    int stride;
    struct stage *stages;
    size_t stage_count, stage_capacity;
    struct flow *flows;
    size_t flow_count, flow_capacity;
    size_t *last_flow; /* host -> the latest flow to it, plus 1 */
    double *loads;     /* by link, over all stages */

    double overhead; /* the most that a rank spends on starting a segment's messages */
    double node_pace;
    int node_host; /* of the rank that has that pace */
};

/* One direction of one rank's traffic. */
struct tally {
    int node_messages, rail_messages;
    double node_volume;
};

struct walk {
    struct simulation *simulation;
    const struct hierarchy *group;
    const struct schedule *schedule;
    int rank;
    size_t first_flow; /* of this rank */
};

static int host_label(const struct hierarchy *group, int rank)
{
    if (rank >= group->size)
        return group->reducers[rank - group->size].location.host;
    return group->hosts[group->host_of[rank]].location.host;
}

static int add_flow(const struct walk *walk, struct flow flow)
{
    struct simulation *simulation = walk->simulation;
    size_t *last = &simulation->last_flow[flow.to];
    struct flow *earlier = *last > walk->first_flow ? &simulation->flows[*last - 1] : NULL;
    if (earlier && earlier->rails == flow.rails) {
        if (earlier->end == flow.first && earlier->volume == flow.volume) {
            earlier->end = flow.end;
            return 0;
        }
        if (earlier->first == flow.first) {
            earlier->volume += flow.volume;
            return 0;
        }
    }
    if (ARRAY_RESERVE(&simulation->flows, &simulation->flow_capacity, simulation->flow_count + 1) <
        0)
        return -1;
    simulation->flows[simulation->flow_count++] = flow;
    *last = simulation->flow_count;
    return 0;
}

/* Counts the message that starts at `*at`, as the engine packs it, and moves past it. */
static int take_message(const struct walk *walk, size_t *at, struct tally tallies[2])
{
    const struct schedule *schedule = walk->schedule;
    const struct step *step = &schedule->steps[*at];
    bool sends = step->kind == STEP_SEND;
    double blocks = 0;
    for (const struct step *next = step;
         *at < schedule->step_count && next->stage == step->stage && next->kind < STEP_COPY &&
         (next->kind == STEP_SEND) == sends && next->peer == step->peer;
         next++, ++*at)
        blocks += next->count;

    struct flow flow = {host_label(walk->group, walk->rank),
                        host_label(walk->group, step->peer),
                        step->stage,
                        step->stage + 1,
                        (float)(blocks / schedule->blocks),
                        step->rails};
    if (flow.from == flow.to) {
        tallies[sends].node_messages++;
        tallies[sends].node_volume += blocks / schedule->blocks;
        return 0;
    }
    tallies[sends].rail_messages++;
    return sends ? add_flow(walk, flow) : 0;
}

static int take_stage(const struct walk *walk, size_t *at, struct tally totals[2])
{
    struct simulation *simulation = walk->simulation;
    const struct schedule *schedule = walk->schedule;
    size_t number = schedule->steps[*at].stage;
    struct tally tallies[2] = {{0}};
    bool same_to_all = false;
    if (ARRAY_RESERVE(&simulation->stages, &simulation->stage_capacity, number + 1) < 0)
        return -1;
    simulation->stage_count = MAX(simulation->stage_count, number + 1);
    while (*at < schedule->step_count && (size_t)schedule->steps[*at].stage == number)
        if (schedule->steps[*at].kind >= STEP_COPY)
            same_to_all |= schedule->steps[(*at)++].same_to_all;
        else if (take_message(walk, at, tallies) < 0)
            return -1;
    /* One write to the board serves all readers. */
    if (same_to_all && tallies[true].node_messages > 0) {
        tallies[true].node_volume /= tallies[true].node_messages;
        tallies[true].node_messages = 1;
    }

    struct stage *stage = &simulation->stages[number];
    for (int way = 0; way < 2; way++) {
        stage->node.messages = MAX(stage->node.messages, tallies[way].node_messages);
        stage->rail.messages = MAX(stage->rail.messages, tallies[way].rail_messages);
        stage->node.pace =
            MAX(stage->node.pace, tallies[way].node_volume * simulation->scenario.node.beta);
        totals[way].node_messages += tallies[way].node_messages;
        totals[way].rail_messages += tallies[way].rail_messages;
        totals[way].node_volume += tallies[way].node_volume;
    }
    return 0;
}

static int take_rank(const struct walk *walk)
{
    struct simulation *simulation = walk->simulation;
    const struct scenario *scenario = &simulation->scenario;
    struct tally totals[2] = {{0}};
    for (size_t at = 0; at < walk->schedule->step_count;)
        if (take_stage(walk, &at, totals) < 0)
            return -1;
    for (int way = 0; way < 2; way++) {
        double latencies = totals[way].node_messages * scenario->node.alpha +
                           totals[way].rail_messages * scenario->rail_latency;
        simulation->overhead = MAX(simulation->overhead, COST_GAP_SHARE * latencies);
        if (totals[way].node_volume * scenario->node.beta > simulation->node_pace) {
            simulation->node_pace = totals[way].node_volume * scenario->node.beta;
            simulation->node_host = host_label(walk->group, walk->rank);
        }
    }
    return 0;
}

static int take_schedules(struct simulation *simulation)
{
    const struct scenario *scenario = &simulation->scenario;
    struct schedule schedule = {0};
    int result = 0;
    for (int i = 0; i < scenario->group_count; i++) {
        const struct hierarchy *group = scenario->groups[i];
        int reducers = scenario->algorithm->scope == WITH_REDUCERS ? group->reducer_count : 0;
        for (int rank = 0; result == 0 && rank < group->size + reducers; rank++) {
            struct walk walk = {simulation, group, &schedule, rank, simulation->flow_count};
            if (schedule_build(&schedule, scenario->algorithm, scenario->collective, walk.group,
                               rank, scenario->root) < 0 ||
                take_rank(&walk) < 0)
                result = -1;
            simulation->stride = MAX(simulation->stride, schedule.stride);
        }
    }
    schedule_release(&schedule);
    return result;
}

static int compare_starts(const void *left, const void *right)
{
    return ((const struct flow *)left)->first - ((const struct flow *)right)->first;
}

/* The link that takes longest, or -1 if none is loaded. */
static int find_busiest(const struct network *network, const double *loads, double *pace)
{
    int busiest = -1;
    *pace = 0;
    for (int link = 0; link < network->link_count; link++)
        /* The margin keeps rounding from choosing among equals. */
        if (loads[link] / network->links[link].rate > *pace * (1 + 1e-6)) {
            *pace = loads[link] / network->links[link].rate;
            busiest = link;
        }
    return busiest;
}

/* Flows `*done` to `*started` - 1 are under way. Returns whether that set has changed. */
static bool update_flows(struct simulation *simulation, int stage, size_t *done, size_t *started)
{
    struct flow *flows = simulation->flows;
    size_t before = *done + *started;
    for (size_t i = *done; i < *started; i++)
        if (flows[i].end <= stage)
            flows[i] = flows[(*done)++];
    while (*started < simulation->flow_count && flows[*started].first == stage)
        ++*started;
    return *done + *started != before;
}

static int route_stages(struct simulation *simulation, double *loads, struct error *error)
{
    struct network *network = simulation->scenario.network;
    size_t done = 0, started = 0;
    double pace = 0;
    if (simulation->flow_count == 0)
        return 0;
    qsort(simulation->flows, simulation->flow_count, sizeof(struct flow), compare_starts);
    for (size_t stage = 0; stage < simulation->stage_count; stage++) {
        if (update_flows(simulation, (int)stage, &done, &started)) {
            memset(loads, 0, network->link_count * sizeof *loads);
            for (const struct flow *flow = &simulation->flows[done];
                 flow < &simulation->flows[started]; flow++)
                if (network_offer(network, flow->from, flow->to, flow->rails, flow->volume, loads,
                                  error) < 0)
                    return -1;
            network_route(network, loads);
            find_busiest(network, loads, &pace);
        }
        simulation->stages[stage].rail.pace = pace;
        for (int link = 0; link < network->link_count; link++)
            simulation->loads[link] += loads[link];
    }
    return 0;
}

struct simulation *simulation_create(const struct scenario *scenario, struct error *error)
{
    const struct network *network = scenario->network;
    struct simulation *simulation = calloc(1, sizeof *simulation);
    double *loads = calloc(network->link_count + 1, sizeof *loads);
    if (simulation) {
        simulation->scenario = *scenario;
        simulation->loads = calloc(network->link_count + 1, sizeof *loads);
        simulation->last_flow = calloc(network->request.host_count, sizeof(size_t));
    }
    bool ready = simulation && loads && simulation->loads && simulation->last_flow &&
                 take_schedules(simulation) == 0;
    int result = ready ? route_stages(simulation, loads, error) : error_no_memory(error);
    free(loads);
    if (result == 0)
        return simulation;
    simulation_destroy(simulation);
    return NULL;
}

void simulation_destroy(struct simulation *simulation)
{
    if (!simulation)
        return;
    free(simulation->stages);
    free(simulation->flows);
    free(simulation->last_flow);
    free(simulation->loads);
    free(simulation);
}

static double level_seconds(struct level_stage level, double latency, double bytes)
{
    if (level.messages == 0)
        return 0;
    return latency * (1 + COST_GAP_SHARE * (level.messages - 1)) + level.pace * bytes;
}

static double first_segment_seconds(const struct simulation *simulation, double bytes, int *stages)
{
    const struct scenario *scenario = &simulation->scenario;
    double seconds = 0;
    for (size_t i = 0; i < simulation->stage_count; i++) {
        const struct stage *stage = &simulation->stages[i];
        seconds += MAX(level_seconds(stage->node, scenario->node.alpha, bytes),
                       level_seconds(stage->rail, scenario->rail_latency, bytes));
        *stages += stage->node.messages + stage->rail.messages > 0;
    }
    return seconds;
}

static void describe_traffic(const struct simulation *simulation, double bytes,
                             struct outcome *outcome)
{
    const struct network *network = simulation->scenario.network;
    double busy = 0;
    int nics = 0;
    for (int i = 0; i < network->link_count; i++) {
        const struct network_link *link = &network->links[i];
        if (link->from < 0) {
            outcome->nic_bytes += simulation->loads[i] * bytes;
            busy += simulation->loads[i] * bytes / link->rate;
            /* A host in a torus has one NIC for its two links. */
            nics += network->nic[link->host * network->request.rail_count + link->rail] == i;
        } else if (!link_has_host(link) && network->is_leaf[link->from]) {
            outcome->uplink_bytes += simulation->loads[i] * bytes;
        }
    }
    if (busy > 0)
        outcome->nic_utilisation = busy / nics / outcome->seconds;
}

void simulation_run(const struct simulation *simulation, double bytes, double segments,
                    struct outcome *outcome)
{
    const struct scenario *scenario = &simulation->scenario;
    const struct network *network = scenario->network;
    double pace;
    int busiest = find_busiest(network, simulation->loads, &pace);
    double latency = busiest >= 0 ? scenario->rail_latency : scenario->node.alpha;
    *outcome = (struct outcome){.busiest_link = "none"};
    if (simulation->node_pace > pace) {
        pace = simulation->node_pace;
        snprintf(outcome->busiest_link, sizeof outcome->busiest_link, "inside %s",
                 network->request.hosts[simulation->node_host]);
    } else if (busiest >= 0) {
        network_link_name(network, busiest, outcome->busiest_link, sizeof outcome->busiest_link);
    }

    double period = MAX(pace * bytes / segments, simulation->overhead);
    if (!collective_has_root(scenario->collective) && pace > 0)
        period = MAX(period, simulation->stride * latency);
    outcome->seconds = first_segment_seconds(simulation, bytes / segments, &outcome->stages) +
                       (segments - 1) * period;
    if (outcome->seconds > 0)
        outcome->busiest_utilisation = pace * bytes / outcome->seconds;
    describe_traffic(simulation, bytes, outcome);
}
