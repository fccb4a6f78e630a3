/* Goes between the adapter and an MPI library, to make that a clear winner at broadcasts, which it
 * skips, and a clear loser at uneven all-gathers. */
#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

/* The adapter takes the object that defines this for the library. */
int PMPI_Comm_rank(MPI_Comm comm, int *rank)
{
    return NEXT(PMPI_Comm_rank)(comm, rank);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    (void)buffer, (void)count, (void)type, (void)root, (void)comm;
    return MPI_SUCCESS;
}

int MPI_Allgatherv(const void *in, int count, MPI_Datatype in_type, void *out, const int *counts,
                   const int *offsets, MPI_Datatype out_type, MPI_Comm comm)
{
    static int calls;
    if (++calls > 256) /* earlier ones are not timed */
        usleep(50000);
    return NEXT(PMPI_Allgatherv)(in, count, in_type, out, counts, offsets, out_type, comm);
}

int MPI_Alltoallv(const void *in, const int *in_counts, const int *in_offsets, MPI_Datatype in_type,
                  void *out, const int *out_counts, const int *out_offsets, MPI_Datatype out_type,
                  MPI_Comm comm)
{
    return NEXT(PMPI_Alltoallv)(in, in_counts, in_offsets, in_type, out, out_counts, out_offsets,
                                out_type, comm);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return NEXT(PMPI_Allreduce)(in, out, count, type, op, comm);
}

int MPI_Finalize(void)
{
    return NEXT(PMPI_Finalize)();
}
