/* differential SEED CASES FORMS: makes random collective calls, blocking and with more forms also
 * non-blocking and persistent, and prints a digest of every rank's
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

static MPI_Request request;

/* The call in the case's form. In place, a second start would see the first one's results. */
#if MPI_VERSION >= 4
#define PERSIST(name, suffix, ...)                                                                 \
    start_twice(MPI_##name##_init##suffix(__VA_ARGS__, MPI_INFO_NULL, &request))
#else
#define PERSIST(name, suffix, ...) MPI_##name##suffix(__VA_ARGS__)
#endif
#define FORM(name, other_name, suffix, ...)                                                        \
    (test.form == 0   ? (void)MPI_##name##suffix(__VA_ARGS__)                                      \
     : test.form == 1 ? (void)(MPI_##other_name##suffix(__VA_ARGS__, &request),                    \
                               MPI_Wait(&request, MPI_STATUS_IGNORE))                              \
                      : (void)PERSIST(name, suffix, __VA_ARGS__))

/* MPI_X, or on some ranks MPI_X_c. ARRAY(i) among the arguments is that of `arrays`. */
static int arrays[4][MAX_RANKS];
#define ARRAY(index) (const void *)(test.large ? (void *)widen(index) : arrays[index])
#if MPI_VERSION >= 4
#define CALL(name, other_name, ...)                                                                \
    (test.large ? FORM(name, other_name, _c, __VA_ARGS__) : FORM(name, other_name, , __VA_ARGS__))
#else
#define CALL(name, other_name, ...) FORM(name, other_name, , __VA_ARGS__)
#endif

static MPI_Count *widen(int index)
{
    static MPI_Count wide[4][MAX_RANKS];
    for (int rank = 0; rank < test.size; rank++)
        wide[index][rank] = arrays[index][rank];
    return wide[index];
}

#if MPI_VERSION >= 4
static void start_twice(int status)
{
    for (int i = 0; status == MPI_SUCCESS && i < (test.in_place ? 1 : 2); i++) {
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
}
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
    CALL(Allreduce, Iallreduce, source(in, test.in_place), out.data, test.count, r.type, r.op,
         test.comm);
}

static void reduce(void)
{
    struct reduction r = pick_reduction(&test);
    struct buffer in = make_operands(&test, r, test.count);
    struct buffer out = make_operands(&test, r, test.count);
    bool root = test.rank == test.root;
    /* MPICH 4.0 crashes on a long reduce in place at any root but 0. */
    bool in_place = root && test.in_place && (test.root == 0 || test.count < 100);
    CALL(Reduce, Ireduce, source(in, in_place), root ? out.data : NULL, test.count, r.type, r.op,
         test.root, test.comm);
}

static void reduce_scatter_block(void)
{
    struct reduction r = pick_reduction(&test);
    int all = test.count * test.size;
    struct buffer in = make_operands(&test, r, all), out = make_operands(&test, r, all);
    CALL(Reduce_scatter_block, Ireduce_scatter_block, source(in, test.in_place), out.data,
         test.count, r.type, r.op, test.comm);
    if (test.in_place)
        forget_rest(out, test.count, all);
}

static void reduce_scatter(void)
{
    struct reduction r = pick_reduction(&test);
    int *counts = arrays[0], all = 0;
    for (int rank = 0; rank < test.size; rank++)
        all += counts[rank] = pick(&test.shared, 3) ? pick(&test.shared, test.count + 1) : 0;
    struct buffer in = make_operands(&test, r, all), out = make_operands(&test, r, all);
    CALL(Reduce_scatter, Ireduce_scatter, source(in, test.in_place), out.data, ARRAY(0), r.type,
         r.op, test.comm);
    if (test.in_place)
        forget_rest(out, counts[test.rank], all);
}

static void bcast(void)
{
    struct buffer data = make_quads(&test, test.count);
    CALL(Bcast, Ibcast, data.data, test.count * data.per_quad, data.type, test.root, test.comm);
}

#define ARGUMENTS(buffer, pointer) pointer, test.count *(buffer).per_quad, (buffer).type

static void allgather(void)
{
    struct buffer in = make_quads(&test, test.count);
    struct buffer out = make_quads(&test, test.count * test.size);
    if (test.in_place)
        CALL(Allgather, Iallgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, ARGUMENTS(out, out.data),
             test.comm);
    else
        CALL(Allgather, Iallgather, ARGUMENTS(in, in.data), ARGUMENTS(out, out.data), test.comm);
}

static void gather(void)
{
    struct buffer in = make_quads(&test, test.count);
    struct buffer out = make_quads(&test, test.count * test.size);
    if (test.rank != test.root)
        CALL(Gather, Igather, ARGUMENTS(in, in.data), NULL, 0, MPI_DATATYPE_NULL, test.root,
             test.comm);
    else
        CALL(Gather, Igather, ARGUMENTS(in, source(in, test.in_place)), ARGUMENTS(out, out.data),
             test.root, test.comm);
}

static void scatter(void)
{
    struct buffer in = make_quads(&test, test.count * test.size);
    struct buffer out = make_quads(&test, test.count);
    if (test.rank != test.root)
        CALL(Scatter, Iscatter, NULL, 0, MPI_DATATYPE_NULL, ARGUMENTS(out, out.data), test.root,
             test.comm);
    else
        CALL(Scatter, Iscatter, ARGUMENTS(in, in.data),
             ARGUMENTS(out, (void *)source(out, test.in_place)), test.root, test.comm);
}

static void alltoall(void)
{
    struct buffer in = make_quads(&test, test.count * test.size);
    struct buffer out = make_quads(&test, test.count * test.size);
    CALL(Alltoall, Ialltoall, ARGUMENTS(in, source(in, test.in_place)), ARGUMENTS(out, out.data),
         test.comm);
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
    for (int peer = 0; peer < test.size; peer++) {
        arrays[0][peer] = quads[test.rank][peer] * in.per_quad;
        arrays[1][peer] = -peer * slot * in.per_quad;
        arrays[2][peer] = quads[peer][test.rank] * out.per_quad;
        arrays[3][peer] = (peer + 1) % test.size * slot * out.per_quad;
    }
    CALL(Alltoallv, Ialltoallv, source(in, test.in_place), ARRAY(0), ARRAY(1), in.type, out.data,
         ARRAY(2), ARRAY(3), out.type, test.comm);
}

/* Parts of any length, apart and out of order. Returns this rank's quads. */
static int lay_out(struct buffer all)
{
    int own = 0;
    for (int peer = 0; peer < test.size; peer++) {
        int quads = pick(&test.shared, 4) ? pick(&test.shared, test.count + 1) : 0;
        arrays[0][peer] = quads * all.per_quad;
        arrays[1][peer] = (peer + 1) % test.size * (test.count + 1) * all.per_quad;
        own = peer == test.rank ? quads : own;
    }
    return own;
}

static void allgatherv(void)
{
    struct buffer in = make_quads(&test, test.count),
                  out = make_quads(&test, (test.count + 1) * test.size);
    int count = lay_out(out) * in.per_quad;
    CALL(Allgatherv, Iallgatherv, source(in, test.in_place), count, in.type, out.data, ARRAY(0),
         ARRAY(1), out.type, test.comm);
}

static void gatherv(void)
{
    struct buffer in = make_quads(&test, test.count),
                  out = make_quads(&test, (test.count + 1) * test.size);
    int count = lay_out(out) * in.per_quad;
    if (test.rank != test.root)
        CALL(Gatherv, Igatherv, in.data, count, in.type, NULL, NULL, NULL, MPI_INT, test.root,
             test.comm);
    else
        CALL(Gatherv, Igatherv, source(in, test.in_place), count, in.type, out.data, ARRAY(0),
             ARRAY(1), out.type, test.root, test.comm);
}

static void scatterv(void)
{
    struct buffer in = make_quads(&test, (test.count + 1) * test.size),
                  out = make_quads(&test, test.count);
    int count = lay_out(in) * out.per_quad;
    if (test.rank != test.root)
        CALL(Scatterv, Iscatterv, NULL, NULL, NULL, MPI_INT, out.data, count, out.type, test.root,
             test.comm);
    else
        CALL(Scatterv, Iscatterv, in.data, ARRAY(0), ARRAY(1), in.type,
             (void *)source(out, test.in_place), count, out.type, test.root, test.comm);
}

static void barrier(void)
{
    FORM(Barrier, Ibarrier, , test.comm);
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
    {"allgatherv", allgatherv},
    {"gatherv", gatherv},
    {"scatterv", scatterv},
    {"barrier", barrier},
};

static uint64_t run_case(int number, int forms, const MPI_Comm *comms, char *title, size_t room)
{
    static const int limits[] = {1, 4, 4, 100, 100, 100, 3000, 40000};
    int which = pick(&test.shared, 4), kind = number % LENGTH(collectives);
    test.comm = comms[which];
    MPI_Comm_rank(test.comm, &test.rank);
    MPI_Comm_size(test.comm, &test.size);
    test.root = pick(&test.shared, test.size);
    test.count = pick(&test.shared, limits[pick(&test.shared, LENGTH(limits))]);
    test.in_place = pick(&test.shared, 3) == 0;
    test.large = pick(&test.own, 2) && MPI_VERSION >= 4;
    test.form = pick(&test.shared, forms);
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
        digests[number] = run_case(number, atoi(argv[3]), comms, titles[number], sizeof *titles);
    }
    MPI_Isend(digests, cases, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD, &request);
    for (int peer = 0; rank == 0 && peer < size; peer++)
        MPI_Recv(all + (size_t)peer * cases, cases, MPI_UINT64_T, peer, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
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
