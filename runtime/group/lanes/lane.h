/* A group has two lanes, one for collectives and one for messages, so that neither holds up the
 * other. Whoever has `driver` runs the lane: a blocking caller if it can, else the lane's thread.
 */
#ifndef RUNTIME_GROUP_LANES_LANE_H
#define RUNTIME_GROUP_LANES_LANE_H

#include "runtime/engine/port.h"
#include "runtime/group/group.h"

struct lane {
    ct_group *group;
    void (*drive)(struct lane *lane); /* runs all that is pending */
    pthread_mutex_t driver;
    struct port port;

    _Atomic int pending;  /* requests queued or under way */
    pthread_mutex_t lock; /* for all below */
    pthread_cond_t work;
    _Atomic(ct_request *) first;
    ct_request *last;
    bool summoned, started, stopping;
    pthread_t thread;
};

/* Release the lane whether or not this succeeds. */
int lane_init(struct lane *lane, ct_group *group, enum purpose purpose,
              void (*drive)(struct lane *lane), struct error *error);

/* Finishes what is pending, and stops the thread. */
void lane_stop(struct lane *lane);
void lane_release(struct lane *lane);

/* Waits until the peers have what was sent. Returns false, at once, if an operation is under way.
 */
bool lane_settle(struct lane *lane, int64_t deadline);

void lane_enqueue(struct lane *lane, ct_request *request);
ct_request *lane_dequeue(struct lane *lane);
void lane_finish(struct lane *lane, ct_request *request, ct_status status);

/* Has the lane's thread drive. If there can be no thread, the group fails and the caller drives. */
void lane_summon(struct lane *lane);

#endif
