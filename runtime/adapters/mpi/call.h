/* An MPI collective call, in terms that no MPI header is needed for. */
#ifndef RUNTIME_ADAPTERS_MPI_CALL_H
#define RUNTIME_ADAPTERS_MPI_CALL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A pointer or an int, depending on the library. On 64-bit little-endian machines both travel in
 * one argument slot, with an int in its lower half: see handle_clean(). */
typedef uintptr_t mpi_handle;

/* Kind, names, the number of arguments, and the arguments' places: see struct prototype. */
#define MPI_SERVED_COLLECTIVES(X)                                                                  \
    X(ALLREDUCE, Allreduce, Iallreduce, 6, {1, 3, 4}, {2, 3, 4}, .op = 5)                          \
    X(REDUCE, Reduce, Ireduce, 7, {1, 3, 4}, {2, 3, 4}, .op = 5, .root = 6)                        \
    X(BCAST, Bcast, Ibcast, 5, {1, 2, 3}, {1, 2, 3}, .root = 4)                                    \
    X(ALLGATHER, Allgather, Iallgather, 7, {1, 2, 3}, {4, 5, 6})                                   \
    X(ALLGATHERV, Allgatherv, Iallgatherv, 8, {1, 2, 3}, {4, 0, 7, 5, 6})                          \
    X(REDUCE_SCATTER, Reduce_scatter, Ireduce_scatter, 6, {1, 0, 4}, {2, 0, 4, 3}, .op = 5)        \
    X(REDUCE_SCATTER_BLOCK, Reduce_scatter_block, Ireduce_scatter_block, 6, {1, 3, 4}, {2, 3, 4},  \
      .op = 5)                                                                                     \
    X(GATHER, Gather, Igather, 8, {1, 2, 3}, {4, 5, 6}, .root = 7)                                 \
    X(GATHERV, Gatherv, Igatherv, 9, {1, 2, 3}, {4, 0, 7, 5, 6}, .root = 8)                        \
    X(SCATTER, Scatter, Iscatter, 8, {1, 2, 3}, {4, 5, 6}, .root = 7)                              \
    X(SCATTERV, Scatterv, Iscatterv, 9, {1, 0, 4, 2, 3}, {5, 6, 7}, .root = 8)                     \
    X(ALLTOALL, Alltoall, Ialltoall, 7, {1, 2, 3}, {4, 5, 6})                                      \
    X(ALLTOALLV, Alltoallv, Ialltoallv, 9, {1, 0, 4, 2, 3}, {5, 0, 8, 6, 7})

/* Those that are only counted. */
#define MPI_COUNTED_COLLECTIVES(X)                                                                 \
    X(SCAN, Scan, Iscan, 6, {1, 3}, {2, 3})                                                        \
    X(EXSCAN, Exscan, Iexscan, 6, {1, 3}, {2, 3})                                                  \
    X(ALLTOALLW, Alltoallw, Ialltoallw, 9, {1, 0, 0, 2, 3}, {5, 0, 0, 6, 7})                       \
    X(NEIGHBOR_ALLGATHER, Neighbor_allgather, Ineighbor_allgather, 7, {1, 2}, {4, 5})              \
    X(NEIGHBOR_ALLTOALL, Neighbor_alltoall, Ineighbor_alltoall, 7, {1, 2}, {4, 5})

/* Those for which the adapter defines no large-count form. The barrier has none, and the others'
 * arrays are of lengths that only their topology tells. */
#define MPI_NARROW_COLLECTIVES(X)                                                                  \
    X(BARRIER, Barrier, Ibarrier, 1, {0}, {0})                                                     \
    X(NEIGHBOR_ALLGATHERV, Neighbor_allgatherv, Ineighbor_allgatherv, 8, {0}, {0})                 \
    X(NEIGHBOR_ALLTOALLV, Neighbor_alltoallv, Ineighbor_alltoallv, 9, {0}, {0})                    \
    X(NEIGHBOR_ALLTOALLW, Neighbor_alltoallw, Ineighbor_alltoallw, 9, {0}, {0})

#define MPI_COLLECTIVES(X)                                                                         \
    MPI_SERVED_COLLECTIVES(X) MPI_NARROW_COLLECTIVES(X) MPI_COUNTED_COLLECTIVES(X)

#define ENUMERATE(kind, ...) MPI_CALL_##kind,
enum mpi_collective {
    MPI_COLLECTIVES(ENUMERATE) MPI_CALL_KINDS,
    MPI_SERVED_KINDS = MPI_CALL_BARRIER + 1
};
#undef ENUMERATE

enum mpi_form {
    BLOCKING,
    NON_BLOCKING, /* its last argument is a request */
    PERSISTENT,   /* its last ones are hints and a request */
    MPI_FORMS
};

#define MOST_ARGUMENTS 11

/* Where a function has each of the fields below. Places count from 1, and 0 is for none. */
struct prototype {
    const char *names[MPI_FORMS];
    uint8_t comm;
    struct side_places {
        uint8_t buffer, count, type, counts, offsets;
    } send, receive;
    uint8_t op, root;
};

extern const struct prototype prototypes[MPI_CALL_KINDS];

/* The arguments that describe one buffer. */
struct mpi_side {
    const void *buffer;
    int64_t count;
    mpi_handle type;
    const void *counts, *offsets; /* one per rank, in the calls that take them */
};

struct mpi_call {
    enum mpi_collective kind;
    enum mpi_form form;
    bool wide; /* counts and arrays are of 64 bits, not ints */
    int root;
    mpi_handle comm;
    mpi_handle op;
    struct mpi_side send, receive;

    /* Until the call returns. */
    void *function;             /* the next definition */
    const uintptr_t *arguments; /* by place */
};

/* All of them are integers or pointers, and a function ignores any beyond its own. */
static inline int call_forward(const struct mpi_call *call)
{
    typedef int function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                         uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);
    const uintptr_t *a = call->arguments;
    return ((function *)call->function)(a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10],
                                        a[11]);
}

/* Where a call that is not blocking stores its request. */
static inline void *call_request(const struct mpi_call *call)
{
    return (void *)call->arguments[prototypes[call->kind].comm + call->form];
}

static inline int64_t array_item(const void *array, bool wide, int index)
{
    return wide ? ((const int64_t *)array)[index] : ((const int *)array)[index];
}

#endif
