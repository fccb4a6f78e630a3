#include "runtime/adapters/mpi/serve/transfer.h"

#include <stdlib.h>

#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/serve/loader.h"

enum parts {
    NONE,
    ONE,
    ALL
};

static const struct shape {
    enum parts input, output, root_input, root_output;
    bool rooted, reduces;
} shapes[MPI_CALL_KINDS] = {
    [MPI_CALL_ALLREDUCE] = {ONE, ONE, .reduces = true},
    [MPI_CALL_REDUCE] = {ONE, NONE, ONE, ONE, .rooted = true, .reduces = true},
    [MPI_CALL_BCAST] = {NONE, ONE, ONE, NONE, .rooted = true},
    [MPI_CALL_ALLGATHER] = {ONE, ALL},
    [MPI_CALL_REDUCE_SCATTER] = {ONE, ONE, .reduces = true}, /* see take_uneven_counts() */
    [MPI_CALL_REDUCE_SCATTER_BLOCK] = {ALL, ONE, .reduces = true},
    [MPI_CALL_GATHER] = {ONE, NONE, ONE, ALL, .rooted = true},
    [MPI_CALL_SCATTER] = {NONE, ONE, ALL, ONE, .rooted = true},
    [MPI_CALL_ALLTOALL] = {ALL, ALL},
    [MPI_CALL_ALLTOALLV] = {ALL, ALL},
};

static void region_init(struct region *region, const struct mpi_side *side, int parts, bool wide)
{
    region->side = *side;
    region->side.type = handle_clean(side->type);
    region->layout = (struct layout){.dense = true};
    region->parts = parts;
    region->wide = wide;
    region->bytes = region->span = 0;
    region->start = region->copy = NULL;
}

/* Reduce-scatter's counts are the same everywhere, and its parts follow each other. */
static bool take_uneven_counts(struct transfer *transfer)
{
    const struct mpi_call *call = transfer->call;
    struct mpi_side *input = &transfer->input.side, *output = &transfer->output.side;
    if (!call->receive.counts)
        return false;
    input->count = 0;
    for (int rank = 0; rank < transfer->comm->size; rank++) {
        int64_t count = array_item(call->receive.counts, call->wide, rank);
        if (count < 0 || __builtin_add_overflow(input->count, count, &input->count))
            return false;
    }
    output->count = array_item(call->receive.counts, call->wide, transfer->comm->rank);
    output->counts = NULL;
    return true;
}

/* Replaces MPI_IN_PLACE with the memory that it stands for. */
static bool resolve_in_place(struct transfer *transfer, const struct shape *shape)
{
    struct region *input = &transfer->input, *output = &transfer->output;
    if (output->parts && output->side.buffer == mpi.is.in_place) {
        output->parts = 0;
        return transfer->call->kind == MPI_CALL_SCATTER && input->parts &&
               input->side.buffer != mpi.is.in_place;
    }
    if (!input->parts || input->side.buffer != mpi.is.in_place)
        return true;
    if (shape->reduces)
        input->side.buffer = output->side.buffer;
    else
        input->side = output->side;
    struct layout layout;
    if (output->parts > input->parts && datatype_layout(output->side.type, &layout))
        input->side.buffer = (void *)((uintptr_t)output->side.buffer +
                                      transfer->comm->rank * output->side.count * layout.extent);
    return output->parts && transfer->call->kind != MPI_CALL_SCATTER;
}

static bool find_regions(struct transfer *transfer, const struct shape *shape)
{
    const struct mpi_call *call = transfer->call;
    const int parts[] = {[NONE] = 0, [ONE] = 1, [ALL] = transfer->comm->size};
    bool root = shape->rooted && call->root == transfer->comm->rank;
    struct region *input = &transfer->input, *output = &transfer->output;
    region_init(input, &call->send, parts[root ? shape->root_input : shape->input], call->wide);
    region_init(output, &call->receive, parts[root ? shape->root_output : shape->output],
                call->wide);
    if (shape->rooted && (call->root < 0 || call->root >= transfer->comm->size))
        return false;
    if (call->kind == MPI_CALL_REDUCE_SCATTER && !take_uneven_counts(transfer))
        return false;
    if (!resolve_in_place(transfer, shape))
        return false;
    if (call->kind == MPI_CALL_ALLTOALLV &&
        !(input->side.counts && input->side.offsets && output->side.counts && output->side.offsets))
        return false;
    return region_measure(input) && region_measure(output);
}

static size_t part_bytes(const struct region *region)
{
    return region->parts ? region->side.count * region->layout.size : 0;
}

static enum verdict size_movement(struct transfer *transfer)
{
    const struct region *input = &transfer->input, *output = &transfer->output;
    enum mpi_collective kind = transfer->call->kind;
    transfer->reduction = (struct reduction){.type = CT_UINT8, .components = 1};
    transfer->count = transfer->bytes = 0;
    if (kind == MPI_CALL_BARRIER || kind == MPI_CALL_ALLTOALLV)
        return SERVE;
    if (input->parts && output->parts && part_bytes(input) != part_bytes(output))
        return PASS_INVALID;
    transfer->count = part_bytes(input->parts ? input : output);
    transfer->bytes = transfer->count * (kind == MPI_CALL_BCAST ? 1 : transfer->comm->size);
    return transfer->bytes ? SERVE : PASS_EMPTY;
}

