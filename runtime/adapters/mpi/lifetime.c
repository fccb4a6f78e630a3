/* The exported functions that end a communicator or the job. MPI_Init and MPI_Initialized are left
 * out on purpose: programs look for them to learn whether MPI is there. */
#include "runtime/adapters/mpi/entry.h"
#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/options.h"
#include "runtime/adapters/mpi/serve/communicator.h"

static int release(const struct route *route, void *comm)
{
    int (*next)(void *) = route->function;
    if (route->end == ROUTE_KNOWN_MPI)
        return communicator_release(next, comm);
    return next ? next(comm) : MPI_SUCCESS;
}

EXPORT(Comm_free, release, (void *comm), (comm))
EXPORT(Comm_disconnect, release, (void *comm), (comm))

static bool is_first_rank(void)
{
    int initialized = 0, finalized = 0, rank = -1;
    mpi.Initialized(&initialized);
    mpi.Finalized(&finalized);
    if (initialized && !finalized)
        mpi.Comm_rank(mpi.comm_world, &rank);
    return rank == 0;
}

static int finalize(const struct route *route, int unused)
{
    (void)unused;
    int (*next)(void) = route->function;
    bool known = route->end == ROUTE_KNOWN_MPI;
    bool prints = mpi_options.stats && (known ? is_first_rank() : route->end == ROUTE_UNKNOWN_MPI);
    /* The groups outlast it, since attribute callbacks may still make collective calls. */
    int status = next ? next() : MPI_SUCCESS;
    if (known)
        communicators_close();
    if (prints)
        stats_print();
    return status;
}

EXPORT(Finalize, finalize, (void), (0))

/* Without this, a program built with AddressSanitizer refuses to start behind a preloaded library.
 * The plugin's variable does not do where a task's script sets its own. */
EXPORTED const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
