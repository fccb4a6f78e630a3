/* scenarios NAME: things that correct programs do around their collectives. */
#include <dirent.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "expect.h"

#define WORLD MPI_COMM_WORLD

static int rank, size;
static char *program;

static int count_threads(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/task");
    EXPECT(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static void simple(void)
{
    expect_sum(WORLD);
}

/* Rank 1 cannot reach the barrier until rank 0, which waits in it, has pushed a large message. */
static void pending(void)
{
    static int data[2 << 20], stray;
    MPI_Datatype strided; /* so that the receiver cannot fetch the data by itself */
    MPI_Type_vector(1 << 20, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Request request;
        data[2000] = 7;
        MPI_Probe(1, 1, WORLD, MPI_STATUS_IGNORE);
        MPI_Isend(data, 1, strided, 1, 0, WORLD, &request);
        MPI_Barrier(WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Recv(&stray, 1, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE);
        return;
    }
    if (rank == 1) {
        MPI_Send(&stray, 1, MPI_INT, 0, 1, WORLD);
        MPI_Recv(data, 1, strided, 0, 0, WORLD, MPI_STATUS_IGNORE);
        EXPECT(data[2000] == 7);
    }
    MPI_Barrier(WORLD);
}

static void *sum_often(void *comm)
{
    for (int i = 0; i < 50; i++)
        expect_sum(*(MPI_Comm *)comm);
    return NULL;
}

static void threads(void)
{
    MPI_Comm comms[3] = {WORLD};
    pthread_t ids[3];
    expect_sum(WORLD);
    for (int i = 1; i < 3; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < 3; i++)
        pthread_create(&ids[i], NULL, sum_often, &comms[(i + rank) % 3]);
    for (int i = 0; i < 3; i++)
        pthread_join(ids[i], NULL);
}

static void inter(void)
{
    MPI_Comm half, both;
    int one = 1, others = 0, remote_size;
    MPI_Comm_split(WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &both);
    MPI_Comm_remote_size(both, &remote_size);
    MPI_Allreduce(&one, &others, 1, MPI_INT, MPI_SUM, both);
    EXPECT(others == remote_size);
}

/* Handles come back with another meaning: each second communicator has the reverse order. */
static void short_lived(void)
{
    expect_sum(WORLD);
    int threads_before = count_threads();
    for (int i = 0; i < 100; i++) {
        MPI_Comm comm;
        int first = rank;
        MPI_Comm_split(WORLD, 0, i % 2 ? -rank : rank, &comm);
        MPI_Bcast(&first, 1, MPI_INT, 0, comm);
        EXPECT(first == (i % 2 ? size - 1 : 0));
        MPI_Comm_free(&comm);
    }
    EXPECT(count_threads() == threads_before);
}

static void numerous(void)
{
    static char data[4 << 10];
    MPI_Comm comms[300];
    for (int i = 0; i < 300; i++) {
        MPI_Comm_split(WORLD, 0, -rank, &comms[i]);
        MPI_Bcast(data, sizeof data, MPI_CHAR, 0, comms[i]);
    }
    MPI_Comm_free(&comms[0]);
    MPI_Bcast(data, sizeof data, MPI_CHAR, 0, comms[19]);
}

static int callbacks_run;

static int sum_on_delete(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)key, (void)value, (void)extra;
    expect_sum(comm == MPI_COMM_SELF ? WORLD : comm);
    callbacks_run++;
    return MPI_SUCCESS;
}

/* Libraries clean up collectively from attribute callbacks, also inside MPI_Finalize. */
static void callbacks(void)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_on_delete, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    for (int i = 0; i < 3; i++) {
        MPI_Comm comm;
        MPI_Comm_split(WORLD, 0, -rank, &comm);
        if (rank == 0)
            MPI_Comm_set_attr(comm, key, NULL);
        expect_sum(comm);
        if (rank != 0)
            MPI_Comm_set_attr(comm, key, NULL);
        MPI_Comm_free(&comm);
    }
    EXPECT(callbacks_run == 3);
}

static int errors_seen;

static void count_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    errors_seen++;
}

