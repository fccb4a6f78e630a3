#include "runtime/adapters/mpi/serve/shortcut.h"

#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/serve/transfer.h"

static bool is_buffer(const void *pointer)
{
    return pointer && pointer != mpi.is.in_place;
}

/* 0 unless the side is a plain array, and `parts` of it are not huge. */
static size_t plain_bytes(const struct mpi_side *side, int64_t size, int parts)
{
    if (side->count <= 0 || side->count >= (int64_t)HUGE_BYTES)
        return 0;
    size_t bytes = side->count * size;
    return bytes * parts < HUGE_BYTES ? bytes : 0;
}

static bool overlap(const void *one, size_t one_bytes, const void *other, size_t other_bytes)
{
    uintptr_t a = (uintptr_t)one, b = (uintptr_t)other;
    return a < b + other_bytes && b < a + one_bytes;
}

static const struct reduction *find_reduction(struct team *team, mpi_handle type, mpi_handle op)
{
    if (!op || op != team->last_reduction.op || type != team->last_reduction.type) {
        bool known = datatype_reduction(type, op, &team->last_reduction.how) &&
                     !team->last_reduction.how.own.combine;
        team->last_reduction.type = type;
        team->last_reduction.op = known ? op : 0;
    }
    return team->last_reduction.op ? &team->last_reduction.how : NULL;
}

static bool describe_reduction(const struct mpi_call *call, struct team *team, struct call *made,
                               struct outline *outline)
{
    const struct reduction *how =
        find_reduction(team, handle_clean(call->send.type), handle_clean(call->op));
    if (!how)
        return false;
    bool everywhere = call->kind == MPI_CALL_ALLREDUCE;
    bool receives = everywhere || call->root == team->rank;
    void *output = receives ? (void *)call->receive.buffer : NULL;
    const void *input = call->send.buffer == mpi.is.in_place ? output : call->send.buffer;
    size_t bytes = outline->bytes = plain_bytes(&call->send, how->size, 1);
    outline->variant = how->rounds ? ROUNDED : EXACT;
    *made = (struct call){everywhere ? ALLREDUCE : REDUCE,
                          how->type,
                          how->op,
                          call->root,
                          .count = call->send.count * how->components,
                          .input = input,
                          .output = output};
    return bytes && is_buffer(input) && (!receives || is_buffer(output)) &&
           (input == output || !overlap(input, bytes, output, bytes));
}

static bool describe_broadcast(const struct mpi_call *call, struct call *made,
                               struct outline *outline)
{
    const struct mpi_side *side = &call->receive;
    outline->bytes = plain_bytes(side, datatype_plain_size(handle_clean(side->type)), 1);
    *made = (struct call){BROADCAST,
                          CT_UINT8,
                          .root = call->root,
                          .count = outline->bytes,
                          .input = side->buffer,
                          .output = (void *)side->buffer};
    return outline->bytes && is_buffer(side->buffer);
}

static bool describe_exchange(const struct mpi_call *call, const struct team *team,
                              struct call *made, struct outline *outline)
{
    const struct mpi_side *in = &call->send, *out = &call->receive;
    mpi_handle type = handle_clean(out->type);
    if (!is_buffer(in->buffer) || !is_buffer(out->buffer) || in->count != out->count ||
        handle_clean(in->type) != type)
        return false;
    bool gathers = call->kind == MPI_CALL_ALLGATHER;
    size_t part = plain_bytes(out, datatype_plain_size(type), team->size), all = part * team->size;
    outline->bytes = all;
    *made = (struct call){gathers ? ALLGATHER : ALLTOALL, CT_UINT8, .count = part,
                          .input = in->buffer, .output = (void *)out->buffer};
    return part && !overlap(in->buffer, gathers ? part : all, out->buffer, all);
}

bool shortcut_describe(const struct mpi_call *call, struct team *team, struct call *made,
                       struct outline *outline)
{
    *outline = (struct outline){call->kind, EXACT, 0};
    if (call->root < 0 || call->root >= team->size)
        return false;
    switch (call->kind) {
    case MPI_CALL_ALLREDUCE:
    case MPI_CALL_REDUCE:
        return describe_reduction(call, team, made, outline);
    case MPI_CALL_BCAST:
        return describe_broadcast(call, made, outline);
    case MPI_CALL_ALLGATHER:
    case MPI_CALL_ALLTOALL:
        return describe_exchange(call, team, made, outline);
    case MPI_CALL_BARRIER:
        *made = (struct call){.collective = BARRIER, .type = CT_UINT8};
        return true;
    default:
        return false;
    }
}
