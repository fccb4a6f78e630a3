/* When this process waits for others. All the rest of its time is computation. Thread-safe. */
#ifndef RUNTIME_TELEMETRY_RECORDING_WAITING_H
#define RUNTIME_TELEMETRY_RECORDING_WAITING_H

#include <stdbool.h>
#include <stdint.h>

struct mark;
struct record;

/* Waits may nest and overlap. One that ends `in_vain` was a poll, and if the next wait follows it
 * at once, the time between them is no computation either. A longer time between two polls may be
 * sleep or work, and counts as unsure. Another thread's wait stops counting once the main thread
 * has finished one. */
void waiting_begin(void);
void waiting_end(bool in_vain);

/* The clocks, at this reading of clock_now(). */
struct mark waiting_mark(int64_t now);

bool waiting_is_under_way(void);

/* It grows whenever a wait begins or is rewarded. */
uint64_t waiting_activity(void);

/* Adds the timeline that is BY_TIME. Returns 0, or -1 without memory. */
int waiting_copy_timeline(struct record *record);

#endif
