/* A thread that exchanges heartbeats along a tree of the ranks, apart from the data. It spreads
 * failures to everyone, and tells a dead rank from a silent one and from a late one. */
#ifndef RUNTIME_CONTROL_WATCH_MONITOR_H
#define RUNTIME_CONTROL_WATCH_MONITOR_H

#include "runtime/control/connect/switchboard.h"
#include "runtime/control/health.h"

/* In nanoseconds; 0 is never. */
struct time_limits {
    int64_t warning;  /* a rank this late or this long silent is named in a warning */
    int64_t silence;  /* a rank without heartbeats for this long fails the group */
    int64_t deadline; /* a rank this late fails the group */
};

struct monitor;

struct monitor *monitor_create(struct switchboard *switchboard, struct health *health,
                               const struct time_limits *limits, struct error *error);

/* Whether `peer` has left the group. Ask again and again while waiting for it: the first call may
 * only start to watch it. */
bool monitor_has_left(struct monitor *monitor, int peer);

/* Passes a failure on before the program hears of it, since the program may then die at once. */
void monitor_spread(struct monitor *monitor);

/* Says goodbye and stops the thread, as destroying does. Both accept NULL. */
void monitor_leave(struct monitor *monitor);
void monitor_destroy(struct monitor *monitor);

#endif
