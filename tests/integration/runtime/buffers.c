/* Usage: buffers BYTES...
 * Calls of only those sizes, on buffers that are freed, remapped and forked between them, and never
 * registered. A device that kept a key would use pages that the program no longer sees. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "colltopo.h"

static ct_group *group;
static int rank, size;

static void require(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "WRONG %s: %s\n", what, ct_last_error());
        exit(1);
    }
}

static int32_t value(int round, int of, size_t index)
{
    return (int32_t)(index % 9973) + 100000 * round + of;
}

/* Each has `count` elements for every rank. */
static void run_calls(int32_t *in, int32_t *out, size_t count, int round)
{
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    ct_request *send;
    for (size_t i = 0; i < count * size; i++)
        in[i] = value(round, rank, i);

    require(ct_send(group, in, count, CT_INT32, next, &(ct_options){.request = &send}) == CT_OK &&
                ct_recv(group, out, count, CT_INT32, previous, NULL) == CT_OK &&
                ct_wait(send) == CT_OK,
            "send");
    for (size_t i = 0; i < count; i++)
        require(out[i] == value(round, previous, i), "send");

    require(ct_allgather(group, in, out, count, CT_INT32, NULL) == CT_OK, "allgather");
    for (size_t i = 0; i < count * size; i++)
        require(out[i] == value(round, (int)(i / count), i % count), "allgather");

    require(ct_alltoall(group, in, out, count, CT_INT32, NULL) == CT_OK, "alltoall");
    for (size_t i = 0; i < count * size; i++)
        require(out[i] == value(round, (int)(i / count), rank * count + i % count), "alltoall");

    require(ct_allreduce(group, in, out, count, CT_INT32, CT_MAX, NULL) == CT_OK, "allreduce");
    for (size_t i = 0; i < count; i++)
        require(out[i] == value(round, size - 1, i), "allreduce");

    require(ct_broadcast(group, in, count, CT_INT32, 0, NULL) == CT_OK, "broadcast");
    for (size_t i = 0; i < count; i++)
        require(in[i] == value(round, 0, i), "broadcast");
}

static int32_t *map(void *where, size_t bytes)
{
    return mmap(where, bytes, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | (where ? MAP_FIXED : 0), -1, 0);
}

static void run_rounds(size_t count)
{
    size_t room = 2 * count * size * sizeof(int32_t);
    int32_t *in = map(NULL, room), *out = in + count * size;
    int round = 0, alive[2];
    run_calls(in, out, count, ++round);
    map(in, room);
    run_calls(in, out, count, ++round);
    madvise(in, room, MADV_DONTNEED);
    run_calls(in, out, count, ++round);

    /* While the child lives, each write moves the parent to a new page. */
    require(pipe(alive) == 0, "pipe");
    pid_t child = fork();
    if (child == 0) {
        close(alive[1]);
        _exit(read(alive[0], &round, 1) != 0 || in[1] != value(round, 0, 1));
    }
    run_calls(in, out, count, ++round);
    int status;
    close(alive[0]), close(alive[1]);
    require(waitpid(child, &status, 0) == child && status == 0, "the child's copy");
    munmap(in, room);

    for (int i = 0; i < 2; i++) {
        in = malloc(room);
        run_calls(in, in + count * size, count, ++round);
        free(in);
    }
}

int main(int argc, char **argv)
{
    require(ct_group_join(&group) == CT_OK, "join");
    rank = ct_group_rank(group);
    size = ct_group_size(group);
    for (int i = 1; i < argc; i++)
        run_rounds(strtoul(argv[i], NULL, 10) / sizeof(int32_t));
    ct_group_destroy(group);
    return 0;
}
