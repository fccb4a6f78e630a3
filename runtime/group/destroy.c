/* Leaves a group in good order, when it is destroyed or when the process exits. */
#include <stdlib.h>
#include <unistd.h>

#include "runtime/cuda/device.h"
#include "runtime/group/lanes/collectives.h"
#include "runtime/group/lanes/messages.h"
#include "runtime/group/life.h"
#include "runtime/report/recorder.h"
#include "runtime/verbs/verbs.h"
#include "topo/base/clock.h"

/* How long an exiting process waits for a late peer to take its last data. */
#define EXIT_PATIENCE (60 * SECOND)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ct_group *open_groups;

void group_enlist(ct_group *group)
{
    pthread_mutex_lock(&lock);
    group->next_open = open_groups;
    open_groups = group;
    pthread_mutex_unlock(&lock);
}

static void delist(ct_group *group)
{
    pthread_mutex_lock(&lock);
    ct_group **link = &open_groups;
    while (*link && *link != group)
        link = &(*link)->next_open;
    if (*link)
        *link = group->next_open;
    pthread_mutex_unlock(&lock);
}

static void stop_recording(ct_group *group)
{
    struct recorder *recorder = group->recorder;
    group->recorder = NULL;
    if (recorder)
        recorder_destroy(recorder);
}

/* In the middle of an operation there is no goodbye: the peers must see that rank as dead. */
static void leave(ct_group *group, int64_t deadline)
{
    struct message_lane *messages = group->messages;
    if ((group->collectives && !lane_settle(&group->collectives->lane, deadline)) ||
        (messages && !lane_settle(&messages->lane, deadline)))
        return;
    stop_recording(group);
    monitor_leave(group->monitor);
}

__attribute__((destructor)) static void leave_all(void)
{
    /* A forked child may have inherited the lock held. */
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    int64_t deadline = clock_now() + EXIT_PATIENCE;
    for (ct_group *group = open_groups; group; group = group->next_open)
        if (group->owner == getpid())
            leave(group, deadline);
    pthread_mutex_unlock(&lock);
}

void group_destroy(ct_group *group)
{
    if (!group || group->owner != getpid())
        return;
    delist(group);
    struct message_lane *messages = group->messages;
    if (group->collectives)
        lane_stop(&group->collectives->lane);
    device_destroy(group->device);
    if (messages)
        lane_stop(&messages->lane);
    leave(group, INT64_MAX);
    stop_recording(group);

    messages_destroy(group->messages);
    collectives_destroy(group->collectives);
    if (group->verbs)
        verbs_close(group->verbs);
    monitor_destroy(group->monitor);
    switchboard_destroy(group->switchboard);
    segment_destroy(group->segment);
    health_release(&group->health);
    roster_destroy(group->roster);
    request_pool_release(&group->requests);
    free(group);
}
