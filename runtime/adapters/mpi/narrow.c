#include "runtime/adapters/mpi/narrow.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/adapters/mpi/entry.h"
#include "runtime/adapters/mpi/native/library.h"
#include "topo/base/error.h"
#include "topo/base/id_table.h"

#define ARRAYS 4

/* A call's arrays as ints. */
struct arrays {
    struct id_entry entry;
    int numbers[];
};

static int ask(struct symbol *symbol, uintptr_t caller, mpi_handle comm)
{
    int (*function)(mpi_handle, int *) = route_find(symbol, caller)->function, answer = 0;
    if (function)
        function(comm, &answer);
    return answer;
}

/* How many entries the call's arrays have on this rank. */
static int array_length(const struct mpi_call *call, uintptr_t caller)
{
    static struct symbol test_inter = {.name = "MPI_Comm_test_inter"};
    static struct symbol rank = {.name = "MPI_Comm_rank"}, size = {.name = "MPI_Comm_size"};
    static struct symbol remote_size = {.name = "MPI_Comm_remote_size"};
    if (!call->send.counts && !call->receive.counts)
        return 0;
    bool inter = call->kind != MPI_CALL_REDUCE_SCATTER && ask(&test_inter, caller, call->comm);
    if (prototypes[call->kind].root &&
        (inter ? call->root >= 0 : call->root != ask(&rank, caller, call->comm)))
        return 0;
    return ask(inter ? &remote_size : &size, caller, call->comm);
}

/* Moves the call's arrays into `room`. False if a number does not fit. */
static bool narrow_arrays(const struct mpi_call *call, uintptr_t *arguments, int length, int *room)
{
    const struct prototype *at = &prototypes[call->kind];
    const int places[ARRAYS] = {at->receive.counts, at->receive.offsets, at->send.counts,
                                at->send.offsets};
    bool in_place = mpi.object && call->send.buffer == mpi.is.in_place;
    for (int i = 0; i < (in_place ? 2 : ARRAYS); i++, room += length) {
        const int64_t *wide = (const int64_t *)arguments[places[i]];
        for (int entry = 0; wide && entry < length; entry++) {
            room[entry] = (int)wide[entry];
            if (room[entry] != wide[entry])
                return false;
        }
        arguments[places[i]] = wide ? (uintptr_t)room : 0;
    }
    return true;
}

/* A request may use its arrays for as long as it lives. That has ended when its handle comes back
 * for another. */
static void keep_for_request(struct arrays *arrays, const void *request)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct id_table kept;
    uint32_t handle; /* all ABIs have this much of one */
    memcpy(&handle, request, sizeof handle);
    arrays->entry.id = handle_digest(handle);
    pthread_mutex_lock(&lock);
    struct arrays *former = id_table_find(&kept, arrays->entry.id, 0);
    if (former)
        id_table_remove(&kept, &former->entry);
    id_table_add(&kept, &arrays->entry);
    pthread_mutex_unlock(&lock);
    free(former);
}

static int refuse_count(const struct mpi_call *call, const char *name, uintptr_t caller)
{
    static struct symbol call_errhandler = {.name = "MPI_Comm_call_errhandler"};
    say("%s_c: a count exceeds %d, and this MPI library has no large-count functions", name,
        INT_MAX);
    int (*raise_error)(mpi_handle, int) = route_find(&call_errhandler, caller)->function;
    if (raise_error)
        raise_error(call->comm, MPI_ERR_COUNT);
    return MPI_ERR_COUNT;
}

static const struct route *find_older(const struct mpi_call *call, uintptr_t caller)
{
#define SYMBOLS(kind, blocking, other, ...)                                                        \
    [MPI_CALL_##kind] = {{.name = "MPI_" #blocking},                                               \
                         {.name = "MPI_" #other},                                                  \
                         {.name = "MPI_" #blocking "_init"},                                       \
                         {.name = "MPIX_" #blocking "_init"}},
    static struct symbol symbols[MPI_CALL_KINDS][MPI_FORMS + 1] = {MPI_COLLECTIVES(SYMBOLS)};
    const struct route *route = route_find(&symbols[call->kind][call->form], caller);
    return route->function || call->form != PERSISTENT
               ? route
               : route_find(&symbols[call->kind][MPI_FORMS], caller);
}

int narrow_call(const struct mpi_call *call, uintptr_t caller)
{
    const char *name = prototypes[call->kind].names[call->form];
    const struct route *route = find_older(call, caller);
    if (!route->function)
        return entry_is_missing(name);
    uintptr_t arguments[MOST_ARGUMENTS + 1];
    memcpy(arguments, call->arguments, sizeof arguments);
    int length = call->wide ? array_length(call, caller) : 0;
    struct arrays *arrays =
        length ? calloc(1, sizeof *arrays + ARRAYS * sizeof(int) * length) : NULL;
    bool fits = call->send.count <= INT_MAX && call->receive.count <= INT_MAX &&
                (!length || (arrays && narrow_arrays(call, arguments, length, arrays->numbers)));
    /* The entry saw a route to nowhere, and so began no wait. */
    bool records = recording_may_be_on() && recording_begin(route);
    int status = fits ? entry_collective(route, call->kind, call->form, false, arguments)
                      : refuse_count(call, name, caller);
    if (arrays && call->form != BLOCKING && status == MPI_SUCCESS)
        keep_for_request(arrays, call_request(call));
    else
        free(arrays);
    return records ? recording_end(false, status) : status;
}
