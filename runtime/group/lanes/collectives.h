/* The lane that runs a group's collectives, one after another. */
#ifndef RUNTIME_GROUP_LANES_COLLECTIVES_H
#define RUNTIME_GROUP_LANES_COLLECTIVES_H

#include "runtime/group/lanes/lane.h"
#include "runtime/group/lanes/runner.h"

struct collective_lane {
    struct lane lane;
    struct runner runner;

    pthread_mutex_t meter_lock;
    _Atomic bool meters_wanted;
    struct link_meter *meters;
    size_t meter_count, meter_capacity;
};

struct collective_lane *collectives_create(ct_group *group, struct error *error);
void collectives_destroy(struct collective_lane *collectives);

/* Runs `call` on the caller's thread. Nothing may be pending. */
ct_status collectives_run(struct collective_lane *collectives, const struct call *call);

#endif
