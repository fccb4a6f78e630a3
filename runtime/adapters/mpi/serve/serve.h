#ifndef RUNTIME_ADAPTERS_MPI_SERVE_SERVE_H
#define RUNTIME_ADAPTERS_MPI_SERVE_SERVE_H

#include "runtime/adapters/mpi/stats.h"

/* Runs the call, on the runtime or the MPI library, and returns its status. All ranks decide alike.
 */
int serve_call(const struct mpi_call *call);

#endif
