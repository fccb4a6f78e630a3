/* An ordinary MPI program that knows nothing of coll-topo. It prints the order of its hosts, and
 * the median time of a checked MPI_Allreduce.
 *
 *     mpicc -O2 -o mpi_allreduce mpi_allreduce.c
 *     srun -N8 --ntasks-per-node=2 --mpi=pmix --coll-topo ./mpi_allreduce
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT (1 << 20) /* 4 MiB of floats */
#define ROUNDS 7

static float input[COUNT], output[COUNT];

static void print_host_order(int rank, int size)
{
    char mine[MPI_MAX_PROCESSOR_NAME] = "", (*hosts)[sizeof mine] = calloc(size, sizeof mine);
    int length;
    if (!hosts) {
        MPI_Abort(MPI_COMM_WORLD, 1);
        return;
    }
    MPI_Get_processor_name(mine, &length);
    MPI_Gather(mine, sizeof mine, MPI_CHAR, hosts, sizeof mine, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("hosts in rank order:");
        for (int i = 0; i < size; i++)
            if (i == 0 || strcmp(hosts[i], hosts[i - 1]) != 0)
                printf(" %s", hosts[i]);
        printf("\n");
        fflush(stdout);
    }
    free(hosts);
}

/* Returns the slowest rank's time, in seconds. */
static double time_round(int round, int rank, int size)
{
    for (int i = 0; i < COUNT; i++)
        input[i] = (float)((i + round) % 100 + rank);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    MPI_Allreduce(input, output, COUNT, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    double seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);

    int sum_of_ranks = size * (size - 1) / 2;
    for (int i = 0; i < COUNT; i++) {
        if (output[i] != (float)((i + round) % 100 * size + sum_of_ranks)) {
            fprintf(stderr, "rank %d: element %d is wrong\n", rank, i);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }
    return seconds;
}

static int compare_times(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

int main(int argc, char **argv)
{
    int rank, size;
    double times[ROUNDS];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    print_host_order(rank, size);

    time_round(0, rank, size); /* makes the connections */
    for (int round = 0; round < ROUNDS; round++)
        times[round] = time_round(round + 1, rank, size);
    qsort(times, ROUNDS, sizeof times[0], compare_times);
    if (rank == 0)
        printf("4 MiB allreduce, all sums right: %.2f ms\n", times[ROUNDS / 2] * 1000);
    MPI_Finalize();
    return 0;
}
