/* A collective among a column, on a stage.
 *
 * A pinned stage goes to the host's own algorithms. A stage on the GPU can only be sent and
 * received, so it is cut into a share for each row: the shares are dealt to their rows, each row's
 * GPU folds what it got, and the results are shared out. */
#include <sys/param.h>

#include "runtime/cuda/collectives/job.h"
#include "runtime/reduce/reduce.h"

size_t crossing_stride(const struct job *job, size_t bytes)
{
    return job->direct ? roundup(bytes, VECTOR_BYTES) : bytes;
}

static CUdeviceptr arrivals(const struct job *job, const struct chunk *chunk)
{
    return chunk->stage + job->domain->stage_bytes;
}

/* The call as a column sees it. */
static struct errand column_errand(const struct job *job, const struct chunk *chunk)
{
    const struct call *call = &job->call;
    const struct layout *layout = job->layout;
    bool rooted = collective_has_root(call->collective);
    return (struct errand){
        .whole = *call,
        .team = layout == job->domain->flat ? NULL : &layout->team,
        .context = job->domain,
        .part = {.collective =
                     call->collective == REDUCE_SCATTERV ? REDUCE_SCATTER : call->collective,
                 .type = call->type,
                 .op = job->op,
                 .root = rooted ? layout_row_of(layout, call->root) : 0,
                 .count = chunk->crossing / job->element,
                 .input = (void *)chunk->stage,
                 .output = (void *)chunk->stage},
    };
}

static void start_on_host(struct job *job, struct chunk *chunk)
{
    struct errand errand = column_errand(job, chunk);
    struct call *part = &errand.part;
    void *own_part = (char *)chunk->stage + job->layout->row * chunk->crossing;
    if (part->collective == ALLGATHER || part->collective == GATHER)
        part->input = own_part;
    else if (part->collective == REDUCE_SCATTER || part->collective == SCATTER)
        part->output = own_part;
    else if (part->collective == ALLTOALL)
        part->output = (void *)arrivals(job, chunk);
    errand.run = errand_run_part;
    chunk->ticket = errands_post(job->errands, &errand, NULL);
}

/* ---- Stages on the GPU ---- */

struct shares {
    size_t stride, total, longest;
};

static struct shares cut(enum collective collective, size_t bytes, int rows)
{
    if (!collective_is_vector(collective))
        return (struct shares){roundup(bytes, VECTOR_BYTES), SIZE_MAX, bytes};
    size_t stride = roundup(howmany(bytes, rows), VECTOR_BYTES);
    return (struct shares){stride, bytes, stride};
}

static size_t share_bytes(const struct shares *shares, int row)
{
    return clip(shares->total, row * shares->stride, shares->longest);
}

/* On the group's thread. Nothing goes from a rank to itself, so the host touches no data. */
static void exchange_shares(ct_group *group, const struct errand *errand, bool dealing)
{
    const struct domain *domain = errand->context;
    const struct call *part = &errand->part;
    int rows = domain->layout->domains, own = domain->layout->row;
    struct shares shares = cut(part->collective, part->count * type_size(part->type), rows);
    size_t *sent = domain->direct_counts, *from = sent + rows, *received = from + rows,
           *to = received + rows;
    bool from_root = dealing && part->collective == BROADCAST;
    bool to_root = !dealing && part->collective == REDUCE;
    for (int row = 0; row < rows; row++) {
        bool sends =
            row != own && !(from_root && own != part->root) && !(to_root && row != part->root);
        bool receives =
            row != own && !(from_root && row != part->root) && !(to_root && own != part->root);
        int outgoing = dealing ? row : own, incoming = dealing ? own : row;
        sent[row] = sends ? share_bytes(&shares, outgoing) : 0;
        from[row] = outgoing * shares.stride;
        received[row] = receives ? share_bytes(&shares, incoming) : 0;
        to[row] = dealing && !from_root ? domain->stage_bytes + row * shares.stride
                                        : incoming * shares.stride;
    }
    struct call exchange = {.collective = ALLTOALLV,
                            .type = CT_UINT8,
                            .input = part->input,
                            .output = part->output,
                            .input_counts = sent,
                            .input_offsets = from,
                            .output_counts = received,
                            .output_offsets = to};
    group_run_part(group, &errand->whole, &exchange, errand->team);
}

static void deal(ct_group *group, const struct errand *errand)
{
    exchange_shares(group, errand, true);
}

static void share_out(ct_group *group, const struct errand *errand)
{
    exchange_shares(group, errand, false);
}

static void post_direct(struct job *job, struct chunk *chunk,
                        void (*run)(ct_group *, const struct errand *))
{
    struct errand errand = column_errand(job, chunk);
    errand.run = run;
    chunk->ticket = errands_post(job->errands, &errand, NULL);
}

static void await_errand(struct job *job, const struct chunk *chunk)
{
    errands_await(job->errands, chunk->ticket, job->direct ? job->domain->direct_wait_flags : 0);
}

static void fold(struct job *job, const struct chunk *chunk)
{
    int rows = job->layout->domains, own = job->layout->row;
    struct shares shares = cut(job->call.collective, chunk->crossing, rows);
    struct reduce_arguments reduce = {.to = chunk->stage + own * shares.stride,
                                      .bytes = share_bytes(&shares, own),
                                      .type = job->call.type,
                                      .op = job->op,
                                      .count = rows};
    for (int row = 0; row < rows; row++)
        reduce.from[row] = row == own ? reduce.to : arrivals(job, chunk) + row * shares.stride;
    await_errand(job, chunk);
    gpu_reduce(job->gpu, &reduce, REACH_GPUS);
}

void crossing_start(struct job *job, struct chunk *chunk, size_t bytes)
{
    chunk->crossing = bytes;
    if (job->direct)
        post_direct(job, chunk, job->call.collective == ALLGATHER ? share_out : deal);
    else
        start_on_host(job, chunk);
}

void crossing_continue(struct job *job, struct chunk *chunk)
{
    if (job->direct && collective_reduces(job->call.collective))
        fold(job, chunk);
    if (job->direct && collective_is_vector(job->call.collective))
        post_direct(job, chunk, share_out);
}

CUdeviceptr crossing_finish(struct job *job, struct chunk *chunk)
{
    await_errand(job, chunk);
    return job->call.collective == ALLTOALL ? arrivals(job, chunk) : chunk->stage;
}