enum verdict transfer_describe(struct transfer *transfer, const struct mpi_call *call,
                               const struct communicator *comm)
{
    const struct shape *shape = &shapes[call->kind];
    transfer->call = call;
    transfer->comm = comm;
    if (shape->reduces && !datatype_reduction(handle_clean(call->send.type), handle_clean(call->op),
                                              &transfer->reduction))
        return PASS_OPERATION;
    if (!find_regions(transfer, shape))
        return PASS_INVALID;
    if (!shape->reduces)
        return size_movement(transfer);
    transfer->count = transfer->input.side.count * transfer->reduction.components;
    transfer->bytes = transfer->input.bytes;
    return transfer->bytes ? SERVE : PASS_EMPTY;
}

/* Whether the two buffers share memory in a way that the runtime does not take as in place. */
static bool regions_clash(const struct transfer *transfer)
{
    const struct region *input = &transfer->input, *output = &transfer->output;
    uintptr_t in = (uintptr_t)input->start, out = (uintptr_t)output->start;
    if (in >= out + output->span || out >= in + input->span)
        return false;
    switch (transfer->call->kind) {
    case MPI_CALL_ALLREDUCE:
    case MPI_CALL_REDUCE:
        return in != out;
    case MPI_CALL_ALLGATHER:
    case MPI_CALL_GATHER:
        return in != out + transfer->comm->rank * input->bytes;
    default:
        return true;
    }
}

static bool stage(struct region *region)
{
    region->copy = malloc(region->bytes);
    return region->copy != NULL;
}

bool transfer_stage(struct transfer *transfer)
{
    struct region *input = &transfer->input, *output = &transfer->output;
    bool pack = input->bytes && !input->layout.dense;
    bool unpack = output->bytes && !output->layout.dense;
    if (!pack && !unpack && regions_clash(transfer))
        return stage(output->bytes < input->bytes ? output : input);
    return (!pack || stage(input)) && (!unpack || stage(output));
}

static ct_status start_alltoallv(const struct transfer *transfer, const ct_options *options)
{
    struct team *team = transfer->comm->team;
    size_t size = transfer->comm->size;
    size_t *sent = team->numbers, *sent_at = sent + size;
    size_t *received = sent_at + size, *received_at = received + size;
    region_list_parts(&transfer->input, sent, sent_at);
    region_list_parts(&transfer->output, received, received_at);
    return ct.alltoallv(team->group, region_data(&transfer->input), sent, sent_at,
                        region_data(&transfer->output), received, received_at, CT_UINT8, options);
}

static ct_status start_reduce_scatterv(const struct transfer *transfer, const ct_options *options)
{
    const struct mpi_call *call = transfer->call;
    const struct reduction *reduction = &transfer->reduction;
    struct team *team = transfer->comm->team;
    for (int rank = 0; rank < transfer->comm->size; rank++)
        team->numbers[rank] =
            array_item(call->receive.counts, call->wide, rank) * reduction->components;
    return ct.reduce_scatterv(team->group, region_data(&transfer->input),
                              region_data(&transfer->output), team->numbers, reduction->type,
                              reduction->op, options);
}

ct_status transfer_start(const struct transfer *transfer, const ct_options *options)
{
    ct_group *group = transfer->comm->team->group;
    char *input = region_data(&transfer->input), *output = region_data(&transfer->output);
    size_t count = transfer->count;
    ct_type type = transfer->reduction.type;
    ct_op op = transfer->reduction.op;
    int root = transfer->call->root;
    switch (transfer->call->kind) {
    case MPI_CALL_ALLREDUCE:
        return ct.allreduce(group, input, output, count, type, op, options);
    case MPI_CALL_REDUCE:
        return ct.reduce(group, input, output, count, type, op, root, options);
    case MPI_CALL_BCAST:
        return ct.broadcast(group, input ? input : output, count, type, root, options);
    case MPI_CALL_ALLGATHER:
        return ct.allgather(group, input, output, count, type, options);
    case MPI_CALL_REDUCE_SCATTER:
        return start_reduce_scatterv(transfer, options);
    case MPI_CALL_REDUCE_SCATTER_BLOCK:
        return ct.reduce_scatter(group, input, output, count, type, op, options);
    case MPI_CALL_GATHER:
        return ct.gather(group, input, output, count, type, root, options);
    case MPI_CALL_SCATTER:
        return ct.scatter(group, input, output ? output : input + root * count, count, type, root,
                          options);
    case MPI_CALL_ALLTOALL:
        return ct.alltoall(group, input, output, count, type, options);
    case MPI_CALL_ALLTOALLV:
        return start_alltoallv(transfer, options);
    default:
        return ct.barrier(group, options);
    }
}
