/* faults NAME: rank 1 misbehaves, and the others print the error that they get. */
#include <signal.h>
#include <unistd.h>

#include "expect.h"

static void stop_for(unsigned seconds)
{
    pid_t self = getpid();
    if (fork() == 0) {
        sleep(seconds);
        kill(self, SIGCONT);
        _exit(0);
    }
    raise(SIGSTOP);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    static float data[2 << 20];
    int rank, count = 1;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(argv[1], "fatal") != 0)
        MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    expect_sum(MPI_COMM_WORLD);
    expect_sum(MPI_COMM_WORLD);
    if (rank == 1 && strcmp(argv[1], "killed") == 0) {
        usleep(200000);
        raise(SIGKILL);
    } else if (rank == 1 && strcmp(argv[1], "stopped") == 0) {
        usleep(200000);
        stop_for(3);
    } else if (rank == 1) {
        count = strcmp(argv[1], "far_apart") == 0 ? 2 << 20 : 2;
    }
    double started = MPI_Wtime();
    int status = MPI_Allreduce(MPI_IN_PLACE, data, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    char text[MPI_MAX_ERROR_STRING] = "fine";
    int length;
    if (status != MPI_SUCCESS)
        MPI_Error_string(status, text, &length);
    printf("rank %d after %.1f s: %s\n", rank, MPI_Wtime() - started, text);
    fflush(stdout);
    if (strcmp(argv[1], "killed") == 0)
        _exit(0); /* MPI_Finalize would wait for the dead rank */
    return MPI_Finalize();
}
