#include "runtime/adapters/mpi/stats.h"

#include <stdatomic.h>

#include "topo/base/error.h"

#define NAME(kind, text) [kind] = (text),
static const char *const names[MPI_CALL_KINDS] = {MPI_COLLECTIVE_NAMES(NAME)};

static const char *const outcomes[VERDICTS] = {
    [SERVE] = "served",
    [PASS_OFF] = "passed: turned off by COLL_TOPO_MPI",
    [PASS_UNKNOWN_MPI] = "passed: unknown MPI library",
    [PASS_NO_WORLD] = "passed: outside MPI_Init and MPI_Finalize",
    [PASS_INTER] = "passed: inter-communicator",
    [PASS_SINGLE] = "passed: communicator of one rank",
    [PASS_OTHER_JOB] = "passed: communicator spans several jobs",
    [PASS_NO_GROUP] = "passed: the runtime cannot serve this communicator",
    [PASS_BEING_FREED] = "passed: communicator being freed",
    [PASS_OPERATION] = "passed: operation or its datatype not supported",
    [PASS_EMPTY] = "passed: no data",
    [PASS_INVALID] = "passed: invalid argument",
    [PASS_GPU] = "passed: communicator carries GPU memory",
    [PASS_SMALL_NEAR_GPU] = "passed: small message on a machine with GPUs",
    [PASS_NO_MEMORY] = "passed: no memory to pack the data",
};

static atomic_ulong counts[MPI_CALL_KINDS][VERDICTS];

void stats_count(enum mpi_collective kind, enum verdict verdict)
{
    atomic_fetch_add_explicit(&counts[kind][verdict], 1, memory_order_relaxed);
}

void stats_print(void)
{
    unsigned long served = 0, all = 0;
    for (int kind = 0; kind < MPI_CALL_KINDS; kind++) {
        served += counts[kind][SERVE];
        for (int verdict = 0; verdict < VERDICTS; verdict++)
            all += counts[kind][verdict];
    }
    say("served %lu of this rank's %lu MPI collective calls", served, all);
    for (int kind = 0; kind < MPI_CALL_KINDS; kind++) {
        for (int verdict = 0; verdict < VERDICTS; verdict++) {
            unsigned long count = counts[kind][verdict];
            if (count)
                say("  %-24s %10lu %s", names[kind], count, outcomes[verdict]);
        }
    }
}
