#include "runtime/coll/select/cost.h"

#include "runtime/coll/algorithms/compose/compose.h"
#include "runtime/memory/cache_line.h"

/* Filling and draining the pipeline should take this share of a transfer. The rule compares
 * volumes, so it holds even if the links are much slower than they claim. */
#define FILL_SHARE 0.05
#define LEAST_SEGMENTS_A_LEVEL 4

/* Below the first, headers and wake-ups outweigh the data on any transport. Above the second, a
 * message leaves the cache between its arrival and its reduction. */
#define LEAST_MESSAGE_BYTES 8192.0
#define AMPLE_MESSAGE_BYTES 524288.0

/* Long bursts of flows that meet at a reducer leave links idle. So their messages are as short as
 * it can start in this share of its time. */
#define FAN_IN_OVERHEAD 0.1

/* Flows that start, stop and share links leave gaps, which a ring's do not. */
#define UNSTEADY_SLOWDOWN 1.1

/* A call waits for its slowest channel, so latency grows by this share as the channels double. */
#define CHANNEL_JITTER 0.1

/* Seconds, for the whole call as one segment. */
struct times {
    double latency;    /* of all stages in a row */
    double path;       /* moving the data through all stages in a row */
    double link;       /* that the busiest link is busy */
    double copying;    /* that the busiest rank spends on copying */
    double overhead;   /* that it spends on starting one segment's messages */
    double fanning;    /* the same for a reducer */
    double turnaround; /* the least between two segments, as the stride limits those in flight */
};

static double level_latency(const struct traffic *traffic, struct level_cost cost, double gap)
{
    return cost.alpha * (traffic->stages + gap * MAX(0, traffic->messages - traffic->stages));
}

static struct times times_of(const struct selection *selection, const struct profile *profile,
                             const struct hierarchy *hierarchy, enum collective collective,
                             double bytes)
{
    const struct traffic *node = &profile->node, *rail = &profile->rail;
    /* A rank cannot feed its rails faster than it can copy. */
    double host_beta = MAX(selection->rail.beta / hierarchy->rail_count,
                           MAX(selection->rail_cpu, selection->node.beta) / profile->channels);
    if (!rail->steady && hierarchy->host_count > 2)
        host_beta *= UNSTEADY_SLOWDOWN;
    double alpha = rail->stages > 0 ? selection->rail.alpha : selection->node.alpha;
    return (struct times){
        .latency = level_latency(node, selection->node, COST_GAP_SHARE) +
                   level_latency(rail, selection->rail, selection->rail_gap) *
                       (1 + CHANNEL_JITTER * log2_up(profile->channels)),
        .path = bytes * (node->path * selection->node.beta + rail->path * host_beta),
        .link =
            bytes * host_beta * MAX(rail->port, rail->uplink / shape_of_hosts(hierarchy).uplink),
        .copying = bytes * (node->port * selection->node.beta +
                            rail->port * selection->rail_cpu / profile->channels),
        .overhead = COST_GAP_SHARE * node->messages * selection->node.alpha +
                    selection->rail_gap * rail->messages * selection->rail.alpha,
        .fanning = selection->rail_gap * selection->rail.alpha * rail->fan_in * profile->channels,
        /* With a root, data flows one way and no sender waits for an answer. */
        .turnaround = collective_has_root(collective) ? 0 : profile_stride(profile) * alpha,
    };
}

static double seconds_in(const struct times *times, double segments)
{
    double period = MAX(times->link / segments, times->copying / segments + times->overhead);
    return times->latency + times->path / segments + times->fanning +
           (segments - 1) * MAX(period, MAX(times->fanning, times->turnaround));
}

/* The average message of the outermost level, if the call were one segment. */
static double message_bytes(const struct profile *profile, double bytes)
{
    if (profile->rail.messages > 0)
        return bytes * profile->rail.port / profile->channels / profile->rail.messages;
    return bytes * profile->node.port / MAX(1, profile->node.messages);
}

static double segments_wanted(const struct times *times, const struct profile *profile,
                              double message, double least)
{
    double busy = MAX(times->link, times->copying);
    int stages = profile_stages(profile);
    /* One hop has nothing to overlap with, and only scratch has to stay in the cache. */
    if (busy <= 0 || (stages == 1 && profile->scratch_blocks == 0))
        return 1;
    double for_fill = (times->path - busy) / busy / FILL_SHARE;
    int levels = (profile->node.stages > 0) + (profile->rail.stages > 0);
    double wanted = MAX(stages > 1 ? MAX(for_fill, levels * LEAST_SEGMENTS_A_LEVEL) : 1,
                        message / AMPLE_MESSAGE_BYTES);
    double affordable = busy / MAX(times->overhead, MAX(times->fanning, times->turnaround));
    if (times->fanning > 0)
        wanted = MAX(wanted, FAN_IN_OVERHEAD * busy / times->fanning);
    return MAX(1, MIN(wanted, MIN(affordable, message / MAX(least, LEAST_MESSAGE_BYTES))));
}

static size_t divide_size_up(size_t count, size_t divisor)
{
    return count / divisor + (count % divisor != 0);
}

/* The elements of one block of a segment, given those of a block of the whole call. */
static size_t block_length(const struct profile *profile, size_t whole, double segments,
                           size_t element_size)
{
    size_t line = MAX(1, CACHE_LINE / element_size);
    size_t length = divide_size_up(whole, (size_t)segments);
    length = MIN(whole, divide_size_up(length, line) * line);
    if (profile->scratch_blocks > 0) {
        size_t slots = (size_t)profile_stages(profile) / profile_stride(profile) + 2;
        size_t room = SCRATCH_LIMIT / slots / profile->scratch_blocks / element_size;
        length = MIN(length, room < line ? room : room / line * line);
    }
    return MAX(1, length);
}

struct choice cost_evaluate(const struct selection *selection, const struct algorithm *algorithm,
                            const struct hierarchy *hierarchy, enum collective collective,
                            size_t count, size_t element_size)
{
    struct profile profile = algorithm_profile(algorithm, collective, hierarchy);
    bool vector = collective_is_vector(collective);
    size_t blocks = vector ? profile.blocks : 1;
    size_t whole = divide_size_up(MAX(1, count), blocks);
    double bytes = (double)count * (double)element_size * (vector ? 1 : hierarchy->size);

    struct times times = times_of(selection, &profile, hierarchy, collective, bytes);
    double segments = segments_wanted(&times, &profile, message_bytes(&profile, bytes),
                                      (double)selection->least_message);
    size_t length = block_length(&profile, whole, segments, element_size);
    return (struct choice){algorithm, length * blocks,
                           seconds_in(&times, (double)divide_size_up(whole, length))};
}
