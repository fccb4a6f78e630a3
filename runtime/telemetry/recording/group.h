/* What one rank has measured in one group or communicator. */
#ifndef RUNTIME_TELEMETRY_RECORDING_GROUP_H
#define RUNTIME_TELEMETRY_RECORDING_GROUP_H

#include <pthread.h>

#include "runtime/telemetry/recording/histogram.h"
#include "runtime/telemetry/recording/sent.h"
#include "runtime/telemetry/recording/timeline.h"

#define SIZE_CLASSES 65

struct group_statistics;

/* Whoever runs the group's calls. The reporting thread calls these. */
struct group_owner {
    bool uses_nccl;
    /* Fills in `entered`, `position` and any links. Returns 0, or -1 without memory. */
    int (*describe)(struct group_statistics *group, struct membership *membership);
    /* A number that changes whenever a call begins, moves or ends. */
    uint64_t (*activity)(struct group_statistics *group);
};

/* It is the first field of its owner's struct. */
struct group_statistics {
    const struct group_owner *owner;
    uint64_t id;
    int size, index, hosts;
    struct group_statistics *older;

    /* The thread that ends collectives takes the lock only to make a histogram or a mark. */
    pthread_mutex_t lock;
    _Atomic uint64_t bytes[COLLECTIVE_COUNT];
    _Atomic int64_t next_mark;
    struct histogram *histograms;
    struct histogram *histogram_of[COLLECTIVE_COUNT][SIZE_CLASSES];
    struct growing_timeline timeline;
    struct sent_table sent; /* by index */
};

/* `group` starts zeroed but for its owner, id, size, index and hosts. */
void group_statistics_init(struct group_statistics *group);
void group_statistics_release(struct group_statistics *group);

/* One thread at a time notes collectives, and any may note messages. */
void group_note_time(struct group_statistics *group, enum collective collective, uint64_t bytes,
                     int64_t nanoseconds);
void group_note_send(struct group_statistics *group, int peer, uint64_t bytes);

static inline void group_note_bytes(struct group_statistics *group, enum collective collective,
                                    uint64_t bytes)
{
    counter_add(&group->bytes[collective], bytes);
}

/* For the end of collective `number`, from 0. */
static inline bool group_wants_mark(const struct group_statistics *group, int64_t number)
{
    return number >= atomic_load_explicit(&group->next_mark, memory_order_relaxed);
}
void group_add_mark(struct group_statistics *group, int64_t number, struct mark mark);

/* These return 0, or -1 without memory. The first adds its membership and its timeline. */
int group_copy_to_record(struct group_statistics *group, struct record *record);
int group_merge_histograms(struct group_statistics *group, struct histogram **list);

#endif
