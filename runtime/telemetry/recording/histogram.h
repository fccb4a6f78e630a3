/* Counts and times of one kind of call. One thread adds, and any may read meanwhile. */
#ifndef RUNTIME_TELEMETRY_RECORDING_HISTOGRAM_H
#define RUNTIME_TELEMETRY_RECORDING_HISTOGRAM_H

#include <stdatomic.h>

#include "runtime/telemetry/model/record.h"

#define HISTOGRAM_BIN_BITS 4 /* 16 bins to a doubling: a quantile is right within 3% */
#define HISTOGRAM_TIME_BITS 44
#define HISTOGRAM_BINS ((HISTOGRAM_TIME_BITS - HISTOGRAM_BIN_BITS + 1) << HISTOGRAM_BIN_BITS)

struct histogram {
    enum collective collective;
    int ranks, hosts;
    int size_class;
    struct histogram *next;
    _Atomic uint64_t calls, bytes, nanoseconds, longest;
    _Atomic uint64_t bins[HISTOGRAM_BINS];
};

void histogram_add(struct histogram *histogram, uint64_t bytes, uint64_t nanoseconds);

/* Adds each histogram of `from` to that of its kind in `list`, which it makes if need be. Returns
 * 0, or -1 without memory. */
int histogram_merge_list(struct histogram **list, const struct histogram *from);
void histogram_free_list(struct histogram *list);

struct operation histogram_summarise(const struct histogram *histogram);

/* For counters with one writer: a locked instruction would wait for the collective's last stores
 * to reach the other cores. */
static inline uint64_t counter_get(const _Atomic uint64_t *counter)
{
    return atomic_load_explicit(counter, memory_order_relaxed);
}

static inline void counter_set(_Atomic uint64_t *counter, uint64_t value)
{
    atomic_store_explicit(counter, value, memory_order_relaxed);
}

static inline void counter_add(_Atomic uint64_t *counter, uint64_t amount)
{
    counter_set(counter, counter_get(counter) + amount);
}

#endif
