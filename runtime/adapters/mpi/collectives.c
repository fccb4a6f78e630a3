/* The collectives that the adapter exports, each with int counts and with large ones. */
#include "runtime/adapters/mpi/entry.h"
#include "runtime/adapters/mpi/narrow.h"
#include "runtime/adapters/mpi/options.h"
#include "runtime/adapters/mpi/serve/serve.h"

bool entry_takes(const struct route *route, const struct mpi_call *call, int *status)
{
    if (route->end == ROUTE_PROFILER)
        return false;
    if (route->end == ROUTE_NOWHERE) {
        *status = narrow_call(call, route->start);
        return true;
    }
    enum verdict verdict = mpi_options.off ? PASS_OFF : PASS_UNKNOWN_MPI;
    if (route->end == ROUTE_KNOWN_MPI && !mpi_options.off)
        verdict = serve_call(call, status);
    if (mpi_options.stats)
        stats_count(call->kind, verdict);
    return verdict == SERVE;
}

/* The last arguments fill in struct mpi_call. */
#define COLLECTIVE(name, parameters, arguments, ...)                                               \
    static int handle_##name(const struct route *route, UNWRAP parameters)                         \
    {                                                                                              \
        const struct mpi_call call = {__VA_ARGS__};                                                \
        int status;                                                                                \
        if (entry_takes(route, &call, &status))                                                    \
            return status;                                                                         \
        return ((int(*) parameters)route->function)arguments;                                      \
    }                                                                                              \
    EXPORT(name, handle_##name, parameters, arguments)

#define SIDE(buffer, count, type)                                                                  \
    {                                                                                              \
        buffer, count, type, NULL, NULL                                                            \
    }

/* clang-format off */
#define REDUCTION(name, kind, number)                                                              \
    COLLECTIVE(name,                                                                               \
               (const void *in, void *out, number count, mpi_handle type, mpi_handle op,           \
                mpi_handle comm),                                                                  \
               (in, out, count, type, op, comm),                                                   \
               kind, 0, comm, op, WIDE(number), SIDE(in, count, type), SIDE(out, count, type))

#define EXCHANGE(name, kind, number)                                                               \
    COLLECTIVE(name,                                                                               \
               (const void *in, number in_count, mpi_handle in_type, void *out, number out_count,  \
                mpi_handle out_type, mpi_handle comm),                                             \
               (in, in_count, in_type, out, out_count, out_type, comm),                            \
               kind, 0, comm, 0, WIDE(number),                                                     \
               SIDE(in, in_count, in_type), SIDE(out, out_count, out_type))

#define ROOTED_EXCHANGE(name, kind, number)                                                        \
    COLLECTIVE(name,                                                                               \
               (const void *in, number in_count, mpi_handle in_type, void *out, number out_count,  \
                mpi_handle out_type, int root, mpi_handle comm),                                   \
               (in, in_count, in_type, out, out_count, out_type, root, comm),                      \
               kind, root, comm, 0, WIDE(number),                                                  \
               SIDE(in, in_count, in_type), SIDE(out, out_count, out_type))

#define WIDE(number) (sizeof(number) > sizeof(int))

#define COUNTED_COLLECTIVES(suffix, number)                                                        \
    REDUCTION(Allreduce##suffix, MPI_CALL_ALLREDUCE, number)                                       \
    REDUCTION(Reduce_scatter_block##suffix, MPI_CALL_REDUCE_SCATTER_BLOCK, number)                 \
    EXCHANGE(Allgather##suffix, MPI_CALL_ALLGATHER, number)                                        \
    EXCHANGE(Alltoall##suffix, MPI_CALL_ALLTOALL, number)                                          \
    ROOTED_EXCHANGE(Gather##suffix, MPI_CALL_GATHER, number)                                       \
    ROOTED_EXCHANGE(Scatter##suffix, MPI_CALL_SCATTER, number)                                     \
    COLLECTIVE(Reduce##suffix,                                                                     \
               (const void *in, void *out, number count, mpi_handle type, mpi_handle op, int root, \
                mpi_handle comm),                                                                  \
               (in, out, count, type, op, root, comm),                                             \
               MPI_CALL_REDUCE, root, comm, op, WIDE(number),                                      \
               SIDE(in, count, type), SIDE(out, count, type))                                      \
    COLLECTIVE(Bcast##suffix,                                                                      \
               (void *buffer, number count, mpi_handle type, int root, mpi_handle comm),           \
               (buffer, count, type, root, comm),                                                  \
               MPI_CALL_BCAST, root, comm, 0, WIDE(number),                                        \
               SIDE(buffer, count, type), SIDE(buffer, count, type))                               \
    COLLECTIVE(Reduce_scatter##suffix,                                                             \
               (const void *in, void *out, const number *counts, mpi_handle type, mpi_handle op,   \
                mpi_handle comm),                                                                  \
               (in, out, counts, type, op, comm),                                                  \
               MPI_CALL_REDUCE_SCATTER, 0, comm, op, WIDE(number),                                 \
               SIDE(in, 0, type), {out, 0, type, counts, NULL})                                    \
    COLLECTIVE(Alltoallv##suffix,                                                                  \
               (const void *in, const number *in_counts, const number *in_offsets,                 \
                mpi_handle in_type, void *out, const number *out_counts,                           \
                const number *out_offsets, mpi_handle out_type, mpi_handle comm),                  \
               (in, in_counts, in_offsets, in_type, out, out_counts, out_offsets, out_type, comm), \
               MPI_CALL_ALLTOALLV, 0, comm, 0, WIDE(number),                                       \
               {in, 0, in_type, in_counts, in_offsets},                                            \
               {out, 0, out_type, out_counts, out_offsets})

COUNTED_COLLECTIVES(, int)
COUNTED_COLLECTIVES(_c, int64_t)
COLLECTIVE(Barrier, (mpi_handle comm), (comm), .kind = MPI_CALL_BARRIER, .comm = comm)
/* clang-format on */
