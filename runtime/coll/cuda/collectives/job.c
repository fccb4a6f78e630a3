#include "runtime/coll/cuda/collectives/job.h"

#include "runtime/reduce/reduce.h"
#include "topo/base/array.h"

/* An inter-node phase overlaps with others only if there are several chunks, but small ones waste
 * time. */
#define CHUNKS_TO_OVERLAP 4
#define SMALLEST_CHUNK_SHARE 8

/* ---- What the algorithms share ---- */

/* Also shows the group's monitor and report that this rank has arrived, and with which call. */
static uint32_t post_barrier(struct job *job)
{
    struct proxy_op operation = {
        .run = proxy_run_part, .whole = job->call, .part = {.collective = BARRIER}};
    return proxy_post(job->proxy, &operation, NULL);
}

void job_barrier(struct job *job)
{
    if (job->domain->shares_gpus)
        proxy_await(job->proxy, post_barrier(job), 0);
    else
        domain_barrier(job->domain, job->gpu, NULL);
}

CUdeviceptr job_slot(const struct job *job, int column)
{
    const struct domain *domain = job->domain;
    return domain->windows[column].address + domain_slot_offset(domain, domain->round);
}

void job_reduce(struct job *job, CUdeviceptr to, size_t offset, size_t bytes)
{
    const struct domain *domain = job->domain;
    bool is_result = job->grid->domains == 1;
    double divisor = is_result ? job->divisor : 0;
    if (job->in_switch) {
        offset += domain_slot_offset(domain, domain->round);
        struct switch_arguments sum = {.to = to,
                                       .from = domain->multicast.address + offset,
                                       .bytes = bytes,
                                       .divisor = divisor,
                                       .type = job->call.type,
                                       .spreads = to - domain->multicast.address <
                                                  domain->multicast.bytes};
        gpu_reduce_in_switch(job->gpu, &sum);
        return;
    }
    struct reduce_arguments reduce = {.to = to,
                                      .bytes = bytes,
                                      .divisor = divisor,
                                      .type = job->call.type,
                                      .op = job->op,
                                      .count = job->grid->width};
    for (int column = 0; column < reduce.count; column++)
        reduce.from[column] = job_slot(job, column) + offset;
    gpu_reduce(job->gpu, &reduce, REACH_GPUS);
}

struct moves job_moves(const struct job *job)
{
    bool windowless = !job->grid || job->grid->width == 1;
    bool staged = job->grid && windowless && !job->direct;
    return (struct moves){.gpu = job->gpu,
                          .reach = staged ? REACH_HOST : REACH_GPUS,
                          .may_use_engine = windowless,
                          .arguments = {.type = job->call.type}};
}

struct moves job_moves_in(const struct job *job)
{
    struct moves moves = job_moves(job);
    moves.arguments.scales = job->scales;
    moves.arguments.factor = job->factor;
    return moves;
}

struct moves job_moves_out(const struct job *job)
{
    struct moves moves = job_moves(job);
    moves.reach = job->direct ? REACH_GPUS : REACH_HOST;
    moves.arguments.divisor = job->divisor;
    return moves;
}

static void run_pipelined(struct job *job, const struct phases *phases, size_t total, size_t step)
{
    const struct domain *domain = job->domain;
    CUdeviceptr base = job->direct ? domain->direct.base : domain->pinned.base;
    struct chunk chunks[STAGE_COUNT];
    size_t count = howmany(total, step);
    for (size_t tick = 0; tick < count + 2 && !job->gpu->failed; tick++) {
        if (tick < count) {
            struct chunk *chunk = &chunks[tick % STAGE_COUNT];
            *chunk = (struct chunk){.at = tick * step,
                                    .bytes = clip(total, tick * step, step),
                                    .stage = base + tick % STAGE_COUNT * 2 * domain->stage_bytes};
            phases->load(job, chunk);
        }
        if (tick >= 1 && tick - 1 < count)
            internode_continue(job, &chunks[(tick - 1) % STAGE_COUNT]);
        if (tick >= 2)
            phases->unload(job, &chunks[(tick - 2) % STAGE_COUNT]);
    }
}

void job_run(struct job *job, const struct phases *phases, size_t limit)
{
    size_t total = job->call.count * job->element;
    if (job->grid->domains > 1) {
        size_t step = MAX(howmany(total, CHUNKS_TO_OVERLAP), limit / SMALLEST_CHUNK_SHARE);
        run_pipelined(job, phases, total, MIN(roundup(MAX(step, 1), VECTOR_BYTES), limit));
        return;
    }
    for (size_t at = 0; at < total && !job->gpu->failed; at += limit) {
        struct chunk chunk = {.at = at, .bytes = clip(total, at, limit)};
        phases->load(job, &chunk);
        phases->unload(job, &chunk);
    }
}

/* ---- A call from start to end ---- */

