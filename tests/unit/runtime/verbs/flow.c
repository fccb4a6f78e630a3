#include "tests/unit/runtime/verbs/flow.h"

#include "topo/base/array.h"

#define PATTERN_BYTES ((size_t)4 << 20)
#define PATTERN_SHIFTS 65521

static uint64_t seed_of(const struct flow *flow, int message)
{
    uint64_t seed = ((uint64_t)flow->from * FABRIC_HOSTS + flow->to) << 32 | (uint32_t)message;
    unit_random(&seed, 1);
    return seed;
}

/* Each power of two is about as likely as the next. */
static size_t size_of(const struct flow *flow, int message)
{
    uint64_t seed = seed_of(flow, message);
    uint32_t spread = (uint32_t)(flow->largest - flow->smallest);
    size_t size = flow->smallest + (unit_random(&seed, spread + 1) >> unit_random(&seed, 18));
    return MAX(size, 1);
}

static const char *content_of(const struct flow *flow, int message)
{
    static char pattern[PATTERN_BYTES + PATTERN_SHIFTS];
    static uint64_t state;
    for (size_t i = state ? sizeof pattern : 0; i < sizeof pattern; i++)
        pattern[i] = (char)unit_random(&state, 256);
    uint64_t seed = seed_of(flow, message) + 1;
    return pattern + unit_random(&seed, PATTERN_SHIFTS);
}

/* Returns whether the next message is to be posted. */
static bool advance(struct rank *rank, const struct flow *flow, struct flow_end *end)
{
    if (end->message == flow->messages || (end->posted && end->transfer.left > 0))
        return false;
    if ((end->message += end->posted) == flow->messages) {
        rank_deregister(rank, end->buffer);
        free(end->buffer);
        return false;
    }
    if (!end->posted) {
        end->buffer = calloc(1, flow->largest + 1);
        if (flow->registered)
            rank_register(rank, end->buffer, flow->largest + 1, -1);
    }
    end->posted = true;
    end->transfer = (struct transfer){.data = end->buffer,
                                      .bytes = size_of(flow, end->message),
                                      .rails = flow->rails ? flow->rails : ALL_RAILS};
    return true;
}

void flow_send(struct job *job, struct flow *flow)
{
    struct rank *rank = &job->ranks[flow->from];
    struct flow_end *end = &flow->sending;
    if (!advance(rank, flow, end))
        return;
    memcpy(end->buffer, content_of(flow, end->message), end->transfer.bytes);
    tag_space_send(&rank->space, flow->to, &end->transfer);
}

/* As a reduction would, it shows any byte that comes twice. */
static void add_elements(const struct transfer *transfer, size_t at, char *wire, size_t bytes)
{
    if (at % LARGEST_ELEMENT)
        ck_abort_msg("an element is cut at %zu", at);
    for (size_t i = 0; i < bytes; i++)
        transfer->data[at + i] = (char)(transfer->data[at + i] + wire[i]);
}

void flow_receive(struct job *job, struct flow *flow)
{
    struct rank *rank = &job->ranks[flow->to];
    struct flow_end *end = &flow->receiving;
    if (end->posted && end->message < flow->messages && end->transfer.left == 0 &&
        memcmp(end->buffer, content_of(flow, end->message), end->transfer.bytes) != 0)
        ck_abort_msg("message %d from %d to %d is wrong", end->message, flow->from, flow->to);
    if (flow->receiver_waits || !advance(rank, flow, end))
        return;
    memset(end->buffer, 0, end->transfer.bytes);
    end->transfer.convert = end->message % 3 == 2 ? add_elements : NULL;
    tag_space_receive(&rank->space, flow->from, &end->transfer);
}

static bool is_over(const struct flow *flow)
{
    return flow->receiver_waits ||
           (flow->sending.message == flow->messages && flow->receiving.message == flow->messages);
}

void flows_run(struct job *job, struct flow *flows, int count, uint64_t seed,
               void (*meddle)(int received))
{
    int received = 0;
    for (int first = 0; first < count; first += is_over(&flows[first])) {
        struct flow *flow = &flows[unit_random(&seed, count)];
        bool sends = unit_random(&seed, 2);
        int before = flow->receiving.message;
        for (uint32_t burst = flow->receiver_waits ? 0 : 1U << unit_random(&seed, 7); burst > 0;
             burst--) {
            (sends ? flow_send : flow_receive)(job, flow);
            rank_progress(&job->ranks[sends ? flow->from : flow->to]);
        }
        job_expect_health(job);
        received += flow->receiving.message - before;
        if (meddle)
            meddle(received);
    }
}

void flows_run_between_all(struct job *job, int messages, size_t largest, uint64_t seed,
                           void (*meddle)(int received))
{
    struct flow *flows = calloc((size_t)job->size * job->size, sizeof *flows);
    int count = 0;
    for (int from = 0; from < job->size; from++)
        for (int to = 0; to < job->size; to++)
            if (from != to)
                flows[count++] = (struct flow){.from = from,
                                               .to = to,
                                               .messages = messages,
                                               .largest = largest,
                                               .rails = (rail_mask)unit_random(&seed, 16),
                                               .registered = unit_random(&seed, 2)};
    flows_run(job, flows, count, seed, meddle);
    free(flows);
    job_flush(job);
}
