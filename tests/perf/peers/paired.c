/* Usage: paired COLLECTIVE,... BYTES,... TURNS
 *
 * Times an MPI library's collectives with and without the preloaded adapter, in turns within one
 * job, since two jobs differ by more than the gap in question. Prints "pair COLLECTIVE BYTES", and
 * the seconds of a call: through the adapter, in the library, and in the library once more. Each is
 * the mean over ranks and calls, as in the OSU benchmarks, of the median turn. */
#include <dlfcn.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>

#include "runtime/telemetry/median.h"
#include "topo/base/array.h"

#define WORLD MPI_COMM_WORLD
#define TURN_SECONDS 0.002
#define MOST_TURNS 99
#define MOST_RANKS 64
#define SIDES 3

static int rank, size, counts[MOST_RANKS], offsets[MOST_RANKS];
static float *in, *out;
static void *library;

/* Calls MPI_NAME if that is `name`: the adapter's on side 0, and otherwise the library's. */
#define TRY(NAME, ...)                                                                             \
    if (!strcmp(name, #NAME)) {                                                                    \
        __typeof__(MPI_##NAME) *function = side ? dlsym(library, "MPI_" #NAME) : MPI_##NAME;       \
        for (int call = 0; call < calls; call++) {                                                 \
            barrier(WORLD);                                                                        \
            seconds -= MPI_Wtime();                                                                \
            function(__VA_ARGS__);                                                                 \
            seconds += MPI_Wtime();                                                                \
        }                                                                                          \
    }

static double time_turn(const char *name, int side, int all, int calls)
{
    __typeof__(MPI_Barrier) *barrier = dlsym(library, "MPI_Barrier");
    __typeof__(MPI_Allreduce) *allreduce = dlsym(library, "MPI_Allreduce");
    MPI_Datatype type = MPI_FLOAT;
    int part = MAX(all / size, 1);
    double seconds = 0;
    for (int peer = 0; peer < size; peer++) {
        counts[peer] = part;
        offsets[peer] = peer * part;
    }
    TRY(Allreduce, in, out, all, type, MPI_SUM, WORLD)
    TRY(Reduce, in, out, all, type, MPI_SUM, 0, WORLD)
    TRY(Reduce_scatter, in, out, counts, type, MPI_SUM, WORLD)
    TRY(Reduce_scatter_block, in, out, part, type, MPI_SUM, WORLD)
    TRY(Bcast, in, all, type, 0, WORLD)
    TRY(Allgather, in, part, type, out, part, type, WORLD)
    TRY(Allgatherv, in, part, type, out, counts, offsets, type, WORLD)
    TRY(Gather, in, part, type, out, part, type, 0, WORLD)
    TRY(Gatherv, in, part, type, out, counts, offsets, type, 0, WORLD)
    TRY(Scatter, in, part, type, out, part, type, 0, WORLD)
    TRY(Scatterv, in, counts, offsets, type, out, part, type, 0, WORLD)
    TRY(Alltoall, in, part, type, out, part, type, WORLD)
    TRY(Alltoallv, in, counts, offsets, type, out, counts, offsets, type, WORLD)
    TRY(Barrier, WORLD)
    allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    return seconds / size / calls;
}

static void time_size(const char *name, int bytes, int turns)
{
    double times[SIDES][MOST_TURNS];
    int count = bytes / (int)sizeof *in;
    time_turn(name, 1, count, 1);
    double fitting = TURN_SECONDS / time_turn(name, 1, count, 2);
    int calls = (int)MIN(MAX(fitting, 2), 500);
    for (int turn = 0; turn < turns; turn++)
        for (int side = 0; side < SIDES; side++)
            times[(side + turn) % SIDES][turn] =
                time_turn(name, (side + turn) % SIDES, count, calls);
    if (rank == 0)
        printf("pair %s %d %g %g %g\n", name, bytes, sort_for_median(times[0], turns),
               sort_for_median(times[1], turns), sort_for_median(times[2], turns));
}

int main(int argc, char **argv)
{
    Dl_info place;
    cpu_set_t own = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (argc != 4 || size > MOST_RANKS || !dladdr(dlsym(RTLD_NEXT, "MPI_Wtime"), &place))
        return fputs("Usage: paired COLLECTIVE,... BYTES,... TURNS\n", stderr), 2;
    library = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    CPU_SET(rank, &own);
    sched_setaffinity(0, sizeof own, &own);
    for (char *name; (name = strsep(&argv[1], ","));) {
        for (char *list = argv[2]; *list; list += *list == ',') {
            int bytes = (int)strtol(list, &list, 10);
            size_t room = (size_t)bytes + size * sizeof *in;
            in = memset(aligned_alloc(4096, roundup(room, 4096)), 0, room);
            out = memset(aligned_alloc(4096, roundup(room, 4096)), 0, room);
            time_size(name, bytes, MIN((int)strtol(argv[3], NULL, 10), MOST_TURNS));
            free(in);
            free(out);
            if (!strcmp(name, "Barrier"))
                break;
        }
    }
    return MPI_Finalize();
}
