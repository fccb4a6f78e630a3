/* Counts and times of one kind of call. One thread adds, and any may read meanwhile. */
#ifndef RUNTIME_REPORT_RECORDING_TALLY_H
#define RUNTIME_REPORT_RECORDING_TALLY_H

#include <stdatomic.h>

#include "runtime/report/model/record.h"

#define TALLY_BIN_BITS 4 /* 16 bins to a doubling: a quantile is right within 3% */
#define TALLY_TIME_BITS 44
#define TALLY_BINS ((TALLY_TIME_BITS - TALLY_BIN_BITS + 1) << TALLY_BIN_BITS)

struct tally {
    enum collective collective;
    int ranks;
    int size_class;
    struct tally *next;
    _Atomic uint64_t calls, bytes, nanoseconds, longest;
    _Atomic uint64_t bins[TALLY_BINS];
};

void tally_add(struct tally *tally, uint64_t bytes, uint64_t nanoseconds);

/* Adds all of `from` to the tally of its kind in `list`, which it makes if need be. Returns 0, or
 * -1 without memory. */
int tally_merge(struct tally **list, const struct tally *from);
void tally_free_list(struct tally *list);

struct operation tally_summarise(const struct tally *tally);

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
