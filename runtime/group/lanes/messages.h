/* The lane that runs a group's sends and receives, all at once. */
#ifndef RUNTIME_GROUP_LANES_MESSAGES_H
#define RUNTIME_GROUP_LANES_MESSAGES_H

#include "runtime/group/lanes/lane.h"

struct message_lane {
    struct lane lane;
    ct_request *active; /* in the order of the calls */
    uint64_t sweeps;
    struct channel {
        uint64_t sequence;
        uint64_t held_in; /* the sweep in which an earlier message was found unfinished */
    } channels[][2];      /* by peer, then by whether sending */
};

struct message_lane *messages_create(ct_group *group, struct error *error);
void messages_destroy(struct message_lane *messages);

/* Starts `request`. If the caller is going to wait for it, that may already be done here. */
void messages_submit(struct message_lane *messages, ct_request *request, bool blocking);

#endif
