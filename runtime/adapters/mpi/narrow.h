#ifndef RUNTIME_ADAPTERS_MPI_NARROW_H
#define RUNTIME_ADAPTERS_MPI_NARROW_H

#include "runtime/adapters/mpi/call.h"

/* Runs a call to a function that only the adapter defines. A program that looks for MPI_X_c at run
 * time finds ours even under a library without it, and is then given MPI_X. Likewise, it gets
 * MPIX_X_init for MPI_X_init. Returns the status. */
int narrow_call(const struct mpi_call *call, uintptr_t caller);

#endif
