/* Work that the MPI library does for the adapter without other ranks. */
#ifndef RUNTIME_ADAPTERS_MPI_NATIVE_LOCAL_H
#define RUNTIME_ADAPTERS_MPI_NATIVE_LOCAL_H

#include "runtime/adapters/mpi/call.h"

/* Lets the library advance the program's pending messages, once or for this long. */
void local_progress(int64_t nanoseconds);

enum direction {
    PACK,
    UNPACK
};

/* Copies between `count` elements at `typed` and their `bytes` at `packed`. Returns an MPI error
 * code, which has then been raised on `comm`. */
int local_convert(enum direction direction, void *typed, int64_t count, mpi_handle type,
                  void *packed, size_t bytes, mpi_handle comm);

/* Prints the text, and raises an error that carries it on `comm`. Returns the error's code. */
int local_raise(mpi_handle comm, const char *text);

#endif
