/* differential SEED CASES: makes random collective calls, and prints a digest of every rank's
 * memory after each. The output must not depend on who ran the calls. */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cases.h"

#define MAX_RANKS 64

static struct test test;

/* MPI_X, or on some ranks MPI_X_c. */
#if MPI_VERSION >= 4
#define CALL(name, ...) (test.large ? MPI_##name##_c(__VA_ARGS__) : MPI_##name(__VA_ARGS__))
#else
#define CALL(name, ...) MPI_##name(__VA_ARGS__)
#endif

static const void *source(struct buffer buffer, bool in_place)
{
    return in_place ? MPI_IN_PLACE : buffer.data;
}

/* After a reduce-scatter in place, MPI leaves the rest of the buffer undefined. */
static void forget_rest(struct buffer buffer, int kept, int all)
{
    memset(buffer.data + (size_t)kept * buffer.extent, 0, (size_t)(all - kept) * buffer.extent);
}

static void allreduce(void)
{
    struct reduction r = pick_reduction(&test);
    struct buffer in = make_operands(&test, r, test.count);
    struct buffer out = make_operands(&test, r, test.count);
    CALL(Allreduce, source(in, test.in_place), out.data, test.count, r.type, r.op, test.comm);
}

static void reduce(void)
{
    struct reduction r = pick_reduction(&test);
    struct buffer in = make_operands(&test, r, test.count);
    struct buffer out = make_operands(&test, r, test.count);
    bool root = test.rank == test.root;
    /* MPICH 4.0 crashes on a long reduce in place at any root but 0. */
    bool in_place = root && test.in_place && (test.root == 0 || test.count < 100);
    CALL(Reduce, source(in, in_place), root ? out.data : NULL, test.count, r.type, r.op, test.root,
         test.comm);
}

static void reduce_scatter_block(void)
{
    struct reduction r = pick_reduction(&test);
    int all = test.count * test.size;
    struct buffer in = make_operands(&test, r, all), out = make_operands(&test, r, all);
    CALL(Reduce_scatter_block, source(in, test.in_place), out.data, test.count, r.type, r.op,
         test.comm);
    if (test.in_place)
        forget_rest(out, test.count, all);
}

static void reduce_scatter(void)
{
    struct reduction r = pick_reduction(&test);
    int counts[MAX_RANKS] = {0}, all = 0;
    for (int rank = 0; rank < test.size; rank++)
        all += counts[rank] = pick(&test.shared, 3) ? pick(&test.shared, test.count + 1) : 0;
    struct buffer in = make_operands(&test, r, all), out = make_operands(&test, r, all);
#if MPI_VERSION >= 4
    MPI_Count wide[MAX_RANKS];
    for (int rank = 0; rank < test.size; rank++)
        wide[rank] = counts[rank];
    if (test.large)
        MPI_Reduce_scatter_c(source(in, test.in_place), out.data, wide, r.type, r.op, test.comm);
    else
#endif
        MPI_Reduce_scatter(source(in, test.in_place), out.data, counts, r.type, r.op, test.comm);
    if (test.in_place)
        forget_rest(out, counts[test.rank], all);
}

static void bcast(void)
{
    struct buffer data = make_quads(&test, test.count);
    CALL(Bcast, data.data, test.count * data.per_quad, data.type, test.root, test.comm);
}

#define ARGUMENTS(buffer, pointer) pointer, test.count *(buffer).per_quad, (buffer).type

static void allgather(void)
{
    struct buffer in = make_quads(&test, test.count);
    struct buffer out = make_quads(&test, test.count * test.size);
    if (test.in_place)
        CALL(Allgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, ARGUMENTS(out, out.data), test.comm);
    else
        CALL(Allgather, ARGUMENTS(in, in.data), ARGUMENTS(out, out.data), test.comm);
}

static void gather(void)
{
    struct buffer in = make_quads(&test, test.count);
    struct buffer out = make_quads(&test, test.count * test.size);
    if (test.rank != test.root)
        CALL(Gather, ARGUMENTS(in, in.data), NULL, 0, MPI_DATATYPE_NULL, test.root, test.comm);
    else
        CALL(Gather, ARGUMENTS(in, source(in, test.in_place)), ARGUMENTS(out, out.data), test.root,
             test.comm);
}

static void scatter(void)
{
    struct buffer in = make_quads(&test, test.count * test.size);
    struct buffer out = make_quads(&test, test.count);
    if (test.rank != test.root)
        CALL(Scatter, NULL, 0, MPI_DATATYPE_NULL, ARGUMENTS(out, out.data), test.root, test.comm);
    else
        CALL(Scatter, ARGUMENTS(in, in.data), ARGUMENTS(out, (void *)source(out, test.in_place)),
             test.root, test.comm);
}

