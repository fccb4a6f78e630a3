/* The calls that programs make most often, when their buffers need no description. */
#ifndef RUNTIME_ADAPTERS_MPI_SERVE_SHORTCUT_H
#define RUNTIME_ADAPTERS_MPI_SERVE_SHORTCUT_H

#include "runtime/adapters/mpi/serve/communicator.h"

/* Makes the very call of the runtime that a transfer would, so ranks need not agree on taking it.
 * Returns false, having done nothing, for anything unusual. The communicator has a team. */
bool shortcut_run(const struct mpi_call *call, const struct communicator *comm, ct_status *status);

#endif
