/* Eight ranks exchange 4 MiB with a partner, and a sixteenth of that around a ring. */
#include <mpi.h>
#include <stdio.h>

#define HEAVY (4 << 20)
#define LIGHT (HEAVY / 16)
#define STEPS 6

static void exchange(int bytes, int to, int from)
{
    static char out[HEAVY], in[HEAVY];
    MPI_Sendrecv(out, bytes, MPI_BYTE, to, 0, in, bytes, MPI_BYTE, from, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    static const int partners[] = {5, 6, 7, 4, 3, 0, 1, 2};
    int rank;
    double start = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* The first step makes the connections. */
    for (int step = 0; step <= STEPS; step++) {
        start = step == 1 ? MPI_Wtime() : start;
        exchange(HEAVY, partners[rank], partners[rank]);
        exchange(LIGHT, (rank + 1) % 8, (rank + 7) % 8);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 0)
        printf("Loop time of %f\n", MPI_Wtime() - start);
    MPI_Finalize();
    return 0;
}
