/* What a ct_group is made of, and what the runtime's own parts may ask of it. */
#ifndef RUNTIME_GROUP_GROUP_H
#define RUNTIME_GROUP_GROUP_H

#include "runtime/group/request.h"
#include "runtime/group/settings.h"
#include "runtime/schedule/selection.h"
#include "runtime/transport/transport.h"

struct ct_group {
    ct_group_config config;
    struct settings settings;
    struct selection selection;
    struct roster *roster;
    struct health health;
    struct switchboard *switchboard;
    struct monitor *monitor;
    struct segment *segment; /* the memory that this host's ranks share */
    struct verbs *verbs;     /* NULL unless RDMA is in use */
    struct collective_lane *collectives;
    _Atomic(struct message_lane *) messages; /* made by the first send or receive */
    pthread_mutex_t lock;
    struct recorder *recorder;
    pthread_mutex_t device_lock;
    struct device *device;
    struct request_pool requests;
    pid_t owner; /* a forked child has the memory, but none of the threads or sockets */
    ct_group *next_open;
};

/* Runs a host-memory operation: to its end, or in the background if `request` is not NULL. */
ct_status group_submit(ct_group *group, const struct call *call, ct_request **request,
                       struct error *error);

/* Queues `task` for the group's own thread, in order with the collectives. It runs even if the
 * group has failed, so that it can clean up, and its status is the request's. With `request` NULL
 * nobody waits for it. */
ct_status group_defer(ct_group *group, ct_status (*task)(void *argument), void *argument,
                      ct_request **request, struct error *error);

/* Runs a host-memory collective from inside such a task. A failure is in group->health. */
ct_status group_run(ct_group *group, const struct call *call);

/* Some of a group's ranks, which run a part of a collective among themselves. */
struct team {
    const struct hierarchy *hierarchy; /* must last as long as the group */
    const int *members;                /* team rank -> group rank */
    int rank;
    rail_mask rails; /* 0 leaves them to the algorithm */
};

/* As group_run(part), but under the name of `whole`. All ranks call it at the same point, each with
 * its own team, or all with NULL for the whole group. */
ct_status group_run_part(ct_group *group, const struct call *whole, const struct call *part,
                         const struct team *team);

/* Puts "OPERATION #N failed: CAUSE" in `error`, after making sure that the peers know. */
ct_status group_explain(ct_group *group, const struct call *call, struct error *error);

/* The name of the algorithm that `call` would use, and of the transport between hosts. */
const char *group_algorithm_name(const ct_group *group, const struct call *call);
const char *group_transport_name(const ct_group *group);

/* Replaces the selection. All ranks must do it at the same point, with nothing pending. */
void group_set_selection(ct_group *group, const struct selection *selection);

/* Likewise, for the rails that collectives send on. 0 leaves them to the algorithm again. */
void group_confine_to_rails(ct_group *group, rail_mask rails);

/* Visits the links that collectives have used, as of the last fraction of a second, or exactly if
 * none is running. Any thread may call it, but not from recorder_enter() or recorder_leave(). */
void group_meter(ct_group *group, void (*visit)(void *context, const struct link_meter *),
                 void *context);

#endif
