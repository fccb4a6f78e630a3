/* Defines the functions that the adapter exports. */
#ifndef RUNTIME_ADAPTERS_MPI_ENTRY_H
#define RUNTIME_ADAPTERS_MPI_ENTRY_H

#include "runtime/adapters/mpi/recording.h"

#define EXPORTED __attribute__((visibility("default")))
#define UNWRAP(...) __VA_ARGS__

#define EXPORT_ONE(function, handler, parameters, arguments)                                       \
    EXPORTED int function parameters;                                                              \
    int function parameters                                                                        \
    {                                                                                              \
        static struct symbol symbol = {.name = #function};                                         \
        uintptr_t caller = (uintptr_t)__builtin_return_address(0);                                 \
        const struct route *route = route_find(&symbol, caller);                                   \
        if (recording_may_be_on() && recording_begin(route))                                       \
            return recording_end(RECORDING_POLLS(#function), handler(route, UNWRAP arguments));    \
        return handler(route, UNWRAP arguments);                                                   \
    }

/* MPI_NAME and PMPI_NAME, which both return handler(route, ARGUMENTS). */
#define EXPORT(name, handler, parameters, arguments)                                               \
    EXPORT_ONE(MPI_##name, handler, parameters, arguments)                                         \
    EXPORT_ONE(PMPI_##name, handler, parameters, arguments)

/* Serves a collective call or passes it on, and returns its status. `arguments` is as in struct
 * mpi_call. */
int entry_collective(const struct route *route, enum mpi_collective kind, enum mpi_form form,
                     bool wide, const uintptr_t *arguments);

/* For a function that only the adapter defines. Returns an error code. */
int entry_is_missing(const char *name);

#endif
