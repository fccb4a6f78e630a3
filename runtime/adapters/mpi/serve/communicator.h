/* What the adapter keeps with each communicator. It changes only through calls that all ranks make
 * with matching arguments, so all ranks always hold the same. */
#ifndef RUNTIME_ADAPTERS_MPI_SERVE_COMMUNICATOR_H
#define RUNTIME_ADAPTERS_MPI_SERVE_COMMUNICATOR_H

#include "runtime/adapters/mpi/serve/team.h"

struct communicator {
    mpi_handle handle;
    int rank, size;
    enum verdict verdict;
    struct team *team;
    int offspring;     /* about how many communicators have been made of it and its ancestors */
    int calls_to_skip; /* small ones, before it gets a team */
};

/* SERVE, with `found` set, if the communicator is of a kind that may be served. Without memory for
 * its state the answer is PASS_NO_MEMORY, on this rank alone. */
enum verdict communicator_find(mpi_handle handle, struct communicator **found);

/* Collective. Gives it a team if it has none, unless that may not pay for a call of `bytes`. */
enum verdict communicator_engage(struct communicator *comm, size_t bytes);

/* Collective over `parent`, which has just made `child`. That may be MPI_COMM_NULL. */
void communicator_note_child(mpi_handle parent, mpi_handle child);

/* Runs MPI_Comm_free or the like. Attribute callbacks may make collective calls on the communicator
 * after its state is gone, and those must not make new state. */
int communicator_release(int (*release)(void *), void *pointer);

/* All later calls pass. */
void communicators_close(void);

#endif
