/* Work that the MPI library does for the adapter without other ranks. */
#ifndef RUNTIME_ADAPTERS_MPI_NATIVE_LOCAL_H
#define RUNTIME_ADAPTERS_MPI_NATIVE_LOCAL_H

#include "runtime/adapters/mpi/call.h"

/* Read on every call, so without the function call that the default model takes. */
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

/* This thread is within a call that the adapter serves. So it may call the library, and what the
 * library calls in turn is not the program's. */
extern PER_THREAD bool local_is_serving;

/* Lets the library advance the program's pending messages, once or for this long. */
void local_progress(int64_t nanoseconds);

enum direction {
    PACK,
    UNPACK
};

/* Copies between the elements of `typed`, which may be in GPU memory, and their `bytes` at
 * `packed`. Returns an MPI error code, which has then been raised on `comm`. */
int local_convert(enum direction direction, const struct mpi_side *typed, bool on_gpu, void *packed,
                  size_t bytes, mpi_handle comm);

/* Stores a request that is never started. The library takes it for complete. */
int local_make_idle_request(void *request);

/* Prints the text, and raises an error that carries it on `comm`. Returns the error's code. */
int local_raise(mpi_handle comm, const char *text);

#endif