static void invalid(void)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    float in = 1, out;
    int codes[] = {
        MPI_Bcast(&in, 1, MPI_FLOAT, size, WORLD),
        MPI_Bcast(&in, -1, MPI_FLOAT, 0, WORLD),
        MPI_Bcast(&in, 1, MPI_DATATYPE_NULL, 0, WORLD),
        MPI_Allreduce(&in, &out, 1, MPI_FLOAT, MPI_BAND, WORLD),
        MPI_Allreduce(&in, &out, 1, MPI_FLOAT, MPI_OP_NULL, WORLD),
        MPI_Allreduce(&in, MPI_IN_PLACE, 1, MPI_FLOAT, MPI_SUM, WORLD),
    };
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) {
        int class;
        MPI_Error_class(codes[i], &class);
        if (rank == 0)
            printf("class %d\n", class);
    }
    EXPECT(errors_seen == 6);
    expect_sum(WORLD);
}

static void late(void)
{
    expect_sum(WORLD);
    if (rank == 1)
        sleep(3);
    expect_sum(WORLD);
}

static void forks(void)
{
    expect_sum(WORLD);
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    EXPECT(waitpid(child, NULL, 0) == child);
    expect_sum(WORLD);
}

/* The child runs without the adapter. */
static void spawn(void)
{
    MPI_Comm link, merged;
    MPI_Comm_get_parent(&link);
    int child = link != MPI_COMM_NULL;
    if (!child)
        MPI_Comm_spawn("/usr/bin/env", (char *[]){"-u", "LD_PRELOAD", program, "spawn", NULL}, 1,
                       MPI_INFO_NULL, 0, WORLD, &link, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(link, child, &merged);
    expect_sum(merged);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&link);
}

/* One element of over 2 GiB, with a gap: too much for MPI_Pack. */
static void giant(void)
{
    const size_t half = ((size_t)1 << 30) + 8, stride = half + 8;
    char *data = calloc(2, stride);
    EXPECT(data);
    MPI_Datatype type;
    MPI_Type_create_hvector(2, (int)half, (MPI_Aint)stride, MPI_CHAR, &type);
    MPI_Type_commit(&type);
    if (rank == 0)
        data[0] = data[half] = data[stride + half - 1] = 5;
    MPI_Bcast(data, 1, type, 0, WORLD);
    EXPECT(data[0] == 5 && data[stride + half - 1] == 5 && data[half] == (rank == 0 ? 5 : 0));
    free(data);
}

/* A communicator that the adapter does not see being made, so its group is the process's only one.
 */
static void freed_while_pending(void)
{
    static char data[8 << 20];
    MPI_Comm sub;
    MPI_Group all;
    MPI_Request request = MPI_REQUEST_NULL;
    int value = rank;
    MPI_Comm_group(WORLD, &all);
    MPI_Comm_create_group(WORLD, all, 0, &sub);
    MPI_Barrier(sub);
    if (rank == 0)
        MPI_Isend(data, sizeof data, MPI_CHAR, 1, 0, WORLD, &request);
    else
        MPI_Recv(data, sizeof data, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(&value, 1, MPI_INT, 0, sub);
    MPI_Comm_free(&sub);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(value == 0);
}

static void roomy_gather(void)
{
    int mine[2] = {rank, rank + 10}, all[6] = {-1, -1, -1, -1, -1, -1};
    EXPECT(size == 2);
    MPI_Gather(mine, 2, MPI_INT, all, 3, MPI_INT, 0, WORLD);
    EXPECT(rank != 0 || !memcmp(all, (int[]){0, 10, -1, 1, 11, -1}, sizeof all));
}

static void roomy_uneven(void)
{
    int mine[3] = {rank, rank + 10, -1}, all[6] = {-1, -1, -1, -1, -1, -1}, places[] = {0, 3};
    MPI_Gatherv(mine, 2, MPI_INT, all, (int[]){3, 3}, places, MPI_INT, 0, WORLD);
    EXPECT(rank != 0 || !memcmp(all, (int[]){0, 10, -1, 1, 11, -1}, sizeof all));
    mine[0] = mine[1] = -2;
    MPI_Scatterv(all, (int[]){1, 1}, places, MPI_INT, mine, 3, MPI_INT, 0, WORLD);
    EXPECT(!memcmp(mine, (int[]){rank, -2, -1}, sizeof mine));
}

/* The root sends a string's length, and the others receive into their whole buffer. */
static void broadcast_text(const char *text, int room)
{
    static char buffer[1 << 16];
    snprintf(buffer, sizeof buffer, "%s", rank == 0 ? text : "");
    MPI_Bcast(buffer, rank == 0 ? (int)strlen(text) + 1 : room, MPI_CHAR, 0, WORLD);
    EXPECT(!strcmp(buffer, text));
}

static void roomy_broadcast_first(void)
{
    for (int i = 0; i < 10; i++)
        broadcast_text("input.dat", 1 << 16);
}

static void roomy_broadcast_later(void)
{
    for (int i = 0; i < 300; i++)
        broadcast_text("input.dat", i < 10 ? 10 : 4096);
}

static void roomy_scatter(void)
{
    static int mine[1 << 14] = {-1, -1};
    MPI_Scatter((int[]){5, 6}, 1, MPI_INT, mine, 1 << 14, MPI_INT, 0, WORLD);
    EXPECT(mine[0] == 5 + rank && mine[1] == -1);
}

static void roomy_gather_in_place(void)
{
    static int all[2 << 14];
    MPI_Gather(rank == 0 ? MPI_IN_PLACE : &(int){7}, 1, MPI_INT, all, 1 << 14, MPI_INT, 0, WORLD);
    EXPECT(rank != 0 || all[1 << 14] == 7);
}

/* No group outlasts them, so each has a channel of its own. MPICH has 2,048 communicators. */
static void few_communicators_left(void)
{
    static MPI_Comm held[2020];
    MPI_Group group;
    MPI_Comm_group(WORLD, &group);
    for (int i = 0; i < 2020; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &held[i]);
    for (int i = 0; i < 40; i++) {
        MPI_Comm comm;
        int sum = 0;
        MPI_Comm_create_group(WORLD, group, 0, &comm);
        MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, comm);
        EXPECT(sum == i * size);
        MPI_Comm_free(&comm);
    }
}

