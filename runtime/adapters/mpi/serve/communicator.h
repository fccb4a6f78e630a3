/* What the adapter keeps with each communicator. It changes only through calls that all ranks make
 * with matching arguments, so all ranks always hold the same. */
#ifndef RUNTIME_ADAPTERS_MPI_SERVE_COMMUNICATOR_H
#define RUNTIME_ADAPTERS_MPI_SERVE_COMMUNICATOR_H

#include "runtime/adapters/mpi/serve/team.h"

struct communicator {
    mpi_handle handle;
    int rank, size;
    enum verdict verdict;
    struct team *team; /* made for the first call that can be served */
    bool borrows_team;
    int gpu_calls_left, gpu_pause; /* see poll_ranks() */
};

/* SERVE, with `found` set, if the communicator is of a kind that may be served. Without memory for
 * its state the answer is PASS_NO_MEMORY, on this rank alone. */
enum verdict communicator_find(mpi_handle handle, struct communicator **found);

enum verdict communicator_make_team(struct communicator *comm);

/* Collective. */
static inline enum verdict communicator_engage(struct communicator *comm)
{
    return comm->team ? SERVE : communicator_make_team(comm);
}

/* Runs MPI_Comm_free or the like. Attribute callbacks may make collective calls on the communicator
 * after its state is gone, and those must not make new state. */
int communicator_release(int (*release)(void *), void *pointer);

/* After MPI_Finalize. */
void communicators_close(void);

#endif
