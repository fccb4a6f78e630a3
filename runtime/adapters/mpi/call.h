/* An MPI collective call, in terms that no MPI header is needed for. */
#ifndef RUNTIME_ADAPTERS_MPI_CALL_H
#define RUNTIME_ADAPTERS_MPI_CALL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A pointer or an int, depending on the library. On 64-bit little-endian machines both travel in
 * one argument slot, with an int in its lower half: see handle_clean(). */
typedef uintptr_t mpi_handle;

#define MPI_COLLECTIVE_NAMES(X)                                                                    \
    X(MPI_CALL_ALLREDUCE, "MPI_Allreduce")                                                         \
    X(MPI_CALL_REDUCE, "MPI_Reduce")                                                               \
    X(MPI_CALL_BCAST, "MPI_Bcast")                                                                 \
    X(MPI_CALL_ALLGATHER, "MPI_Allgather")                                                         \
    X(MPI_CALL_REDUCE_SCATTER, "MPI_Reduce_scatter")                                               \
    X(MPI_CALL_REDUCE_SCATTER_BLOCK, "MPI_Reduce_scatter_block")                                   \
    X(MPI_CALL_GATHER, "MPI_Gather")                                                               \
    X(MPI_CALL_SCATTER, "MPI_Scatter")                                                             \
    X(MPI_CALL_ALLTOALL, "MPI_Alltoall")                                                           \
    X(MPI_CALL_ALLTOALLV, "MPI_Alltoallv")                                                         \
    X(MPI_CALL_BARRIER, "MPI_Barrier")

#define ENUMERATE(kind, text) kind,
enum mpi_collective {
    MPI_COLLECTIVE_NAMES(ENUMERATE) MPI_CALL_KINDS
};
#undef ENUMERATE

/* The arguments that describe one buffer. */
struct mpi_side {
    const void *buffer;
    int64_t count;
    mpi_handle type;
    const void *counts, *offsets; /* one per rank, in the calls that take them */
};

struct mpi_call {
    enum mpi_collective kind;
    int root;
    mpi_handle comm;
    mpi_handle op;
    bool wide; /* the arrays hold 64-bit numbers, not ints */
    struct mpi_side send, receive;
};

static inline int64_t array_item(const void *array, bool wide, int index)
{
    return wide ? ((const int64_t *)array)[index] : ((const int *)array)[index];
}

#endif
