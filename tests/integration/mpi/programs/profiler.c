/* A PMPI tool, as users preload. */
#include <mpi.h>
#include <stdio.h>

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    puts("profiled");
    return PMPI_Allreduce(in, out, count, type, op, comm);
}
