/* Usage: forms BYTES WORD...
 *
 * Prints each word with its median seconds over all ranks: "allreduce", "iallreduce" and
 * "allgatherv" of BYTES; "work", which is arithmetic for as long as the last of those; and
 * "overlap", which is that work between the start of an MPI_Iallreduce and its wait. */
#include <mpi.h>
#include <stdio.h>

#include "runtime/telemetry/median.h"
#include "topo/base/array.h"

#define WORLD MPI_COMM_WORLD
#define CALLS 5
#define MOST_RANKS 64

static int rank, size, count;
static float *in, *out;
static long steps;

static void work(long length)
{
    volatile double value = 1;
    while (length-- > 0)
        value = value * 0.5 + 1;
}

static void gather_uneven_parts(void)
{
    int counts[MOST_RANKS], offsets[MOST_RANKS], part = count / size;
    for (int peer = 0, at = 0; peer < size; at += counts[peer++]) {
        counts[peer] = part + (peer % 2 ? part : -part) / 4;
        offsets[peer] = at;
    }
    MPI_Allgatherv(in, counts[rank], MPI_FLOAT, out, counts, offsets, MPI_FLOAT, WORLD);
}

static void run(const char *word)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (!strcmp(word, "allreduce"))
        MPI_Allreduce(in, out, count, MPI_FLOAT, MPI_SUM, WORLD);
    if (!strcmp(word, "allgatherv"))
        gather_uneven_parts();
    if (!strcmp(word, "iallreduce") || !strcmp(word, "overlap"))
        MPI_Iallreduce(in, out, count, MPI_FLOAT, MPI_SUM, WORLD, &request);
    if (!strcmp(word, "work") || !strcmp(word, "overlap"))
        work(steps);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static double time_word(const char *word)
{
    double times[CALLS + 1];
    for (int call = 0; call <= CALLS; call++) {
        MPI_Barrier(WORLD);
        double start = MPI_Wtime();
        run(word);
        times[call] = MPI_Wtime() - start;
    }
    MPI_Allreduce(MPI_IN_PLACE, times, CALLS + 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return sort_for_median(times + 1, CALLS);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    count = argc > 2 ? (int)(strtol(argv[1], NULL, 10) / sizeof *in) : 0;
    if (!count || size > MOST_RANKS || size % 2 || !(in = calloc(2 * (size_t)count, sizeof *in)))
        return fputs("Usage: forms BYTES WORD...\n", stderr), 2;
    out = in + count;
    double last = 0;
    for (char **word = argv + 2; *word; word++) {
        if (!strcmp(*word, "work")) {
            steps = 10000000;
            steps = (long)((double)steps * last / time_word("work"));
        }
        last = time_word(*word);
        if (rank == 0)
            printf("form %s %g\n", *word, last);
    }
    free(in);
    return MPI_Finalize();
}
