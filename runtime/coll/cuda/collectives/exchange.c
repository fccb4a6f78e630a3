/* Collectives in which a rank has something else for each peer. In one domain, where a column is a
 * rank, a slot has a channel for each reader. */
#include <sys/param.h>

#include "runtime/coll/cuda/collectives/job.h"

/* A part of the input or the output. */
struct extent {
    CUdeviceptr address;
    size_t bytes;
};

/* `many` is the collective in which this buffer has all parts, but only on the root. */
static struct extent part_of(const struct job *job, CUdeviceptr buffer, enum collective many,
                             int peer)
{
    const struct call *call = &job->call;
    size_t bytes = call->count * job->element;
    if (call->collective == ALLTOALL || (call->collective == many && job->rank == call->root))
        return (struct extent){buffer + peer * bytes, bytes};
    return (struct extent){buffer, call->collective != many && peer == call->root ? bytes : 0};
}

static struct extent outgoing(const struct job *job, int peer)
{
    const struct call *call = &job->call;
    if (call->collective != ALLTOALLV)
        return part_of(job, job->input, SCATTER, peer);
    return (struct extent){job->input + call->input_offsets[peer] * job->element,
                           call->input_counts[peer] * job->element};
}

static struct extent incoming(const struct job *job, int peer)
{
    const struct call *call = &job->call;
    if (call->collective != ALLTOALLV)
        return part_of(job, job->output, GATHER, peer);
    return (struct extent){job->output + call->output_offsets[peer] * job->element,
                           call->output_counts[peer] * job->element};
}

static size_t channel_bytes(const struct job *job)
{
    return whole_vectors(job->domain->slot_bytes / job->size);
}

static void fill_channels(struct job *job, size_t at)
{
    struct moves moves = job_moves(job);
    size_t channel = channel_bytes(job);
    for (int peer = 0; peer < job->size; peer++) {
        struct extent part = outgoing(job, peer);
        moves_add(&moves, job_slot(job, job->rank) + peer * channel, part.address + at,
                  clip(part.bytes, at, channel));
    }
    moves_flush(&moves);
}

static void read_channels(struct job *job, size_t at)
{
    struct moves moves = job_moves(job);
    size_t channel = channel_bytes(job);
    for (int peer = 0; peer < job->size; peer++) {
        struct extent part = incoming(job, peer);
        moves_add(&moves, part.address + at, job_slot(job, peer) + job->rank * channel,
                  clip(part.bytes, at, channel));
    }
    moves_flush(&moves);
}

static void show_channels(struct job *job, struct chunk *chunk)
{
    job->domain->round++;
    fill_channels(job, chunk->at);
    job_barrier(job);
}

static void take_channels(struct job *job, struct chunk *chunk)
{
    read_channels(job, chunk->at);
}

/* ---- Alltoallv, in which only its two ends know the length of a part ---- */

static void compare_counts(ct_group *group, const struct proxy_op *operation)
{
    const size_t *expected = operation->whole.output_counts, *sent = operation->part.output;
    const struct members *members = &group->members;
    if (team_run_part(group, &operation->whole, &operation->part, NULL) != CT_OK)
        return;
    for (int peer = 0; peer < members->size; peer++)
        if (sent[peer] != expected[peer])
            health_fail(
                &group->health, CT_ERROR_MISMATCH, peer,
                "the ranks disagree: %s sends %zu elements in an alltoallv, but %s expects %zu",
                members_describe(members, peer).text, sent[peer],
                members_describe(members, members->rank).text, expected[peer]);
}

/* Marks the peers with which parts go on beyond `at`, and returns whether there are any. */
static bool find_unfinished(const struct job *job, size_t at, bool *peers)
{
    bool any = false;
    for (int peer = 0; peer < job->size; peer++)
        any |= peers[peer] = MAX(outgoing(job, peer).bytes, incoming(job, peer).bytes) > at;
    return any;
}

/* After one round for all, each pair goes on alone in the same slot for as long as it needs. */
static void queue_in_pairs(struct job *job)
{
    _Static_assert(sizeof(size_t) == sizeof(uint64_t), "counts travel as uint64");
    struct proxy_op check = {.run = compare_counts,
                             .whole = job->call,
                             .part = {.collective = ALLTOALL,
                                      .type = CT_UINT64,
                                      .count = 1,
                                      .input = job->call.input_counts,
                                      .output = job->arrays + 4 * job->size}};
    proxy_post(job->proxy, &check, NULL);
    show_channels(job, &(struct chunk){0});
    read_channels(job, 0);
    bool peers[MAX_DOMAIN] = {0};
    size_t channel = channel_bytes(job);
    for (size_t at = channel; !job->gpu->failed && find_unfinished(job, at, peers); at += channel) {
        domain_barrier(job->domain, job->gpu, peers); /* the channels have been read */
        fill_channels(job, at);
        domain_barrier(job->domain, job->gpu, peers); /* the channels are full */
        read_channels(job, at);
    }
}

/* Sets `offsets` so that the parts follow each other, and returns their bytes. */
static size_t close_up(const struct job *job, const size_t *counts, size_t *offsets)
{
    size_t total = 0;
    for (int peer = 0; peer < job->size; total += counts[peer++])
        offsets[peer] = total;
    return total * job->element;
}

static void queue_through_host(struct job *job)
{
    struct proxy_op operation = {.run = proxy_run_part, .whole = job->call, .part = job->call};
    size_t *out = job->arrays + 4 * job->size, *in = out + job->size;
    size_t out_bytes = roundup(close_up(job, job->call.input_counts, out), VECTOR_BYTES);
    size_t in_bytes = close_up(job, job->call.output_counts, in);
    if (!(job->bounce = bounce_take(job->bounces, out_bytes + in_bytes, &job->gpu->error))) {
        job->gpu->failed = true;
        return;
    }
    operation.part.input = job->bounce->data;
    operation.part.input_offsets = out;
    operation.part.output = job->bounce->data + out_bytes;
    operation.part.output_offsets = in;

    struct moves moves = {.gpu = job->gpu, .reach = REACH_HOST};
    for (int peer = 0; peer < job->size; peer++)
        moves_add(&moves, (CUdeviceptr)operation.part.input + out[peer] * job->element,
                  outgoing(job, peer).address, outgoing(job, peer).bytes);
    moves_flush(&moves);
    proxy_await(job->proxy, proxy_post(job->proxy, &operation, NULL), 0);
    for (int peer = 0; peer < job->size; peer++)
        moves_add(&moves, incoming(job, peer).address,
                  (CUdeviceptr)operation.part.output + in[peer] * job->element,
                  incoming(job, peer).bytes);
    moves_flush(&moves);
}

void exchange_queue(struct job *job)
{
    if (job->call.collective != ALLTOALLV)
        job_run(job, &(struct phases){show_channels, take_channels}, channel_bytes(job));
    else if (job->grid->domains == 1 && !job->domain->shares_gpus)
        queue_in_pairs(job);
    else
        queue_through_host(job);
}
