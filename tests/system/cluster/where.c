/* Prints MPI's rank, the host, Slurm's rank, and how many ranks MPI shares memory with. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    MPI_Comm neighbours;
    int rank, neighbour_count, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
    MPI_Comm_size(neighbours, &neighbour_count);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("%d %s %s %d %d\n", rank, getenv("SLURMD_NODENAME"), getenv("SLURM_PROCID"),
           neighbour_count, sum);
    MPI_Comm_free(&neighbours);
    MPI_Finalize();
    return 0;
}