static void narrow_gather(void)
{
    int mine[2] = {0}, all[2];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int status = MPI_Gather(mine, 2, MPI_INT, all, 1, MPI_INT, 0, WORLD);
    EXPECT(rank != 0 || status != MPI_SUCCESS);
}

/* Rank 1 is the target, and waits in a barrier all the while. Prints the seconds for one access. */
static void one_sided(void)
{
    static int exposed;
    MPI_Win window;
    MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        usleep(50000);
        int count = 0, before;
        double start = MPI_Wtime();
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        for (; count < 20 || MPI_Wtime() - start < 0.2; count++) {
            MPI_Fetch_and_op(&(int){1}, &before, MPI_INT, 1, 0, MPI_SUM, window);
            MPI_Win_flush(1, window);
            EXPECT(before == count);
        }
        MPI_Win_unlock(1, window);
        printf("%g\n", (MPI_Wtime() - start) / count);
    }
    MPI_Barrier(WORLD);
    MPI_Win_free(&window);
}

static void repeated(void)
{
    int ones[2] = {1, 1}, offsets[2] = {0, 1}, got[2];
    static float zeros[2048], terms[4096];
    for (int i = 0; i < 400; i++) {
        MPI_Bcast(zeros, 2048, MPI_FLOAT, 0, WORLD);
        MPI_Allgatherv(ones, 1, MPI_INT, got, ones, offsets, MPI_INT, WORLD);
        MPI_Alltoallv(ones, ones, offsets, MPI_INT, got, ones, offsets, MPI_INT, WORLD);
        MPI_Allreduce(MPI_IN_PLACE, terms, 4096, MPI_FLOAT, MPI_SUM, WORLD);
    }
}

static void keep_left(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    memcpy(right, left, *count * sizeof(int));
}

/* Programs declare an operation commutative although it breaks ties by position. */
static void ties(void)
{
    MPI_Op op;
    int winner, least;
    MPI_Op_create(keep_left, 1, &op);
    MPI_Allreduce(&rank, &winner, 1, MPI_INT, op, WORLD);
    MPI_Allreduce(&winner, &least, 1, MPI_INT, MPI_MIN, WORLD);
    EXPECT(winner == least);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {S(simple),
                                                S(pending),
                                                S(threads),
                                                S(inter),
                                                S(short_lived),
                                                S(numerous),
                                                S(callbacks),
                                                S(invalid),
                                                S(late),
                                                S(forks),
                                                S(spawn),
                                                S(giant),
                                                S(freed_while_pending),
                                                S(roomy_gather),
                                                S(roomy_uneven),
                                                S(roomy_broadcast_first),
                                                S(roomy_broadcast_later),
                                                S(roomy_scatter),
                                                S(roomy_gather_in_place),
                                                S(few_communicators_left),
                                                S(narrow_gather),
                                                S(one_sided),
                                                S(repeated),
                                                S(ties),
                                                {0}};
    int wanted = strcmp(argv[1], "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, level;
    MPI_Init_thread(&argc, &argv, wanted, &level);
    EXPECT(level >= wanted);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    program = argv[0];
    run_scenario(scenarios, argv[1]);
    return MPI_Finalize();
}
