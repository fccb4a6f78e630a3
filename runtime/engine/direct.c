/* A collective is a series of rounds. In each, every rank fills a slot of its board and posts it,
 * then waits for everyone's slot of `lag` rounds ago and takes what it needs. Having seen those, it
 * knows that all are done with the slots of 2 * lag + 1 rounds ago, so posts are the only flags. */
#include "runtime/engine/direct.h"

#include "runtime/reduce/reduce.h"
#include "runtime/transport/shm/shm.h"
#include "topo/base/array.h"

#define LAG ((BOARD_SLOTS - 2) / 2)
#define STREAMING_THRESHOLD ((size_t)4 << 20)
#define ONE_STEP_TRAFFIC 8192 /* up to here, reading everyone's vector beats a second round */

struct slot {
    _Atomic uint64_t round;
    struct signature signature;
    char brief[32]; /* so short a message comes with its flag */
    _Alignas(LINE_PAIR) char data[];
};

struct job {
    const struct segment *segment;
    const struct call *call;
    int size, me;
    size_t element;
    size_t bytes;   /* of the vector, or of a part */
    size_t chunk;   /* of those, per round */
    size_t data_at; /* in a slot */
    uint64_t first; /* round */
    size_t chunks, lag;
    bool streaming;
    reduce_fn reduce;
};

static char *slot_data(const struct job *job, int rank, size_t step)
{
    return segment_slot(job->segment, rank, job->first + step) + job->data_at;
}

static size_t chunk_length(const struct job *job, size_t index)
{
    return index < job->chunks ? MIN(job->chunk, job->bytes - index * job->chunk) : 0;
}

static const char *input_at(const struct job *job, int part, size_t index)
{
    return (const char *)job->call->input + part * job->bytes + index * job->chunk;
}

static char *output_at(const struct job *job, int part, size_t index)
{
    return (char *)job->call->output + part * job->bytes + index * job->chunk;
}

