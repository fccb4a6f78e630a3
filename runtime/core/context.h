/* What a process has once, however many teams it is in: the monitor, and the progress engine with
 * its lock. It exists while any world does. */
#ifndef RUNTIME_CORE_CONTEXT_H
#define RUNTIME_CORE_CONTEXT_H

#include "runtime/coll/executor/executor.h"
#include "runtime/core/progress.h"
#include "runtime/membership/heartbeat/monitor.h"

/* Work beside the teams' tasks. Its maker drives the progress engine while it is listed. */
struct service {
    bool (*advance)(struct service *service); /* returns whether anything moved */
    struct service *next;
};

struct context {
    struct progress progress;
    struct monitor monitor;
    int users;

    /* Under the progress engine's lock. */
    struct world *worlds;
    ct_group *busy_teams; /* that have tasks */
    struct service *services;
    struct executor_pool executors;
};

/* Makes it if need be. NULL on failure. */
struct context *context_acquire(struct error *error);
void context_release(struct context *context);

#endif
