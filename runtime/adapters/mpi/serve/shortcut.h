/* The calls that programs make most often, when their buffers need no description. */
#ifndef RUNTIME_ADAPTERS_MPI_SERVE_SHORTCUT_H
#define RUNTIME_ADAPTERS_MPI_SERVE_SHORTCUT_H

#include "runtime/adapters/mpi/serve/model.h"

/* Gives the very call and outline that a transfer would, so ranks need not agree on taking it.
 * Returns false for anything unusual. */
bool shortcut_describe(const struct mpi_call *call, struct team *team, struct call *made,
                       struct outline *outline);

#endif
