/* Steering goes by a call's size, so ranks that disagree on it could take different sides and wait
 * for ever. MPI forbids that, but libraries let a broadcast, gather or scatter have room to spare.
 * So the ranks compare the sizes of their first calls of each kind, which show a program's habit.
 */
#ifndef RUNTIME_ADAPTERS_MPI_SERVE_SIZES_H
#define RUNTIME_ADAPTERS_MPI_SERVE_SIZES_H

#include "runtime/adapters/mpi/serve/model.h"

#define COMPARED_CALLS 4

static inline bool sizes_are_trusted(const struct team *team, enum mpi_collective kind)
{
    return team->sizes[kind].agreed == COMPARED_CALLS;
}

/* Collective until they are trusted. Sets team->sizes[].differ, and returns an MPI error code. */
int sizes_compare(struct team *team, const struct outline *call);

#endif
