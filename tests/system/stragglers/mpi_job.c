/* mpi_job MODE LATE-RANK. It computes by sleeping, and the late rank does so 30% longer.
 *
 *   sendrecv   each step passes a little to a neighbour, and then sums
 *   messages   the same, without any collective
 *   overlap    each step sums in the background of its computation
 *   large      rank 1 waits for rank 2 in a large-count receive, and all sum in that form
 *   poll       rank 1 waits for rank 2 by testing and sleeping
 *   listener   as sendrecv, while a thread of each rank but 0 is blocked in a receive
 *   pattern    sends rank r + 1 15 kB, in several ways */
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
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

static void *listen_to(void *rank)
{
    MPI_Recv(NULL, 0, MPI_INT, *(int *)rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

/* As mpi4py does, it takes these forms from whoever has them. */
static void step_in_large_forms(int rank)
{
    int (*receive)(void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Status *) =
        dlsym(RTLD_DEFAULT, "MPI_Recv_c");
    int (*sum)(void *, void *, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm) =
        dlsym(RTLD_DEFAULT, "MPI_Allreduce_c");
    if (rank == 1)
        receive(others, 1, MPI_DOUBLE, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    sum(values, others, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void step_by_polling(int rank)
{
    for (int found = rank != 1; !found; usleep(500))
        MPI_Iprobe(2, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    if (rank == 1)
        MPI_Recv(others, 1, MPI_DOUBLE, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Allreduce(values, others, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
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
    if (strcmp(mode, "large") == 0 || strcmp(mode, "poll") == 0) {
        if (rank == 2)
            MPI_Send(values, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
        (strcmp(mode, "poll") == 0 ? step_by_polling : step_in_large_forms)(rank);
        return;
    }
    MPI_Sendrecv(values, 1, MPI_DOUBLE, (rank + 1) % size, 0, others, 1, MPI_DOUBLE,
                 (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (strcmp(mode, "messages") != 0)
        MPI_Allreduce(values, others, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank, size, level, has_listeners = strcmp(argv[1], "listener") == 0;
    pthread_t listener;
    MPI_Init_thread(&argc, &argv, has_listeners ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int listens = has_listeners && rank && pthread_create(&listener, NULL, listen_to, &rank) == 0;
    if (strcmp(argv[1], "pattern") == 0)
        send_pattern(rank, size);
    else
        for (int i = 0; i < STEPS; i++)
            step(argv[1], rank, size, rank == strtol(argv[2], NULL, 10) ? 104000 : 80000);
    if (listens) {
        MPI_Send(NULL, 0, MPI_INT, rank, 1, MPI_COMM_WORLD);
        pthread_join(listener, NULL);
    }
    MPI_Finalize();
    return 0;
}
