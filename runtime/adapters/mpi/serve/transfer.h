/* Translates an MPI call into one of the runtime's. */
#ifndef RUNTIME_ADAPTERS_MPI_SERVE_TRANSFER_H
#define RUNTIME_ADAPTERS_MPI_SERVE_TRANSFER_H

#include "runtime/adapters/mpi/serve/communicator.h"
#include "runtime/adapters/mpi/serve/region.h"

/* From here on, a packed copy might not fit in memory, and asking about that costs nothing. */
#define HUGE_BYTES ((size_t)64 << 20)

struct transfer {
    const struct mpi_call *call;
    const struct communicator *comm;
    struct region input, output;
    struct reduction reduction; /* data that is only moved goes as bytes */
    size_t count;               /* as the runtime takes it */
    size_t bytes;               /* the larger buffer's, alike on all ranks; 0 where they differ */
};

/* In a correct program the verdict depends only on arguments that must match on all ranks. */
enum verdict transfer_describe(struct transfer *transfer, const struct mpi_call *call,
                               const struct communicator *comm);

/* Allocates the copy of each region that the runtime cannot use as it is. False without memory. */
bool transfer_stage(struct transfer *transfer);

ct_status transfer_start(const struct transfer *transfer, const ct_options *options);

#endif
