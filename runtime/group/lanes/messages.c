#include "runtime/group/lanes/messages.h"

#include "runtime/reduce/reduce.h"
#include "topo/base/array.h"

enum outcome {
    STUCK,
    MOVED,
    DONE
};

static size_t bytes_left(const ct_request *request)
{
    return request->call.count * type_size(request->call.type) - request->moved;
}

static enum outcome send_some(struct port *port, ct_request *request)
{
    int peer = request->call.root;
    struct transport *transport = port_transport(port, peer);
    size_t left = bytes_left(request), bytes = left;
    const char *data = left ? (const char *)request->call.input + request->moved : "";
    enum lend_result lent = LEND_REFUSED;
    if (transport->ops->lend && left && !request->moved)
        lent = transport->ops->lend(transport, peer, ALL_RAILS, &request->signature, data, left);
    if (lent != LEND_REFUSED)
        return lent == LEND_DONE ? DONE : STUCK;
    void *room = transport->ops->reserve(transport, peer, ALL_RAILS, &bytes);
    if (!room)
        return STUCK;
    bytes = MIN(bytes, left);
    memcpy(room, data, bytes);
    transport->ops->commit(transport, peer, &request->signature, bytes);
    request->moved += bytes;
    return bytes == left ? DONE : MOVED;
}

static enum outcome receive_some(struct port *port, ct_request *request)
{
    int peer = request->call.root;
    struct transport *transport = port_transport(port, peer);
    size_t left = bytes_left(request);
    char *to = left ? (char *)request->call.output + request->moved : NULL;
    const struct fragment *fragment = transport->ops->peek(transport, peer, to, left);
    if (!fragment)
        return STUCK;
    if (!signature_equal(&fragment->signature, &request->signature) || fragment->bytes > left) {
        health_mismatch(port->health, &request->signature, peer, &fragment->signature);
        return STUCK;
    }
    size_t bytes = fragment->bytes;
    if (to && fragment->data != to)
        memcpy(to, fragment->data, bytes);
    transport->ops->release(transport, peer);
    request->moved += bytes;
    return bytes == left ? DONE : MOVED;
}

static struct channel *channel_of(struct message_lane *messages, const ct_request *request)
{
    return &messages->channels[request->call.root][request->call.sending];
}

static ct_request *take_next(struct message_lane *messages)
{
    ct_request *request = lane_dequeue(&messages->lane);
    if (!request)
        return NULL;
    request->next = NULL;
    request->signature = (struct signature){.sequence = ++channel_of(messages, request)->sequence,
                                            .count = request->call.count,
                                            .collective = SEND_RECV,
                                            .type = request->call.type};
    return request;
}

/* Gives the first message of each channel a turn. Returns whether any moved. */
static bool sweep(struct message_lane *messages)
{
    struct port *port = &messages->lane.port;
    ct_status status = health_status(port->health);
    if (status != CT_OK)
        port_tend(port);
    bool moved = false;
    messages->sweeps++;
    for (ct_request **link = &messages->active; *link || (*link = take_next(messages));) {
        ct_request *request = *link;
        struct channel *channel = channel_of(messages, request);
        enum outcome outcome = DONE;
        if (status == CT_OK && channel->held_in == messages->sweeps)
            outcome = STUCK;
        else if (status == CT_OK)
            outcome =
                request->call.sending ? send_some(port, request) : receive_some(port, request);
        moved |= outcome != STUCK;
        if (outcome == DONE) {
            *link = request->next;
            lane_finish(&messages->lane, request, status);
        } else {
            channel->held_in = messages->sweeps;
            link = &request->next;
        }
    }
    return moved;
}

/* A send is complete once it is buffered, so the lane may have work left without any request. */
static bool is_busy(struct message_lane *messages)
{
    struct port *port = &messages->lane.port;
    return messages->active || messages->lane.first ||
           (port->remote && health_status(port->health) == CT_OK &&
            !port->remote->ops->flushed(port->remote));
}

/* Until `goal` is complete or, if it is NULL, until there is nothing to do. */
static void drive_until(struct message_lane *messages, const ct_request *goal)
{
    struct port *port = &messages->lane.port;
    while (goal ? !request_is_complete(goal) : is_busy(messages)) {
        if (sweep(messages))
            port_moved(port);
        else
            port_wait(port, messages->active ? messages->active->call.root : -1);
    }
    port_moved(port);
}

static void drive(struct lane *lane)
{
    drive_until((struct message_lane *)lane, NULL);
}

void messages_submit(struct message_lane *messages, ct_request *request, bool blocking)
{
    struct lane *lane = &messages->lane;
    bool busy = true;
    lane_enqueue(lane, request);
    if (pthread_mutex_trylock(&lane->driver) == 0) {
        lane->port.caller = &lane->group->config;
        if (blocking)
            drive_until(messages, request);
        else
            sweep(messages);
        busy = is_busy(messages);
        pthread_mutex_unlock(&lane->driver);
    } else {
        event_raise(lane->port.nudge);
    }
    if (busy)
        lane_summon(lane);
}

struct message_lane *messages_create(ct_group *group, struct error *error)
{
    struct message_lane *messages =
        calloc(1, sizeof *messages + group->config.size * sizeof *messages->channels);
    if (!messages) {
        error_format(error, "is out of memory");
        return NULL;
    }
    if (lane_init(&messages->lane, group, PURPOSE_MESSAGES, drive, error) < 0) {
        messages_destroy(messages);
        return NULL;
    }
    return messages;
}

void messages_destroy(struct message_lane *messages)
{
    if (messages)
        lane_release(&messages->lane);
    free(messages);
}
