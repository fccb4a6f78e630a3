#ifndef RUNTIME_ADAPTERS_MPI_SERVE_SERVE_H
#define RUNTIME_ADAPTERS_MPI_SERVE_SERVE_H

#include "runtime/adapters/mpi/stats.h"

/* Runs the call and stores its MPI status, or says why the MPI library must run it. All ranks
 * decide alike. */
enum verdict serve_call(const struct mpi_call *call, int *status);

#endif