static void deliver(const struct job *job, void *to, const void *from, size_t bytes)
{
    if (to == from)
        return;
    if (job->streaming)
        copy_streaming(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

static bool wants_result(const struct job *job)
{
    return !collective_has_root(job->call->collective) || job->me == job->call->root;
}

/* to = first (op) the bytes at `offset` in each other rank's slot, in rank order. */
static void fold(const struct job *job, char *to, const char *first, int skipped, size_t step,
                 size_t offset, size_t bytes)
{
    for (int rank = 0; rank < job->size; rank++) {
        if (rank == skipped)
            continue;
        job->reduce(to, first, slot_data(job, rank, step) + offset, bytes / job->element);
        first = to;
    }
}

/* ---- Each rank offers one chunk, the same to all ---- */

static void offer_whole(const struct job *job, size_t index)
{
    enum collective collective = job->call->collective;
    size_t length = chunk_length(job, index);
    bool is_root = job->me == job->call->root;
    if (collective == BROADCAST ? is_root : collective != GATHER || !is_root)
        memcpy(slot_data(job, job->me, index), input_at(job, 0, index), length);
    if (!collective_is_vector(collective) && wants_result(job))
        deliver(job, output_at(job, job->me, index), input_at(job, 0, index), length);
}

static void take_broadcast(const struct job *job, size_t index)
{
    if (job->me != job->call->root)
        deliver(job, output_at(job, 0, index), slot_data(job, job->call->root, index),
                chunk_length(job, index));
}

static void take_all_parts(const struct job *job, size_t index)
{
    for (int rank = 0; rank < job->size && wants_result(job); rank++)
        if (rank != job->me)
            deliver(job, output_at(job, rank, index), slot_data(job, rank, index),
                    chunk_length(job, index));
}

static void take_sum(const struct job *job, size_t index)
{
    if (wants_result(job))
        fold(job, output_at(job, 0, index), slot_data(job, 0, index), 0, index, 0,
             chunk_length(job, index));
}

/* ---- Each rank offers every other a chunk of that one's own part ---- */

static void offer_parts(const struct job *job, size_t index)
{
    enum collective collective = job->call->collective;
    size_t length = chunk_length(job, index);
    if (!wants_result(job))
        return;
    for (int rank = 0; rank < job->size; rank++)
        if (rank != job->me)
            memcpy(slot_data(job, job->me, index) + rank * job->chunk, input_at(job, rank, index),
                   length);
    if (collective != REDUCE_SCATTER)
        deliver(job, output_at(job, collective == ALLTOALL ? job->me : 0, index),
                input_at(job, job->me, index), length);
}

static void take_own_parts(const struct job *job, size_t index)
{
    bool from_all = job->call->collective == ALLTOALL;
    for (int rank = 0; rank < job->size; rank++)
        if (rank != job->me && (from_all || rank == job->call->root))
            deliver(job, output_at(job, from_all ? rank : 0, index),
                    slot_data(job, rank, index) + job->me * job->chunk, chunk_length(job, index));
}

static void take_own_sum(const struct job *job, size_t index)
{
    fold(job, output_at(job, 0, index), input_at(job, job->me, index), job->me, index,
         job->me * job->chunk, chunk_length(job, index));
}

/* ---- A long vector: each rank sums one share of a chunk, and posts that lag + 1 rounds later, in
 * the place that its own share leaves empty ---- */

static size_t share_size(const struct job *job)
{
    return job->chunk / job->size;
}

static size_t share_length(const struct job *job, size_t index, int rank)
{
    size_t length = chunk_length(job, index), start = rank * share_size(job);
    return start < length ? MIN(share_size(job), length - start) : 0;
}

static void offer_shares(const struct job *job, size_t index)
{
    for (int rank = 0; rank < job->size; rank++)
        if (rank != job->me && share_length(job, index, rank))
            memcpy(slot_data(job, job->me, index) + rank * share_size(job),
                   input_at(job, 0, index) + rank * share_size(job),
                   share_length(job, index, rank));
}

static void take_shares(const struct job *job, size_t step)
{
    size_t own = job->me * share_size(job), length = share_length(job, step, job->me);
    if (length) {
        char *sum = slot_data(job, job->me, step + job->lag + 1) + own;
        fold(job, sum, input_at(job, 0, step) + own, job->me, step, own, length);
        if (wants_result(job))
            deliver(job, output_at(job, 0, step) + own, sum, length);
    }
    if (step <= job->lag || !wants_result(job))
        return;
    size_t index = step - job->lag - 1;
    for (int rank = 0; rank < job->size; rank++)
        if (rank != job->me && share_length(job, index, rank))
            deliver(job, output_at(job, 0, index) + rank * share_size(job),
                    slot_data(job, rank, step) + rank * share_size(job),
                    share_length(job, index, rank));
}

/* ---- Rounds ---- */

struct pattern {
    void (*offer)(const struct job *job, size_t index);
    void (*take)(const struct job *job, size_t step);
};

static struct pattern choose_pattern(const struct job *job)
{
    switch (job->call->collective) {
    case BROADCAST:
        return (struct pattern){offer_whole, take_broadcast};
    case ALLGATHER:
    case GATHER:
        return (struct pattern){offer_whole, take_all_parts};
    case ALLTOALL:
    case SCATTER:
        return (struct pattern){offer_parts, take_own_parts};
    case REDUCE_SCATTER:
        return (struct pattern){offer_parts, take_own_sum};
    default:
        if (job->size == 2 || job->bytes * (job->size - 1) <= ONE_STEP_TRAFFIC)
            return (struct pattern){offer_whole, take_sum};
        return (struct pattern){offer_shares, take_shares};
    }
}

static void cut_into_chunks(struct job *job, const struct pattern *pattern)
{
    size_t parts = pattern->offer == offer_parts ? job->size : 1;
    size_t grain = pattern->offer == offer_shares ? CACHE_LINE * job->size : CACHE_LINE;
    bool brief = parts * job->bytes <= sizeof((struct slot *)0)->brief && grain == CACHE_LINE;
    job->data_at = brief ? offsetof(struct slot, brief) : offsetof(struct slot, data);
    job->chunk = job->bytes;
    job->chunks = 1;
    if (brief)
        return;
    job->chunk = MIN(roundup(job->bytes, grain), job->segment->slot_size / parts);
    job->chunks = howmany(job->bytes, job->chunk);
    job->lag = MIN(job->chunks - 1, LAG);
}

static int await_round(struct direct *direct, const struct job *job, size_t step,
                       const struct signature *signature)
{
    bool woken = false;
    for (int rank = 0; rank < job->size; rank++) {
        const struct slot *slot =
            (struct slot *)segment_slot(job->segment, rank, job->first + step);
        while (rank != job->me && atomic_load(&slot->round) != job->first + step) {
            /* The fence in this costs nothing while there is nothing else to do. */
            if (!woken)
                shm_wake_all(direct->port->local);
            woken = true;
            if (port_wait(direct->port, rank) < 0)
                return -1;
        }
        port_moved(direct->port);
        if (step == 0 && rank != job->me && !signature_equal(&slot->signature, signature)) {
            health_mismatch(direct->port->health, signature, rank, &slot->signature);
            return -1;
        }
    }
    return woken;
}

int direct_run(struct direct *direct, const struct call *call, const struct signature *signature)
{
    struct job job = {.segment = direct->segment,
                      .call = call,
                      .size = direct->segment->count,
                      .me = direct->segment->me,
                      .element = type_size(call->type),
                      .bytes = call->count * type_size(call->type),
                      .first = direct->round + 1,
                      .reduce = reduce_kernel(call->type, call->op)};
    job.streaming = job.bytes >= STREAMING_THRESHOLD;
    struct pattern pattern = choose_pattern(&job);
    cut_into_chunks(&job, &pattern);
    size_t rounds = job.chunks + (pattern.take == take_shares ? job.lag + 1 : 0);
    for (size_t step = 0; step < rounds + job.lag; step++) {
        if (step < rounds) {
            struct slot *slot = (struct slot *)segment_slot(job.segment, job.me, ++direct->round);
            if (step < job.chunks && job.bytes)
                pattern.offer(&job, step);
            slot->signature = *signature;
            atomic_store_explicit(&slot->round, direct->round, memory_order_release);
        }
        if (step < job.lag)
            continue;
        int woken = await_round(direct, &job, step - job.lag, signature);
        if (woken < 0)
            return -1;
        if (job.bytes)
            pattern.take(&job, step - job.lag);
        if (!woken)
            shm_wake_all(direct->port->local);
    }
    return 0;
}
