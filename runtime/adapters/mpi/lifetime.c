/* The exported functions that make or end a communicator, or end the job. MPI_Init and
 * MPI_Initialized are left out on purpose: programs look for them to learn whether MPI is there. */
#include "runtime/adapters/mpi/entry.h"
#include "runtime/adapters/mpi/native/library.h"
#include "runtime/adapters/mpi/native/messaging.h"
#include "runtime/adapters/mpi/options.h"
#include "runtime/adapters/mpi/serve/communicator.h"

/* `made` is one of the arguments, and the first is the parent. */
static int create(const struct route *route, const void *made, uintptr_t a, uintptr_t b,
                  uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f)
{
    int (*next)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t) = route->function;
    int status = next ? next(a, b, c, d, e, f) : entry_is_missing("A constructor of communicators");
    if (status == MPI_SUCCESS && route->end == ROUTE_KNOWN_MPI && !mpi_options.off)
        communicator_note_child(handle_clean(a), handle_at(made, 0));
    return status;
}

/* clang-format off */
#define CONSTRUCTOR(name, parameters, ...)                                                         \
    EXPORT(name, create, (UNWRAP parameters, uintptr_t made), ((void *)made, __VA_ARGS__))

CONSTRUCTOR(Comm_dup, (uintptr_t a), a, made, 0, 0, 0, 0)
CONSTRUCTOR(Comm_dup_with_info, (uintptr_t a, uintptr_t b), a, b, made, 0, 0, 0)
CONSTRUCTOR(Comm_create, (uintptr_t a, uintptr_t b), a, b, made, 0, 0, 0)
CONSTRUCTOR(Cart_sub, (uintptr_t a, uintptr_t b), a, b, made, 0, 0, 0)
CONSTRUCTOR(Comm_split, (uintptr_t a, uintptr_t b, uintptr_t c), a, b, c, made, 0, 0)
CONSTRUCTOR(Comm_split_type, (uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d),
            a, b, c, d, made, 0)
CONSTRUCTOR(Cart_create, (uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e),
            a, b, c, d, e, made)
/* clang-format on */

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
    /* Attribute callbacks may still make collective calls, so the groups outlast it if they can. */
    if (known && messaging_is_in_use()) {
        communicators_close();
        messaging_finish();
    }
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
