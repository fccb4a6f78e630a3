#include "tests/verbs/standin/flow.h"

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
    return flow->smallest + (unit_random(&seed, spread + 1) >> unit_random(&seed, 18));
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

static void provide(const struct rank *rank, const struct flow *flow, struct flow_end *end)
{
    if (end->buffer)
        return;
    end->buffer = calloc(1, flow->largest + 1);
    if (flow->registered)
        ck_assert_int_eq(verbs_register(rank->opened.verbs, end->buffer, flow->largest, NULL), 0);
    if (end == &flow->sending)
        memcpy(end->buffer, content_of(flow, 0), size_of(flow, 0));
}

static bool advance(const struct rank *rank, const struct flow *flow, struct flow_end *end,
                    size_t bytes)
{
    end->offset += bytes;
    if (end->offset < size_of(flow, end->message))
        return false;
    end->offset = 0;
    if (++end->message < flow->messages)
        return true;
    verbs_deregister(rank->opened.verbs, end->buffer, NULL);
    free(end->buffer);
    return false;
}

void flow_send(struct job *job, struct flow *flow)
{
    struct rank *rank = &job->ranks[flow->from];
    struct flow_end *end = &flow->sending;
    if (end->message == flow->messages)
        return;
    provide(rank, flow, end);
    struct signature signature = {.sequence = (uint64_t)end->message};
    rail_mask rails = flow->rails ? flow->rails : ALL_RAILS;
    const char *data = end->buffer + end->offset;
    size_t left = size_of(flow, end->message) - end->offset, room = left;
    enum lend_result result = CALL(rank, lend, flow->to, rails, &signature, data, left);
    if (result == LEND_PENDING)
        return;
    if (result == LEND_DONE) {
        flow->lent_bytes += left;
    } else {
        void *space = CALL(rank, reserve, flow->to, rails, &room);
        if (!space)
            return;
        if (room < left && (room == 0 || room % 8))
            ck_abort_msg("room for %zu of %zu bytes", room, left);
        memcpy(space, data, MIN(room, left));
        CALL(rank, commit, flow->to, &signature, MIN(room, left));
    }
    if (advance(rank, flow, end, MIN(room, left)))
        memcpy(end->buffer, content_of(flow, end->message), size_of(flow, end->message));
}

void flow_receive(struct job *job, struct flow *flow)
{
    struct rank *rank = &job->ranks[flow->to];
    struct flow_end *end = &flow->receiving;
    if (end->message == flow->messages || flow->receiver_waits)
        return;
    provide(rank, flow, end);
    char *destination = end->buffer + end->offset;
    size_t left = size_of(flow, end->message) - end->offset;
    /* Every third is as if to be reduced, with no destination. */
    const struct fragment *fragment =
        CALL(rank, peek, flow->from, destination, end->message % 3 == 2 ? 0 : left);
    if (!fragment)
        return;
    size_t bytes = fragment->bytes;
    if (fragment->signature.sequence != (uint64_t)end->message || bytes > left ||
        memcmp(fragment->data, content_of(flow, end->message) + end->offset, bytes) != 0)
        ck_abort_msg("message %d from %d to %d is wrong at %zu", end->message, flow->from, flow->to,
                     end->offset);
    flow->direct_bytes += fragment->data == destination ? bytes : 0;
    flow->received_bytes += bytes;
    CALL(rank, release, flow->from);
    advance(rank, flow, end, bytes);
}

static void check_health(const struct rank *rank)
{
    if (health_status(&rank->health) != CT_OK)
        ck_abort_msg("%s", rank->health.reason.text);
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
        for (uint32_t burst = 1U << unit_random(&seed, 7); burst > 0; burst--)
            (sends ? flow_send : flow_receive)(job, flow);
        struct rank *rank = &job->ranks[sends ? flow->from : flow->to];
        CALL(rank, progress);
        check_health(rank);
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
    job_settle(job);
}
