/* Prints the nanoseconds of the first collective, then of one allreduce, on the world and on
 * another communicator, and of one call that the adapter always passes on. */
#include <mpi.h>
#include <stdio.h>

static double nanoseconds(MPI_Comm comm, int count, int repeats)
{
    double in[8] = {0}, out[8], best = 1e30;
    for (int round = 0; round < (repeats > 1 ? 50 : 1); round++) {
        double started = MPI_Wtime();
        for (int i = 0; i < repeats; i++) {
            if (count)
                MPI_Allreduce(in, out, count, MPI_DOUBLE, MPI_SUM, comm);
            else
                MPI_Bcast(in, 0, MPI_DOUBLE, 0, comm);
        }
        double each = (MPI_Wtime() - started) / repeats * 1e9;
        best = each < best ? each : best;
    }
    return best;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm reversed;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double first = nanoseconds(MPI_COMM_WORLD, 8, 1);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    double world = nanoseconds(MPI_COMM_WORLD, 8, 2000);
    double other = nanoseconds(reversed, 8, 2000), passed = nanoseconds(MPI_COMM_WORLD, 0, 2000);
    if (rank == 0)
        printf("%f %f %f %f\n", first, world, other, passed);
    return MPI_Finalize();
}
