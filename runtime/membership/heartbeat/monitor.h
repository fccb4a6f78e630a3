/* The one thread of a process that accepts connections and exchanges heartbeats. It touches no
 * data, so it answers however busy or late the program is. */
#ifndef RUNTIME_MEMBERSHIP_HEARTBEAT_MONITOR_H
#define RUNTIME_MEMBERSHIP_HEARTBEAT_MONITOR_H

#include "runtime/membership/heartbeat/heartbeat.h"

#define LONGEST_BEAT_INTERVAL (500 * MILLISECOND)

struct monitor {
    struct alarm alarm;
    struct manager manager;
    pthread_t thread;
    bool running;

    pthread_mutex_t lock; /* for all below, and for the heartbeats */
    bool stopping;
    struct heartbeat *heartbeats;
    /* Time that this process has been running, so that suspending the whole job harms nobody. */
    int64_t awake;
};

/* `progress_event` is raised when a team fails or a data connection comes. Stop it in any case. */
int monitor_start(struct monitor *monitor, int progress_event, struct error *error);
void monitor_stop(struct monitor *monitor);

#endif
