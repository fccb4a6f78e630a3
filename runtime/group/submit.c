/* Hands an operation to its lane. */
#include <inttypes.h>

#include "runtime/group/lanes/collectives.h"
#include "runtime/group/lanes/messages.h"
#include "runtime/report/recorder.h"

ct_status group_explain(ct_group *group, const struct call *call, struct error *error)
{
    const struct health *health = &group->health;
    if (health_status(health) == CT_OK) {
        error_format(error, "the operation failed");
        return CT_ERROR_SYSTEM;
    }
    monitor_spread(group->monitor);
    if (call->collective == SEND_RECV)
        error_format(error, "%s rank %d", call->sending ? "send to" : "receive from", call->root);
    else
        error_format(error, "%s #%" PRIu64,
                     call->collective < SEND_RECV ? collective_name(call->collective)
                                                  : "collective",
                     health->finished + 1);
    error_format(error, "%s failed: %s", error->text, health->reason.text);
    return health_status(health);
}

static struct message_lane *open_messages(ct_group *group)
{
    if (group->messages)
        return group->messages;
    struct error error;
    pthread_mutex_lock(&group->lock);
    if (!group->messages && health_status(&group->health) == CT_OK) {
        group->messages = messages_create(group, &error);
        if (!group->messages)
            health_fail_here(&group->health, "%s", error.text);
    }
    pthread_mutex_unlock(&group->lock);
    return group->messages;
}

static ct_status start(ct_group *group, const struct call *call, bool blocking, ct_request **made)
{
    struct message_lane *messages = call->collective == SEND_RECV ? open_messages(group) : NULL;
    if (call->collective == SEND_RECV && !messages)
        return health_status(&group->health);
    ct_request *request = request_create(group);
    if (!request || request_hold(request, call) < 0) {
        if (request)
            request_recycle(request);
        health_fail_here(&group->health, "is out of memory");
        return CT_ERROR_SYSTEM;
    }
    *made = request;
    if (messages) {
        messages_submit(messages, request, blocking);
    } else {
        lane_enqueue(&group->collectives->lane, request);
        lane_summon(&group->collectives->lane);
    }
    return CT_OK;
}

static ct_status start_and_wait(ct_group *group, const struct call *call)
{
    bool recorded = group->recorder && call->collective == SEND_RECV;
    if (recorded)
        recorder_enter(group->recorder);
    ct_request *request = NULL;
    ct_status status = start(group, call, true, &request);
    if (request) {
        request_await(request);
        status = request->status;
        request_recycle(request);
    }
    if (recorded)
        recorder_leave(group->recorder, call);
    return status;
}

ct_status group_submit(ct_group *group, const struct call *call, ct_request **request,
                       struct error *error)
{
    ct_status status;
    if (request)
        status = start(group, call, false, request);
    else if (call->collective != SEND_RECV && group->collectives->lane.pending == 0)
        status = collectives_run(group->collectives, call);
    else
        status = start_and_wait(group, call);
    return status == CT_OK ? CT_OK : group_explain(group, call, error);
}

ct_status group_defer(ct_group *group, ct_status (*task)(void *argument), void *argument,
                      ct_request **request, struct error *error)
{
    ct_request *made = request_create(group);
    if (!made) {
        health_fail_here(&group->health, "is out of memory");
        return group_explain(group, &(struct call){.collective = COLLECTIVE_COUNT}, error);
    }
    made->task = task;
    made->argument = argument;
    made->detached = !request;
    if (request)
        *request = made;
    lane_enqueue(&group->collectives->lane, made);
    lane_summon(&group->collectives->lane);
    return CT_OK;
}
