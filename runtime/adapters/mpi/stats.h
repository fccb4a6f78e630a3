/* How many calls were served, and why the others went to the MPI library. */
#ifndef RUNTIME_ADAPTERS_MPI_STATS_H
#define RUNTIME_ADAPTERS_MPI_STATS_H

#include "runtime/adapters/mpi/call.h"

enum verdict {
    SERVE,
    PASS_OFF,
    PASS_UNKNOWN_MPI,
    PASS_NO_WORLD,
    PASS_INTER,
    PASS_SINGLE,
    PASS_OTHER_JOB,
    PASS_NO_GROUP,
    PASS_BEING_FREED,
    PASS_OPERATION,
    PASS_EMPTY,
    PASS_SIZES_DIFFER,
    PASS_INVALID,
    PASS_GPU,
    PASS_NO_MEMORY,
    PASS_UNSERVED,
    PASS_FASTER,
    PASS_TRIAL,
    PASS_LITTLE_USED,
    PASS_NO_GROUP_YET,
    PASS_NO_PROGRESS,
    VERDICTS
};

/* Does nothing unless the user asked for them. */
void stats_count(const struct mpi_call *call, enum verdict verdict);
void stats_print(void);

#endif
