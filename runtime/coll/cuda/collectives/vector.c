/* Allreduce, reduce and broadcast. A chunk is cut into one slice per column. Each rank collects its
 * slice from its domain, takes it across the domains, and spreads it in its own. */
#include <sys/param.h>

#include "runtime/coll/cuda/collectives/job.h"

/* In one shot every rank reads all of every window, which saves a barrier and a launch. That pays
 * while the extra bytes are less than this share of a slot. */
#define ONE_SHOT_SHARE 16

static size_t slice_stride(const struct job *job, const struct chunk *chunk)
{
    return roundup(howmany(chunk->bytes, job->grid->width), VECTOR_BYTES);
}

static size_t slice_bytes(const struct job *job, const struct chunk *chunk, int column)
{
    size_t stride = slice_stride(job, chunk);
    return clip(chunk->bytes, column * stride, stride);
}

static bool gives(const struct job *job)
{
    return job->call.collective != BROADCAST || job->rank == job->call.root;
}

static bool takes(const struct job *job)
{
    if (job->call.collective == ALLREDUCE)
        return true;
    return (job->rank == job->call.root) == (job->call.collective == REDUCE);
}

static void move(struct moves moves, CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
    moves_add(&moves, to, from, bytes);
    moves_flush(&moves);
}

/* Starts a round in which the windows show the chunk. */
static void show(struct job *job, struct chunk *chunk)
{
    job->domain->round++;
    if (gives(job))
        move(job_moves_in(job), job_slot(job, job->grid->column), job->input + chunk->at,
             chunk->bytes);
    job_barrier(job);
}

static void collect(struct job *job, CUdeviceptr to, size_t offset, size_t bytes)
{
    const struct grid *grid = job->grid;
    int root = job->call.root;
    if (job->call.collective != BROADCAST)
        job_reduce(job, to, offset, bytes);
    else if (grid_row_of(grid, root) == grid->row)
        move(job_moves(job), to, job_slot(job, grid_column_of(grid, root)) + offset, bytes);
}

static void collect_slice(struct job *job, const struct chunk *chunk, CUdeviceptr to)
{
    int column = job->grid->column;
    collect(job, to, column * slice_stride(job, chunk), slice_bytes(job, chunk, column));
}

/* Ends a round in which each window shows its own slice, or after a multicast all of them. */
static void spread(struct job *job, const struct chunk *chunk, bool multicast)
{
    struct moves moves = job_moves(job);
    job_barrier(job);
    for (int column = 0; takes(job) && column < job->grid->width; column++) {
        size_t offset = column * slice_stride(job, chunk);
        CUdeviceptr slot = job_slot(job, multicast ? job->grid->column : column);
        moves_add(&moves, job->output + chunk->at + offset, slot + offset,
                  slice_bytes(job, chunk, column));
    }
    moves_flush(&moves);
}

/* ---- One domain ---- */

static void take_one_shot(struct job *job, struct chunk *chunk)
{
    if (takes(job))
        collect(job, job->output + chunk->at, 0, chunk->bytes);
}

static void take_two_shots(struct job *job, struct chunk *chunk)
{
    struct domain *domain = job->domain;
    int column = job->grid->column;
    bool multicast = job->in_switch && job->call.collective == ALLREDUCE;
    CUdeviceptr window = multicast ? domain->multicast.address : domain->windows[column].address;
    CUdeviceptr next_slot = window + domain_slot_offset(domain, domain->round + 1);
    collect_slice(job, chunk, next_slot + column * slice_stride(job, chunk));
    domain->round++;
    spread(job, chunk, multicast);
}

/* ---- Several domains ---- */

static void load_slice(struct job *job, struct chunk *chunk)
{
    if (job->grid->width > 1) {
        show(job, chunk);
        collect_slice(job, chunk, chunk->stage);
    } else if (gives(job)) {
        move(job_moves_in(job), chunk->stage, job->input + chunk->at, chunk->bytes);
    }
    internode_start(job, chunk, slice_bytes(job, chunk, job->grid->column));
}

static void unload_slice(struct job *job, struct chunk *chunk)
{
    int column = job->grid->column;
    CUdeviceptr result = internode_finish(job, chunk);
    if (job->grid->width > 1) {
        job->domain->round++;
        move(job_moves_out(job), job_slot(job, column) + column * slice_stride(job, chunk), result,
             slice_bytes(job, chunk, column));
        spread(job, chunk, false);
    } else if (takes(job)) {
        move(job_moves_out(job), job->output + chunk->at, result, chunk->bytes);
    }
}

void vector_queue(struct job *job)
{
    const struct domain *domain = job->domain;
    size_t width = job->grid->width, bytes = job->call.count * job->element;
    if (job->grid->domains > 1) {
        /* An inter-node phase may cut a slice again, into whole vectors for each domain. */
        size_t slice = MIN(domain->stage_bytes, domain->slot_bytes / width);
        slice -= slice % (job->grid->domains * VECTOR_BYTES);
        job_run(job, &(struct phases){load_slice, unload_slice}, slice * width);
    } else if ((width - 2) * bytes <= domain->slot_bytes / ONE_SHOT_SHARE) {
        /* The switch may add in another order for each reader, and all must get the same bits. */
        job->in_switch = false;
        job_run(job, &(struct phases){show, take_one_shot}, domain->slot_bytes);
    } else {
        job_run(job, &(struct phases){show, take_two_shots}, domain->slot_bytes);
    }
}
