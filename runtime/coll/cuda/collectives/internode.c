/* A collective among a column, on a stage.
 *
 * A pinned stage goes to the host's own algorithms. A stage on the GPU can only be sent and
 * received, so it is cut into a share for each row: the shares are dealt to their rows, each row's
 * GPU folds what it got, and the results are shared out. */
#include <sys/param.h>

#include "runtime/coll/cuda/collectives/job.h"
#include "runtime/reduce/reduce.h"

size_t internode_stride(const struct job *job, size_t bytes)
{
    return job->direct ? roundup(bytes, VECTOR_BYTES) : bytes;
}

static CUdeviceptr arrivals(const struct job *job, const struct chunk *chunk)
{
    return chunk->stage + job->domain->stage_bytes;
}

/* The call as a column sees it. */
static struct proxy_op column_operation(const struct job *job, const struct chunk *chunk)
{
    const struct call *call = &job->call;
    const struct grid *grid = job->grid;
    bool rooted = collective_has_root(call->collective);
    return (struct proxy_op){
        .whole = *call,
        .subset = grid == job->domain->flat ? NULL : &grid->subset,
        .context = job->domain,
        .part = {.collective =
                     call->collective == REDUCE_SCATTERV ? REDUCE_SCATTER : call->collective,
                 .type = call->type,
                 .op = job->op,
                 .root = rooted ? grid_row_of(grid, call->root) : 0,
                 .count = chunk->internode_bytes / job->element,
                 .input = (void *)chunk->stage,
                 .output = (void *)chunk->stage},
    };
}

static void start_on_host(struct job *job, struct chunk *chunk)
{
    struct proxy_op operation = column_operation(job, chunk);
    struct call *part = &operation.part;
    void *own_part = (char *)chunk->stage + job->grid->row * chunk->internode_bytes;
    if (part->collective == ALLGATHER || part->collective == GATHER)
        part->input = own_part;
    else if (part->collective == REDUCE_SCATTER || part->collective == SCATTER)
        part->output = own_part;
    else if (part->collective == ALLTOALL)
        part->output = (void *)arrivals(job, chunk);
    operation.run = proxy_run_part;
    chunk->ticket = proxy_post(job->proxy, &operation, NULL);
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

/* On the proxy's thread. Nothing goes from a rank to itself, so the host touches no data. */
static void exchange_shares(ct_group *group, const struct proxy_op *operation, bool dealing)
{
    const struct domain *domain = operation->context;
    const struct call *part = &operation->part;
    int rows = domain->grid->domains, own = domain->grid->row;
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
                            .opaque = true,
                            .input = part->input,
                            .output = part->output,
                            .input_counts = sent,
                            .input_offsets = from,
                            .output_counts = received,
                            .output_offsets = to};
    team_run_part(group, &operation->whole, &exchange, operation->subset);
}

static void deal(ct_group *group, const struct proxy_op *operation)
{
    exchange_shares(group, operation, true);
}

static void share_out(ct_group *group, const struct proxy_op *operation)
{
    exchange_shares(group, operation, false);
}

static void post_direct(struct job *job, struct chunk *chunk,
                        void (*run)(ct_group *, const struct proxy_op *))
{
    struct proxy_op operation = column_operation(job, chunk);
    operation.run = run;
    chunk->ticket = proxy_post(job->proxy, &operation, NULL);
}

static void await_proxy(struct job *job, const struct chunk *chunk)
{
    proxy_await(job->proxy, chunk->ticket, job->direct ? job->domain->direct_wait_flags : 0);
}

static void fold(struct job *job, const struct chunk *chunk)
{
    int rows = job->grid->domains, own = job->grid->row;
    struct shares shares = cut(job->call.collective, chunk->internode_bytes, rows);
    struct reduce_arguments reduce = {.to = chunk->stage + own * shares.stride,
                                      .bytes = share_bytes(&shares, own),
                                      .type = job->call.type,
                                      .op = job->op,
                                      .count = rows};
    for (int row = 0; row < rows; row++)
        reduce.from[row] = row == own ? reduce.to : arrivals(job, chunk) + row * shares.stride;
    await_proxy(job, chunk);
    gpu_reduce(job->gpu, &reduce, REACH_GPUS);
}

void internode_start(struct job *job, struct chunk *chunk, size_t bytes)
{
    chunk->internode_bytes = bytes;
    if (job->direct)
        post_direct(job, chunk, job->call.collective == ALLGATHER ? share_out : deal);
    else
        start_on_host(job, chunk);
}

void internode_continue(struct job *job, struct chunk *chunk)
{
    if (job->direct && collective_reduces(job->call.collective))
        fold(job, chunk);
    if (job->direct && collective_is_vector(job->call.collective))
        post_direct(job, chunk, share_out);
}

CUdeviceptr internode_finish(struct job *job, struct chunk *chunk)
{
    await_proxy(job, chunk);
    return job->call.collective == ALLTOALL ? arrivals(job, chunk) : chunk->stage;
}
