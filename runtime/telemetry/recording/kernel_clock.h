/* For how long a GPU has run none of NCCL's kernels, on its own clock. A rank waits for the others
 * inside those kernels, so the rest of the time is its computation. Thread-safe. */
#ifndef RUNTIME_TELEMETRY_RECORDING_KERNEL_CLOCK_H
#define RUNTIME_TELEMETRY_RECORDING_KERNEL_CLOCK_H

#include <pthread.h>

#include "runtime/telemetry/recording/timeline.h"

#define RECENT_SPANS 256

struct kernel_span {
    int64_t start, end;
};

/* Kernels of different communicators overlap, and are heard of out of order. So the latest spans
 * with any kernel are kept, apart and in order, in a ring. */
struct kernel_clock {
    pthread_mutex_t lock;
    int64_t origin;
    int64_t covered; /* by all spans so far */
    int64_t floor;   /* the end of the last span that has left the ring */
    size_t first, end;
    struct kernel_span spans[RECENT_SPANS];
    struct growing_timeline by_time;
};

/* `clock` starts zeroed. */
void kernel_clock_init(struct kernel_clock *clock);

/* Adds a kernel. Unless `mark` is NULL, it gets the clocks at that kernel's end. */
void kernel_clock_add(struct kernel_clock *clock, struct kernel_span kernel, struct mark *mark);

/* Adds the timeline that is BY_TIME. Returns 0, or -1 without memory. */
int kernel_clock_copy_timeline(struct kernel_clock *clock, struct record *record);

#endif
