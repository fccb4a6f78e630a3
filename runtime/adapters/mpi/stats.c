#include "runtime/adapters/mpi/stats.h"

#include <stdatomic.h>

#include "runtime/adapters/mpi/options.h"
#include "topo/base/error.h"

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
    [PASS_SIZES_DIFFER] = "passed: ranks have given different sizes",
    [PASS_INVALID] = "passed: invalid argument",
    [PASS_GPU] = "passed: communicator carries GPU memory",
    [PASS_NO_MEMORY] = "passed: no memory to pack the data",
    [PASS_UNSERVED] = "passed: the runtime has no such collective",
    [PASS_FASTER] = "passed: the library is faster",
    [PASS_TRIAL] = "passed: to time the library",
    [PASS_LITTLE_USED] = "passed: one of many communicators, and little used",
    [PASS_NO_GROUP_YET] = "passed: no blocking collective came before",
    [PASS_NO_PROGRESS] = "passed: only the library can advance it in the background",
};

static atomic_ulong counts[MPI_FORMS * MPI_CALL_KINDS][VERDICTS];

void stats_count(const struct mpi_call *call, enum verdict verdict)
{
    if (mpi_options.stats)
        atomic_fetch_add_explicit(&counts[call->form * MPI_CALL_KINDS + call->kind][verdict], 1,
                                  memory_order_relaxed);
}

void stats_print(void)
{
    unsigned long served = 0, all = 0;
    for (int row = 0; row < MPI_FORMS * MPI_CALL_KINDS; row++) {
        served += counts[row][SERVE];
        for (int verdict = 0; verdict < VERDICTS; verdict++)
            all += counts[row][verdict];
    }
    say("served %lu of this rank's %lu MPI collective calls", served, all);
    for (int row = 0; row < MPI_FORMS * MPI_CALL_KINDS; row++) {
        for (int verdict = 0; verdict < VERDICTS; verdict++) {
            unsigned long count = counts[row][verdict];
            if (count)
                say("  %-24s %10lu %s",
                    prototypes[row % MPI_CALL_KINDS].names[row / MPI_CALL_KINDS], count,
                    outcomes[verdict]);
        }
    }
}