static void choose_arithmetic(struct job *job)
{
    const struct call *call = &job->call;
    job->op = call->op;
    if (!collective_reduces(call->collective))
        return;
    if (call->op == CT_SCALED_SUM) {
        job->op = CT_SUM;
        job->scales = true;
        job->factor = call->scale;
    } else if (call->op == CT_AVERAGE) {
        job->op = CT_SUM;
        job->scales = call_scales_input(call);
        job->factor = call_input_scale(call, job->size);
        job->divisor = job->size * job->factor;
    }
}

static bool is_exchange(enum collective collective)
{
    return collective == GATHER || collective == SCATTER || collective == ALLTOALL ||
           collective == ALLTOALLV;
}

static void choose_path(struct job *job)
{
    const struct domain *domain = job->domain;
    const struct grid *grid = domain->grid;
    const struct call *call = &job->call;
    bool fixed_tree =
        job->proxy->group->runner.selection.reproducible && collective_reduces(call->collective);
    bool pointless = grid->width == 1 && !domain->direct.base;
    if (grid->domains > 1 && (fixed_tree || pointless || is_exchange(call->collective)))
        grid = domain->flat;
    job->grid = grid;
    job->direct = grid != domain->flat && domain->direct.base;
    job->in_switch = domain->multicast.mapped && collective_reduces(call->collective) &&
                     !fixed_tree && job->op == CT_SUM && type_is_floating(call->type) &&
                     call->type != CT_FLOAT64;
}

static void queue_alone(struct job *job)
{
    const struct call *call = &job->call;
    struct moves moves = job_moves_in(job);
    CUdeviceptr to = job->output, from = job->input;
    size_t count = call->count;
    if (call->collective == ALLTOALLV) {
        to += call->output_offsets[0] * job->element;
        from += call->input_offsets[0] * job->element;
        count = MIN(call->input_counts[0], call->output_counts[0]);
    }
    if (call->collective != BARRIER && (to != from || job->scales))
        moves_add(&moves, to, from, count * job->element);
    moves_flush(&moves);
}

static void queue_algorithm(struct job *job)
{
    enum collective collective = job->call.collective;
    if (collective == ALLTOALLV) {
        exchange_queue(job);
        return;
    }
    /* The ranks compare their calls while the GPUs go ahead. If they differ, that aborts them. */
    uint32_t agreed = post_barrier(job);
    if (collective == BARRIER)
        proxy_await(job->proxy, agreed, 0);
    else if (collective_is_vector(collective))
        vector_queue(job);
    else if (is_exchange(collective) && job->grid->domains == 1)
        exchange_queue(job);
    else
        parts_queue(job);
}

static void queue_together(struct job *job)
{
    choose_path(job);
    queue_algorithm(job);
    /* A rank that has finished may leave. That takes its window from the switch, and perhaps from
     * other hosts, so no peer may still be reading it in those ways. */
    bool ends_in_switch = job->in_switch && !collective_is_vector(job->call.collective);
    if (ends_in_switch || (job->domain->spans_hosts && !job->domain->shares_gpus))
        job_barrier(job);
}

static void keep_arrays(struct job *job)
{
    struct call *call = &job->call;
    const size_t **arrays[] = {&call->input_counts, &call->input_offsets, &call->output_counts,
                               &call->output_offsets};
    if (!call->input_counts)
        return;
    if (!(job->arrays = calloc(job->size, JOB_ARRAYS * sizeof(size_t)))) {
        job->gpu->failed = error_no_memory(&job->gpu->error);
        return;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(arrays); i++)
        if (*arrays[i])
            *arrays[i] =
                memcpy(job->arrays + i * job->size, *arrays[i], job->size * sizeof(size_t));
}

static void let_go(const struct proxy_op *operation)
{
    struct bounce_buffer *bounce = operation->context;
    free(operation->part.output);
    if (bounce)
        atomic_store(&bounce->busy, health_status(&operation->owner->group->health) != CT_OK);
}

void job_submit(struct job *job, ct_request **request)
{
    struct gpu *gpu = job->gpu;
    job->rank = job->proxy->group->members.rank;
    job->size = job->proxy->group->members.size;
    job->input = (CUdeviceptr)job->call.input;
    job->output = (CUdeviceptr)job->call.output;
    job->element = type_size(job->call.type);
    choose_arithmetic(job);
    keep_arrays(job);

    /* Windows and stages serve one collective at a time, whichever stream it is on. */
    GPU_QUEUE(gpu, cuStreamWaitEvent, gpu->stream, gpu->last_collective, CU_EVENT_WAIT_DEFAULT);
    if (!gpu->failed)
        (job->domain ? queue_together : queue_alone)(job);
    struct proxy_op end = {
        .clean_up = let_go, .part = {.output = job->arrays}, .context = job->bounce};
    proxy_post(job->proxy, &end, request);
    GPU_QUEUE(gpu, cuEventRecord, gpu->last_collective, gpu->stream);
}
