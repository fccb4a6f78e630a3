/* What timing.c needs from a contestant. Any failure ends the program. */
#ifndef TESTS_PERF_PEERS_LIBRARY_H
#define TESTS_PERF_PEERS_LIBRARY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum operation {
    ALLREDUCE,
    ALLGATHER,
    REDUCE_SCATTER,
    BROADCAST,
    ALLTOALL
};

#ifdef NATIVE
#include <colltopo.h>

static ct_group *group;

static void must(ct_status status)
{
    if (status == CT_OK)
        return;
    fprintf(stderr, "%s\n", ct_last_error());
    exit(1);
}

static void library_open(int *rank, int *ranks)
{
    must(ct_group_join(&group));
    *rank = ct_group_rank(group);
    *ranks = ct_group_size(group);
}

static void library_close(void)
{
    ct_group_destroy(group);
}

static int64_t library_max(int64_t value)
{
    must(ct_allreduce(group, &value, &value, 1, CT_INT64, CT_MAX, NULL));
    return value;
}

static void library_run(enum operation operation, float *in, float *out, size_t count, size_t part)
{
    if (operation == ALLREDUCE)
        must(ct_allreduce(group, in, out, count, CT_FLOAT32, CT_SUM, NULL));
    else if (operation == ALLGATHER)
        must(ct_allgather(group, in, out, part, CT_FLOAT32, NULL));
    else if (operation == REDUCE_SCATTER)
        must(ct_reduce_scatter(group, in, out, part, CT_FLOAT32, CT_SUM, NULL));
    else if (operation == BROADCAST)
        must(ct_broadcast(group, in, count, CT_FLOAT32, 0, NULL));
    else
        must(ct_alltoall(group, in, out, part, CT_FLOAT32, NULL));
}

#elif defined(BARE_SOCKET)
#include "tests/perf/peers/bare_socket.h"

#else
#include <mpi.h>

static void library_open(int *rank, int *ranks)
{
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, rank);
    MPI_Comm_size(MPI_COMM_WORLD, ranks);
}

static void library_close(void)
{
    MPI_Finalize();
}

static int64_t library_max(int64_t value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);
    return value;
}

static void library_run(enum operation operation, float *in, float *out, size_t count, size_t part)
{
    if (operation == ALLREDUCE)
        MPI_Allreduce(in, out, (int)count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    else if (operation == ALLGATHER)
        MPI_Allgather(in, (int)part, MPI_FLOAT, out, (int)part, MPI_FLOAT, MPI_COMM_WORLD);
    else if (operation == REDUCE_SCATTER)
        MPI_Reduce_scatter_block(in, out, (int)part, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    else if (operation == BROADCAST)
        MPI_Bcast(in, (int)count, MPI_FLOAT, 0, MPI_COMM_WORLD);
    else
        MPI_Alltoall(in, (int)part, MPI_FLOAT, out, (int)part, MPI_FLOAT, MPI_COMM_WORLD);
}
#endif

#endif
