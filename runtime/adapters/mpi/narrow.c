#include "runtime/adapters/mpi/narrow.h"

#include <limits.h>
#include <stdlib.h>

#include "runtime/adapters/mpi/entry.h"
#include "runtime/adapters/mpi/native/library.h"
#include "topo/base/error.h"

typedef int reduction_function(const void *, void *, int, mpi_handle, mpi_handle, mpi_handle);
typedef int exchange_function(const void *, int, mpi_handle, void *, int, mpi_handle, mpi_handle);
typedef int rooted_function(const void *, int, mpi_handle, void *, int, mpi_handle, int,
                            mpi_handle);
typedef int reduce_function(const void *, void *, int, mpi_handle, mpi_handle, int, mpi_handle);
typedef int bcast_function(void *, int, mpi_handle, int, mpi_handle);
typedef int uneven_function(const void *, void *, const int *, mpi_handle, mpi_handle, mpi_handle);
typedef int alltoallv_function(const void *, const int *, const int *, mpi_handle, void *,
                               const int *, const int *, mpi_handle, mpi_handle);

static int forward(void *function, const struct mpi_call *call)
{
    const struct mpi_side *in = &call->send, *out = &call->receive;
    void *result = (void *)out->buffer;
    int in_count = (int)in->count, out_count = (int)out->count;
    switch (call->kind) {
    case MPI_CALL_ALLREDUCE:
    case MPI_CALL_REDUCE_SCATTER_BLOCK:
        return ((reduction_function *)function)(in->buffer, result, in_count, in->type, call->op,
                                                call->comm);
    case MPI_CALL_ALLGATHER:
    case MPI_CALL_ALLTOALL:
        return ((exchange_function *)function)(in->buffer, in_count, in->type, result, out_count,
                                               out->type, call->comm);
    case MPI_CALL_GATHER:
    case MPI_CALL_SCATTER:
        return ((rooted_function *)function)(in->buffer, in_count, in->type, result, out_count,
                                             out->type, call->root, call->comm);
    case MPI_CALL_REDUCE:
        return ((reduce_function *)function)(in->buffer, result, in_count, in->type, call->op,
                                             call->root, call->comm);
    case MPI_CALL_BCAST:
        return ((bcast_function *)function)(result, in_count, in->type, call->root, call->comm);
    case MPI_CALL_REDUCE_SCATTER:
        return ((uneven_function *)function)(in->buffer, result, out->counts, in->type, call->op,
                                             call->comm);
    default:
        return ((alltoallv_function *)function)(in->buffer, in->counts, in->offsets, in->type,
                                                result, out->counts, out->offsets, out->type,
                                                call->comm);
    }
}

static void *find_function(struct symbol *symbol, uintptr_t caller)
{
    return route_find(symbol, caller)->function;
}

/* How many entries the call's arrays have. */
static int array_length(const struct mpi_call *call, uintptr_t caller)
{
    static struct symbol test_inter = {.name = "MPI_Comm_test_inter"};
    static struct symbol local_size = {.name = "MPI_Comm_size"};
    static struct symbol remote_size = {.name = "MPI_Comm_remote_size"};
    int inter = 0, length = 0;
    int (*ask)(mpi_handle, int *) = find_function(&test_inter, caller);
    if (ask && call->kind == MPI_CALL_ALLTOALLV)
        ask(call->comm, &inter);
    ask = find_function(inter ? &remote_size : &local_size, caller);
    if (ask)
        ask(call->comm, &length);
    return length;
}

/* Moves the call's arrays into `room`. False if a number does not fit. */
static bool narrow_arrays(struct mpi_call *call, int length, int *room)
{
    const void **arrays[] = {&call->send.counts, &call->send.offsets, &call->receive.counts,
                             &call->receive.offsets};
    for (int i = 0; i < 4; i++, room += length) {
        const int64_t *wide = *arrays[i];
        for (int entry = 0; wide && entry < length; entry++) {
            room[entry] = (int)wide[entry];
            if (room[entry] != wide[entry])
                return false;
        }
        *arrays[i] = wide ? room : NULL;
    }
    return true;
}

static int refuse_count(const struct mpi_call *call, const char *name, uintptr_t caller)
{
    static struct symbol call_errhandler = {.name = "MPI_Comm_call_errhandler"};
    say("%s_c: a count exceeds %d, and this MPI library has no large-count functions", name,
        INT_MAX);
    int (*raise_error)(mpi_handle, int) = find_function(&call_errhandler, caller);
    if (raise_error)
        raise_error(call->comm, MPI_ERR_COUNT);
    return MPI_ERR_COUNT;
}

int narrow_call(const struct mpi_call *call, uintptr_t caller)
{
    static struct symbol symbols[MPI_CALL_KINDS] = {
#define SYMBOL(kind, text) [kind] = {.name = text},
        MPI_COLLECTIVE_NAMES(SYMBOL)};
    struct symbol *symbol = &symbols[call->kind];
    const struct route *route = route_find(symbol, caller);
    if (!route->function) {
        say("%s was called, but no MPI library is loaded", symbol->name);
        abort();
    }
    int length = call->receive.counts ? array_length(call, caller) : 0;
    int *room = calloc(4 * (size_t)length + 1, sizeof *room);
    struct mpi_call narrow = *call;
    narrow.wide = false;
    int status;
    if (!room || call->send.count > INT_MAX || call->receive.count > INT_MAX ||
        (call->wide && !narrow_arrays(&narrow, length, room)))
        status = refuse_count(call, symbol->name, caller);
    else if (!entry_takes(route, &narrow, &status))
        status = forward(route->function, &narrow);
    free(room);
    return status;
}
