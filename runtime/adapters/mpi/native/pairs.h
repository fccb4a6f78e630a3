/* MPI_MINLOC and MPI_MAXLOC, on pairs that are packed without their padding. */
#ifndef RUNTIME_ADAPTERS_MPI_NATIVE_PAIRS_H
#define RUNTIME_ADAPTERS_MPI_NATIVE_PAIRS_H

#include "runtime/adapters/mpi/native/datatype.h"

/* Once, before the others. */
void pairs_init(void);

bool pairs_have_op(mpi_handle op);

/* False unless `type` is such a pair. */
bool pairs_find(mpi_handle type, mpi_handle op, struct reduction *reduction);

#endif