static void alltoall(void)
{
    struct buffer in = make_quads(&test, test.count * test.size);
    struct buffer out = make_quads(&test, test.count * test.size);
    CALL(Alltoall, ARGUMENTS(in, source(in, test.in_place)), ARGUMENTS(out, out.data), test.comm);
}

static void alltoallv(void)
{
    static int quads[MAX_RANKS][MAX_RANKS];
    for (int from = 0; from < test.size; from++) {
        for (int to = 0; to < test.size; to++) {
            int count = pick(&test.shared, 4) ? pick(&test.shared, test.count + 1) : 0;
            quads[from][to] = test.in_place && to < from ? quads[to][from] : count;
        }
    }
    int slot = test.count + 1;
    struct buffer in = make_quads(&test, slot * test.size);
    struct buffer out = make_quads(&test, slot * test.size);
    /* Parts lie apart. Those sent go backward from the last slot, at negative displacements. */
    in.data += (MPI_Aint)slot * (test.size - 1) * in.per_quad * in.extent;
    int arrays[4][MAX_RANKS];
    for (int peer = 0; peer < test.size; peer++) {
        arrays[0][peer] = quads[test.rank][peer] * in.per_quad;
        arrays[1][peer] = -peer * slot * in.per_quad;
        arrays[2][peer] = quads[peer][test.rank] * out.per_quad;
        arrays[3][peer] = (peer + 1) % test.size * slot * out.per_quad;
    }
#if MPI_VERSION >= 4
    MPI_Count wide[4][MAX_RANKS];
    for (int i = 0; i < 4 * test.size; i++)
        wide[i % 4][i / 4] = arrays[i % 4][i / 4];
    if (test.large)
        MPI_Alltoallv_c(source(in, test.in_place), wide[0], (MPI_Aint *)wide[1], in.type, out.data,
                        wide[2], (MPI_Aint *)wide[3], out.type, test.comm);
    else
#endif
        MPI_Alltoallv(source(in, test.in_place), arrays[0], arrays[1], in.type, out.data, arrays[2],
                      arrays[3], out.type, test.comm);
}

static void barrier(void)
{
    MPI_Barrier(test.comm);
}

static const struct {
    const char *name;
    void (*run)(void);
} collectives[] = {
    {"allreduce", allreduce},
    {"reduce", reduce},
    {"reduce_scatter_block", reduce_scatter_block},
    {"reduce_scatter", reduce_scatter},
    {"bcast", bcast},
    {"allgather", allgather},
    {"gather", gather},
    {"scatter", scatter},
    {"alltoall", alltoall},
    {"alltoallv", alltoallv},
    {"barrier", barrier},
};

static uint64_t run_case(int number, const MPI_Comm *comms, char *title, size_t room)
{
    static const int limits[] = {1, 4, 4, 100, 100, 100, 3000, 40000};
    int which = pick(&test.shared, 4), kind = number % LENGTH(collectives);
    test.comm = comms[which];
    MPI_Comm_rank(test.comm, &test.rank);
    MPI_Comm_size(test.comm, &test.size);
    test.root = pick(&test.shared, test.size);
    test.count = pick(&test.shared, limits[pick(&test.shared, LENGTH(limits))]);
    test.in_place = pick(&test.shared, 3) == 0;
    test.large = pick(&test.own, 2);
    test.note[0] = '\0';
    collectives[kind].run();
    snprintf(title, room, "%d %s comm=%d count=%d root=%d in_place=%d%s", number,
             collectives[kind].name, which, test.count, test.root, test.in_place, test.note);
    return digest_and_free(&test);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank, size, cases = atoi(argv[2]);
    MPI_Comm comms[4] = {MPI_COMM_WORLD};
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[1]);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comms[2]);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &comms[3]);
    char(*titles)[160] = calloc(cases, sizeof *titles);
    uint64_t *digests = calloc((size_t)cases * (size + 1), sizeof *digests), *all = digests + cases;
    for (int number = 0; number < cases; number++) {
        test.shared = strtoull(argv[1], NULL, 10) << 32 | number;
        test.own = test.shared + ((uint64_t)(rank + 1) << 20);
        digests[number] = run_case(number, comms, titles[number], sizeof *titles);
    }
    MPI_Request request; /* non-blocking, so that the MPI library itself does it */
    MPI_Igather(digests, cases, MPI_UINT64_T, all, cases, MPI_UINT64_T, 0, MPI_COMM_WORLD,
                &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int number = 0; rank == 0 && number < cases; number++) {
        printf("%s:", titles[number]);
        for (int peer = 0; peer < size; peer++)
            printf(" %08x", (unsigned)(all[peer * cases + number] >> 32));
        printf("\n");
    }
    for (int i = 1; i < 4; i++)
        MPI_Comm_free(&comms[i]);
    free(digests);
    free(titles);
    return MPI_Finalize();
}
