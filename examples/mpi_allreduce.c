/* An ordinary MPI program that knows nothing of coll-topo. It prints the order of its hosts, and
 * the median time of a checked MPI_Allreduce: of 4 MiB, or of each argument's number of bytes.
 *
 *     mpicc -O2 -o mpi_allreduce mpi_allreduce.c
 *     srun -N8 --ntasks-per-node=2 --mpi=pmix --coll-topo ./mpi_allreduce
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KIB 1024L
#define MIB (1024 * KIB)
#define LARGE_ROUNDS 7
#define SMALL_ROUNDS 51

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
static double time_round(float *input, float *output, int count, int round, int rank, int size)
{
    for (int i = 0; i < count; i++)
        input[i] = (float)((i + round) % 100 + rank % 100);
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    double seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);

    int sum_of_ranks = 0; /* small enough for floats to stay exact */
    for (int i = 0; i < size; i++)
        sum_of_ranks += i % 100;
    for (int i = 0; i < count; i++) {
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

static void print_time(long bytes, double milliseconds)
{
    if (bytes % MIB == 0)
        printf("%ld MiB", bytes / MIB);
    else if (bytes % KIB == 0)
        printf("%ld KiB", bytes / KIB);
    else
        printf("%ld B", bytes);
    printf(" allreduce, all sums right: %.*f ms\n", milliseconds < 1 ? 5 : 2, milliseconds);
    fflush(stdout);
}

static void time_size(long bytes, int rank, int size)
{
    float *buffers = bytes >= 4 && bytes <= 1024 * MIB ? malloc(2 * bytes) : NULL;
    if (!buffers) {
        fprintf(stderr, "rank %d: a size must be 4 B to 1 GiB, and fit in memory twice\n", rank);
        MPI_Abort(MPI_COMM_WORLD, 1);
        return;
    }
    int count = (int)(bytes / 4), rounds = bytes < MIB ? SMALL_ROUNDS : LARGE_ROUNDS;
    double times[SMALL_ROUNDS];
    time_round(buffers, buffers + count, count, 0, rank, size); /* makes the connections */
    for (int round = 0; round < rounds; round++)
        times[round] = time_round(buffers, buffers + count, count, round + 1, rank, size);
    qsort(times, rounds, sizeof times[0], compare_times);
    if (rank == 0)
        print_time(bytes, times[rounds / 2] * 1000);
    free(buffers);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    print_host_order(rank, size);
    if (argc == 1)
        time_size(4 * MIB, rank, size);
    for (int i = 1; i < argc; i++)
        time_size(strtol(argv[i], NULL, 10), rank, size);
    MPI_Finalize();
    return 0;
}
