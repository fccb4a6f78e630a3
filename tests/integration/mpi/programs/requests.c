/* requests NAME [FILE]: non-blocking and persistent collectives among other requests. */
#include <stdbool.h>
#include <unistd.h>

#include "expect.h"

#define WORLD MPI_COMM_WORLD
#define COUNT (1 << 18)
#define REQUESTS 6

#if defined OMPI_MAJOR_VERSION && OMPI_MAJOR_VERSION < 5
/* Only the adapter has it under this name, so it is looked for, as language bindings do. */
int MPI_Allreduce_init(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm, MPI_Info,
                       MPI_Request *) __attribute__((weak));
#endif

static int rank, size;
static const char *file;
static int vectors[2][COUNT];

static void fill(int *vector, int base)
{
    for (int i = 0; i < COUNT; i++)
        vector[i] = base + rank + i;
}

static void check(const int *vector, int base)
{
    for (int i = 0; i < COUNT; i++)
        EXPECT(vector[i] == size * (base + i) + size * (size - 1) / 2);
}

static void start_sum(int which, MPI_Comm comm, MPI_Request *request)
{
    fill(vectors[which], which);
    MPI_Iallreduce(MPI_IN_PLACE, vectors[which], COUNT, MPI_INT, MPI_SUM, comm, request);
}

enum way {
    WAIT,
    TEST,
    WAIT_ALL,
    TEST_ALL,
    WAIT_ANY,
    TEST_ANY,
    WAIT_SOME,
    TEST_SOME,
    GET_STATUS,
    WAYS
};

/* One call. Returns how many requests it found complete, and lists them. */
static int complete(enum way way, MPI_Request *requests, int *indexes, MPI_Status *statuses)
{
    int found = 1, first = 0;
    while (requests[first] == MPI_REQUEST_NULL)
        first++;
    for (int i = 0; i < REQUESTS; i++)
        indexes[i] = way == WAIT_ALL || way == TEST_ALL ? i : first;
    if (way == WAIT)
        MPI_Wait(&requests[first], statuses);
    else if (way == TEST)
        MPI_Test(&requests[first], &found, statuses);
    else if (way == WAIT_ALL)
        MPI_Waitall(REQUESTS, requests, statuses);
    else if (way == TEST_ALL)
        MPI_Testall(REQUESTS, requests, &found, statuses);
    else if (way == WAIT_ANY)
        MPI_Waitany(REQUESTS, requests, indexes, statuses);
    else if (way == TEST_ANY)
        MPI_Testany(REQUESTS, requests, indexes, &found, statuses);
    else if (way == WAIT_SOME)
        MPI_Waitsome(REQUESTS, requests, &found, indexes, statuses);
    else if (way == TEST_SOME)
        MPI_Testsome(REQUESTS, requests, &found, indexes, statuses);
    else
        MPI_Request_get_status(requests[first], &found, statuses);
    EXPECT(found >= 0);
    return way == WAIT_ALL || way == TEST_ALL ? found * REQUESTS : found;
}

static void mixed(void)
{
    for (enum way way = 0; way < WAYS; way++) {
        MPI_Request requests[REQUESTS] = {[1] = MPI_REQUEST_NULL};
        MPI_Status statuses[REQUESTS];
        int got = -1, scanned = 0, indexes[REQUESTS], left = REQUESTS - 1;
        start_sum(0, WORLD, &requests[0]);
        MPI_Irecv(&got, 1, MPI_INT, (rank + 1) % size, 7, WORLD, &requests[2]);
        MPI_Iscan(&size, &scanned, 1, MPI_INT, MPI_SUM, WORLD, &requests[3]);
        start_sum(1, WORLD, &requests[4]);
        usleep(rank * 2000);
        MPI_Isend(&rank, 1, MPI_INT, (rank + size - 1) % size, 7, WORLD, &requests[5]);
        while (left > 0) {
            int found = complete(way, requests, indexes, statuses);
            for (int i = 0; i < found; i++) {
                int index = indexes[i];
                if (index % 4 == 0)
                    check(vectors[index / 4], index / 4);
                EXPECT(index != 2 || (statuses[i].MPI_TAG == 7 && got == (rank + 1) % size));
                EXPECT(index != 3 || scanned == size * (rank + 1));
                if (way == GET_STATUS)
                    MPI_Wait(&requests[index], MPI_STATUS_IGNORE);
                EXPECT(requests[index] == MPI_REQUEST_NULL);
                left -= index != 1;
            }
        }
    }
}

/* Rank 0 stays out of MPI until rank 1 has its result. */
static void unattended(void)
{
    MPI_Request request;
    start_sum(0, WORLD, &request);
    while (rank == 0 && access(file, F_OK) != 0)
        usleep(1000);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check(vectors[0], 0);
    EXPECT(rank != 1 || fclose(fopen(file, "w")) == 0);
}

