/* A GPU can set a flag but cannot wake a thread, so the host polls. */
#ifndef RUNTIME_COLL_CUDA_PROXY_BACKOFF_H
#define RUNTIME_COLL_CUDA_PROXY_BACKOFF_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/param.h>

#include "topo/base/clock.h"

#define BACKOFF_SPIN (200 * MICROSECOND)
#define BACKOFF_LONGEST MILLISECOND

/* Pauses a wait that began at `since`: at first hardly, then for a 16th of its age. */
static inline void back_off(int64_t since)
{
    int64_t age = clock_now() - since;
    if (age < BACKOFF_SPIN)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = MIN(age / 16, BACKOFF_LONGEST)}, NULL);
}

/* Counters wrap, as they do for the GPU. */
static inline bool has_reached(const _Atomic uint32_t *counter, uint32_t ticket)
{
    return (int32_t)(atomic_load_explicit(counter, memory_order_acquire) - ticket) >= 0;
}

#endif
