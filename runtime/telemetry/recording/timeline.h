/* A timeline that is being made. It needs no memory but its own, and must not move. */
#ifndef RUNTIME_TELEMETRY_RECORDING_TIMELINE_H
#define RUNTIME_TELEMETRY_RECORDING_TIMELINE_H

#include "runtime/telemetry/model/record.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define TIMELINE_TICK (4 * MILLISECOND) /* of one that is BY_TIME */

struct growing_timeline {
    struct timeline timeline;
    struct mark marks[MAX_MARKS];
};

static inline void timeline_init(struct growing_timeline *growing, uint64_t group)
{
    growing->timeline = (struct timeline){.group = group, .stride = 1, .marks = growing->marks};
}

/* The collective or tick that is marked next. */
static inline int64_t timeline_next(const struct growing_timeline *growing)
{
    return growing->timeline.count * growing->timeline.stride;
}

/* A full timeline drops every other mark, so it always spans the whole run. */
static inline void timeline_add(struct growing_timeline *growing, struct mark mark)
{
    struct timeline *timeline = &growing->timeline;
    struct mark last = timeline->count ? growing->marks[timeline->count - 1] : (struct mark){0};
    growing->marks[timeline->count++] =
        (struct mark){MAX(mark.computing, last.computing), MAX(mark.elapsed, last.elapsed),
                      mark.preempted, mark.unsure};
    if (timeline->count < MAX_MARKS)
        return;
    timeline->count = MAX_MARKS / 2 + 1;
    timeline->stride *= 2;
    for (int i = 1; i < timeline->count; i++)
        growing->marks[i] = growing->marks[2 * i];
}

/* Gives the record a copy, if there is anything to compare. Returns 0, or -1 without memory. */
static inline int timeline_copy(const struct timeline *timeline, struct record *record)
{
    size_t capacity = record->timeline_count, bytes = timeline->count * sizeof(struct mark);
    if (timeline->count < 2)
        return 0;
    struct timeline copy = *timeline;
    if (ARRAY_RESERVE(&record->timelines, &capacity, capacity + 1) < 0 ||
        !(copy.marks = malloc(bytes)))
        return -1;
    memcpy(copy.marks, timeline->marks, bytes);
    record->timelines[record->timeline_count++] = copy;
    return 0;
}

#endif
