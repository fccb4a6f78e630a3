/* mpi_job MODE LATE-RANK. It computes by sleeping, and the late rank does so 30% longer.
 *
 *   sendrecv   each step passes a little to a neighbour, and then sums
 *   messages   the same, without any collective
 *   overlap    each step sums in the background of its computation
 *   pattern    sends rank r + 1 15 kB, in several ways */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STEPS 16
#define COUNT 4096

static double values[COUNT], others[COUNT];

static void send_pattern(int rank, int size)
{
    int next = (rank + 1) % size, last = (rank + size - 1) % size;
    MPI_Comm reversed;
    MPI_Request requests[2];
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Sendrecv(values, 125, MPI_DOUBLE, size - 1 - next, 0, others, 125, MPI_DOUBLE,
                 size - 1 - last, 0, reversed, MPI_STATUS_IGNORE);
    MPI_Comm_free(&reversed);
    MPI_Issend(values, 2000, MPI_BYTE, next, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Recv(others, 2000, MPI_BYTE, last, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Send_init(values, 1000, MPI_INT, next, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Recv_init(others, 1000, MPI_INT, last, 0, MPI_COMM_WORLD, &requests[1]);
    for (int i = 0; i < 3; i++) {
        MPI_Status statuses[2];
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses); /* NOLINT: the checker knows no persistent requests */
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    MPI_Send(values, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
}

static void step(const char *mode, int rank, int size, useconds_t work)
{
    if (strcmp(mode, "overlap") == 0) {
        MPI_Request request;
        MPI_Iallreduce(values, others, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
        usleep(work);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        return;
    }
    usleep(work);
    MPI_Sendrecv(values, 1, MPI_DOUBLE, (rank + 1) % size, 0, others, 1, MPI_DOUBLE,
                 (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (strcmp(mode, "sendrecv") == 0)
        MPI_Allreduce(values, others, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (strcmp(argv[1], "pattern") == 0)
        send_pattern(rank, size);
    else
        for (int i = 0; i < STEPS; i++)
            step(argv[1], rank, size, rank == strtol(argv[2], NULL, 10) ? 104000 : 80000);
    MPI_Finalize();
    return 0;
}
