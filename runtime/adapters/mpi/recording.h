/* In a job with a report: time spent anywhere in MPI is waiting, not computation, and messages are
 * counted by peer. */
#ifndef RUNTIME_ADAPTERS_MPI_RECORDING_H
#define RUNTIME_ADAPTERS_MPI_RECORDING_H

#include "runtime/adapters/mpi/native/route.h"

enum recording_state {
    RECORDING_UNDECIDED,
    RECORDING_OFF,
    RECORDING_ON,
};

extern _Atomic enum recording_state recording_state;

static inline bool recording_may_be_on(void)
{
    return atomic_load_explicit(&recording_state, memory_order_relaxed) != RECORDING_OFF;
}

/* These bracket a call. The first returns whether the second is due, which returns `status`. */
bool recording_begin(const struct route *route);
int recording_end(bool polls, int status);

/* Folded at compile time. */
#define RECORDING_POLLS(name)                                                                      \
    (__builtin_strstr(name, "_Test") || __builtin_strstr(name, "_test") ||                         \
     __builtin_strstr(name, "_Iprobe") || __builtin_strstr(name, "_Improbe") ||                    \
     __builtin_strstr(name, "_get_status"))

/* For persistent requests, before the library sees them. */
void recording_note_start(const struct route *route, int count, const void *requests);
void recording_note_free(const struct route *route, const void *request);

#endif
