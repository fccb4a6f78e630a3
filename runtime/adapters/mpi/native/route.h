/* Finds the definition of an MPI function that its caller would have reached without the adapter.
 *
 * The adapter defines both MPI_X and PMPI_X, and serves a call only when the next definition is the
 * MPI library's own. So it sits beneath any profiler, and it sees the Fortran bindings' calls. */
#ifndef RUNTIME_ADAPTERS_MPI_NATIVE_ROUTE_H
#define RUNTIME_ADAPTERS_MPI_NATIVE_ROUTE_H

#include <stdatomic.h>

#include "runtime/adapters/mpi/call.h"

enum route_end {
    ROUTE_NOWHERE,
    ROUTE_PROFILER, /* or a serial stub: anything that is no MPI library */
    ROUTE_UNKNOWN_MPI,
    ROUTE_KNOWN_MPI
};

struct route {
    uintptr_t start, length; /* the callers that it holds for */
    void *function;
    enum route_end end;
    const struct route *_Atomic next;
};

/* Libraries loaded with RTLD_LOCAL may each see another definition, hence a list. */
struct symbol {
    const char *name;
    const struct route *_Atomic routes;
};

const struct route *route_discover(struct symbol *symbol, uintptr_t caller);

/* Never NULL. */
static inline const struct route *route_find(struct symbol *symbol, uintptr_t caller)
{
    for (const struct route *route = symbol->routes; route; route = route->next) {
        if (caller - route->start < route->length)
            return route;
    }
    return route_discover(symbol, caller);
}

#endif
