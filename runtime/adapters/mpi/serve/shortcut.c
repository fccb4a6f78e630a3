#include "runtime/adapters/mpi/serve/shortcut.h"

#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/serve/loader.h"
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
        bool known = datatype_reduction(type, op, &team->last_reduction.how);
        team->last_reduction.type = type;
        team->last_reduction.op = known ? op : 0;
    }
    return team->last_reduction.op ? &team->last_reduction.how : NULL;
}

static bool run_reduction(const struct mpi_call *call, const struct communicator *comm,
                          ct_status *status)
{
    const struct reduction *how =
        find_reduction(comm->team, handle_clean(call->send.type), handle_clean(call->op));
    if (!how)
        return false;
    bool everywhere = call->kind == MPI_CALL_ALLREDUCE;
    bool receives = everywhere || call->root == comm->rank;
    void *output = receives ? (void *)call->receive.buffer : NULL;
    const void *input = call->send.buffer == mpi.is.in_place ? output : call->send.buffer;
    size_t bytes = plain_bytes(&call->send, how->size, 1),
           count = call->send.count * how->components;
    if (!bytes || !is_buffer(input) || (receives && !is_buffer(output)) ||
        (input != output && overlap(input, bytes, output, bytes)))
        return false;
    ct_group *group = comm->team->group;
    *status = everywhere
                  ? ct.allreduce(group, input, output, count, how->type, how->op, NULL)
                  : ct.reduce(group, input, output, count, how->type, how->op, call->root, NULL);
    return true;
}

static bool run_broadcast(const struct mpi_call *call, ct_group *group, ct_status *status)
{
    const struct mpi_side *side = &call->receive;
    size_t bytes = plain_bytes(side, datatype_plain_size(handle_clean(side->type)), 1);
    if (!bytes || !is_buffer(side->buffer))
        return false;
    *status = ct.broadcast(group, (void *)side->buffer, bytes, CT_UINT8, call->root, NULL);
    return true;
}

static bool run_exchange(const struct mpi_call *call, const struct communicator *comm,
                         ct_status *status)
{
    const struct mpi_side *in = &call->send, *out = &call->receive;
    mpi_handle type = handle_clean(out->type);
    if (!is_buffer(in->buffer) || !is_buffer(out->buffer) || in->count != out->count ||
        handle_clean(in->type) != type)
        return false;
    bool gathers = call->kind == MPI_CALL_ALLGATHER;
    size_t part = plain_bytes(out, datatype_plain_size(type), comm->size), all = part * comm->size;
    if (!part || overlap(in->buffer, gathers ? part : all, out->buffer, all))
        return false;
    *status = (gathers ? ct.allgather : ct.alltoall)(comm->team->group, in->buffer,
                                                     (void *)out->buffer, part, CT_UINT8, NULL);
    return true;
}

bool shortcut_run(const struct mpi_call *call, const struct communicator *comm, ct_status *status)
{
    if (call->root < 0 || call->root >= comm->size)
        return false;
    comm->team->waiting_since = 0;
    switch (call->kind) {
    case MPI_CALL_ALLREDUCE:
    case MPI_CALL_REDUCE:
        return run_reduction(call, comm, status);
    case MPI_CALL_BCAST:
        return run_broadcast(call, comm->team->group, status);
    case MPI_CALL_ALLGATHER:
    case MPI_CALL_ALLTOALL:
        return run_exchange(call, comm, status);
    case MPI_CALL_BARRIER:
        *status = ct.barrier(comm->team->group, NULL);
        return true;
    default:
        return false;
    }
}