/* Ranks may start them in any order on different communicators, and free what they use. */
static void crossed(void)
{
    MPI_Comm comms[2] = {WORLD};
    MPI_Request requests[3];
    MPI_Datatype strided;
    int data[4] = {rank, rank, rank, rank};
    MPI_Comm_dup(WORLD, &comms[1]);
    for (int i = 0; i < 2; i++)
        start_sum((i + rank) % 2, comms[(i + rank) % 2], &requests[i]);
    MPI_Type_vector(2, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    MPI_Ibcast(data, 1, strided, 1, comms[1], &requests[2]);
    MPI_Type_free(&strided);
    MPI_Comm_free(&comms[1]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    check(vectors[0], 0);
    check(vectors[1], 1);
    EXPECT(data[0] == 1 && data[1] == rank && data[2] == 1);
}

static void persistent(void)
{
    MPI_Request requests[4];
    int got = -1, index = 0;
    for (int i = 0; i < 2; i++)
        MPI_Allreduce_init(MPI_IN_PLACE, vectors[i], COUNT, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL,
                           &requests[2 * i]);
    MPI_Send_init(&rank, 1, MPI_INT, rank, 0, WORLD, &requests[1]);
    MPI_Recv_init(&got, 1, MPI_INT, rank, 0, WORLD, &requests[3]);
    MPI_Waitany(4, requests, &index, MPI_STATUS_IGNORE);
    EXPECT(index == MPI_UNDEFINED);
    for (int round = 0; round < 4; round++, got = -1) {
        fill(vectors[0], round);
        fill(vectors[1], 10 * round);
        if ((rank + round) % 2)
            MPI_Startall(4, requests);
        else
            for (int i = 4; i-- > 0;)
                MPI_Start(&requests[i]);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        check(vectors[0], round);
        check(vectors[1], 10 * round);
        EXPECT(got == rank);
    }
    for (int i = 0; i < 4; i++) {
        MPI_Request_free(&requests[i]);
        EXPECT(requests[i] == MPI_REQUEST_NULL);
    }
}

static void mismatch(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    MPI_Iallreduce(MPI_IN_PLACE, vectors[0], 1 + rank, MPI_INT, MPI_SUM, WORLD, &requests[1]);
    EXPECT(MPI_Waitall(2, requests, statuses) == MPI_ERR_IN_STATUS);
    EXPECT(statuses[0].MPI_ERROR == MPI_SUCCESS && requests[1] == MPI_REQUEST_NULL);
    MPI_Error_string(statuses[1].MPI_ERROR, text, &length);
    EXPECT(strstr(text, "allreduce"));
}

/* Without a group, a call would have to wait for the other ranks. */
static void first(void)
{
    MPI_Request request;
    if (rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    start_sum(0, WORLD, &request);
    if (rank == 0)
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check(vectors[0], 0);
}

#if MPI_VERSION < 4 || (MPI_VERSION == 4 && MPI_SUBVERSION < 1)
int MPI_Request_get_status_all(int, const MPI_Request *, int *, MPI_Status *) __attribute__((weak));
int MPI_Request_get_status_any(int, const MPI_Request *, int *, int *, MPI_Status *)
    __attribute__((weak));
int MPI_Request_get_status_some(int, const MPI_Request *, int *, int *, MPI_Status *)
    __attribute__((weak));
#endif

static void looked_at(void)
{
    MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status statuses[3];
    int flag = false, index = 0, indexes[3];
    MPI_Request_get_status_any(3, requests, &index, &flag, statuses);
    EXPECT(flag && index == MPI_UNDEFINED);
    MPI_Irecv(NULL, 0, MPI_INT, rank, 7, WORLD, &requests[1]);
    MPI_Request_get_status_some(3, requests, &index, indexes, statuses);
    EXPECT(index == 0);
    MPI_Send(NULL, 0, MPI_INT, rank, 7, WORLD);
    for (flag = false; !flag;)
        MPI_Request_get_status_any(3, requests, &index, &flag, statuses);
    EXPECT(index == 1 && statuses->MPI_TAG == 7);
    start_sum(0, WORLD, &requests[2]);
    for (flag = false; !flag;)
        MPI_Request_get_status_all(3, requests, &flag, statuses);
    check(vectors[0], 0);
    EXPECT(statuses[1].MPI_SOURCE == rank && requests[1] != MPI_REQUEST_NULL);
    MPI_Waitall(3, requests, statuses);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        S(mixed),    S(unattended), S(crossed),   S(persistent),
        S(mismatch), S(first),      S(looked_at), {0}};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    file = argv[2];
    if (strcmp(argv[1], "first") != 0)
        MPI_Barrier(WORLD);
    run_scenario(scenarios, argv[1]);
    return MPI_Finalize();
}
