/* Preloaded into an MPI program, it delays rank LATE_RANK by 3 ms before each allreduce. */
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

int MPI_Allreduce(const void *input, void *output, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    int rank;
    const char *late = getenv("LATE_RANK");
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (late && rank == strtol(late, NULL, 10))
        usleep(3000);
    return PMPI_Allreduce(input, output, count, type, op, comm);
}
