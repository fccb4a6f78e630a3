/* Collectives with a part for each rank. A chunk has a piece of every part, and a rank takes the
 * pieces of its column across the domains. Parts of unequal length are padded to the longest. */
#include <sys/param.h>

#include "runtime/coll/cuda/collectives/job.h"

static size_t part_offset(const struct job *job, int rank)
{
    const struct call *call = &job->call;
    return (call->input_offsets ? call->input_offsets[rank] : rank * call->count) * job->element;
}

static size_t piece_bytes(const struct job *job, const struct chunk *chunk, int rank)
{
    const struct call *call = &job->call;
    size_t count = call->input_counts ? call->input_counts[rank] : call->count;
    return clip(count * job->element, chunk->at, chunk->bytes);
}

/* The bytes of a column's pieces, which lie row by row as they do in a stage. */
static size_t column_bytes(const struct job *job, const struct chunk *chunk)
{
    return job->grid->domains * internode_stride(job, chunk->bytes);
}

static size_t column_offset(const struct job *job, const struct chunk *chunk, int column)
{
    return column * roundup(column_bytes(job, chunk), VECTOR_BYTES);
}

static size_t row_offset(const struct job *job, const struct chunk *chunk, int rank)
{
    return grid_row_of(job->grid, rank) * internode_stride(job, chunk->bytes);
}

/* Copies the piece of every part of the input to `to`, column by column. */
static void pack(struct job *job, const struct chunk *chunk, CUdeviceptr to)
{
    struct moves moves = job_moves_in(job);
    for (int rank = 0; rank < job->size; rank++) {
        size_t offset = column_offset(job, chunk, grid_column_of(job->grid, rank));
        moves_add(&moves, to + offset + row_offset(job, chunk, rank),
                  job->input + part_offset(job, rank) + chunk->at, piece_bytes(job, chunk, rank));
    }
    moves_flush(&moves);
}

/* Fills the piece of every part of the output from `stage`, or with 0 from its column's slot. */
static void unpack(struct job *job, const struct chunk *chunk, CUdeviceptr stage)
{
    struct moves moves = job_moves(job);
    for (int rank = 0; rank < job->size; rank++) {
        CUdeviceptr from = stage ? stage : job_slot(job, grid_column_of(job->grid, rank));
        moves_add(&moves, job->output + part_offset(job, rank) + chunk->at,
                  from + row_offset(job, chunk, rank), chunk->bytes);
    }
    moves_flush(&moves);
}

static void load_own_piece(struct job *job, const struct chunk *chunk, CUdeviceptr to)
{
    struct moves moves = job_moves(job);
    moves_add(&moves, to + row_offset(job, chunk, job->rank), job->input + chunk->at, chunk->bytes);
    moves_flush(&moves);
}

/* Starts a round in which each window shows the pieces of all parts. */
static void show_pieces(struct job *job, struct chunk *chunk)
{
    job->domain->round++;
    pack(job, chunk, job_slot(job, job->grid->column));
    job_barrier(job);
}

/* ---- One domain ---- */

static void reduce_own_piece(struct job *job, struct chunk *chunk)
{
    job_reduce(job, job->output + chunk->at, column_offset(job, chunk, job->grid->column),
               piece_bytes(job, chunk, job->rank));
}

static void show_own_piece(struct job *job, struct chunk *chunk)
{
    job->domain->round++;
    load_own_piece(job, chunk, job_slot(job, job->grid->column));
    job_barrier(job);
}

static void take_all_pieces(struct job *job, struct chunk *chunk)
{
    unpack(job, chunk, 0);
}

/* ---- Several domains. Only reduce-scatter and all-gather come with more than one column. ---- */

static void load_column(struct job *job, struct chunk *chunk)
{
    enum collective collective = job->call.collective;
    if (collective == ALLGATHER || collective == GATHER) {
        load_own_piece(job, chunk, chunk->stage);
    } else if (job->grid->width > 1) {
        show_pieces(job, chunk);
        job_reduce(job, chunk->stage, column_offset(job, chunk, job->grid->column),
                   column_bytes(job, chunk));
    } else if (collective != SCATTER || job->rank == job->call.root) {
        pack(job, chunk, chunk->stage);
    }
    internode_start(job, chunk, chunk->bytes);
}

static void unload_column(struct job *job, struct chunk *chunk)
{
    enum collective collective = job->call.collective;
    CUdeviceptr result = internode_finish(job, chunk);
    struct moves moves = job_moves_out(job);
    if (collective_reduces(collective) || collective == SCATTER) {
        moves_add(&moves, job->output + chunk->at, result + row_offset(job, chunk, job->rank),
                  piece_bytes(job, chunk, job->rank));
        moves_flush(&moves);
    } else if (job->grid->width > 1) {
        job->domain->round++;
        moves_add(&moves, job_slot(job, job->grid->column), result, column_bytes(job, chunk));
        moves_flush(&moves);
        job_barrier(job);
        unpack(job, chunk, 0);
    } else if (collective != GATHER || job->rank == job->call.root) {
        unpack(job, chunk, result);
    }
}

void parts_queue(struct job *job)
{
    const struct domain *domain = job->domain;
    const struct grid *grid = job->grid;
    bool reduces = collective_reduces(job->call.collective);
    size_t limit = whole_vectors(domain->slot_bytes / (reduces ? job->size : grid->domains));
    if (grid->domains > 1) {
        size_t stage_limit = whole_vectors(domain->stage_bytes / grid->domains);
        job_run(job, &(struct phases){load_column, unload_column}, MIN(limit, stage_limit));
    } else if (reduces) {
        job_run(job, &(struct phases){show_pieces, reduce_own_piece}, limit);
    } else {
        job_run(job, &(struct phases){show_own_piece, take_all_pieces}, limit);
    }
}
