/* Finding a dead rail. A provider need not report one, and it answers only while its process runs.
 * So silence is the rail's fault only if the peer answers on another. Nor need a provider report a
 * peer that has gone, and the heartbeat does not follow one that has left in good order. */
#include <sys/socket.h>

#include "runtime/transport/ofi/ofi.h"

#define LONGEST_STEP (300 * MILLISECOND) /* more, and the whole job may have been suspended */
#define HEARTBEAT_LEAD SECOND            /* it knows better why a peer is silent on all rails */
#define INQUIRY_INTERVAL SECOND
#define REFUSALS 2 /* as one may come from a firewall, or from a listener that is swamped */

void ofi_answer_inquiries(struct worker *worker)
{
    for (struct connection call; inbox_has(worker->inbox, PURPOSE_DATA) &&
                                 inbox_take(worker->inbox, PURPOSE_DATA, 0, &call);
         descriptor_close(&call.fd))
        send(call.fd, "", 1, MSG_NOSIGNAL);
}

/* Returns 0 if the peer has answered, EAGAIN while it yet may, or else why it will not. */
static int advance_inquiry(const struct path *path, struct inquiry *inquiry, int64_t now)
{
    if (inquiry->greeted) {
        ssize_t count = recv(inquiry->fd, &(char){0}, 1, 0);
        return count > 0 ? 0 : count == 0 ? ECONNRESET : errno;
    }
    struct greeting greeting =
        dial_greeting(path->transport->worker->peers, path->peer, path_dial_tag(path));
    inquiry->greeted = send(inquiry->fd, &greeting, sizeof greeting, MSG_NOSIGNAL) > 0;
    return inquiry->greeted                             ? EAGAIN
           : errno == EAGAIN && now > inquiry->deadline ? ETIMEDOUT
                                                        : errno;
}

/* Returns whether the peer is gone. A stopped one takes the call, and never answers. */
static bool inquire(const struct path *path, struct inquiry *inquiry, int64_t now)
{
    const struct peers *peers = path->transport->worker->peers;
    if (inquiry->fd < 0 && now < inquiry->deadline)
        return false;
    if (inquiry->fd < 0) {
        inquiry->greeted = false;
        inquiry->deadline = now + INQUIRY_INTERVAL;
        inquiry->fd = dial_start(peers, path->peer, inquiry->route);
    }
    int cause = inquiry->fd < 0 ? errno : advance_inquiry(path, inquiry, now);
    if (cause == EAGAIN)
        return false;
    descriptor_close(&inquiry->fd);
    inquiry->deadline = cause ? now : now + INQUIRY_INTERVAL;
    if (cause == 0)
        inquiry->refusals = 0;
    else if (++inquiry->route == peers->rail_count)
        inquiry->route = ROUTE_MANAGEMENT;
    inquiry->refusals += cause == ECONNREFUSED || cause == ECONNRESET || cause == EPIPE;
    return inquiry->refusals >= REFUSALS;
}

static uint64_t heard_elsewhere(const struct path *path)
{
    uint64_t heard = 0;
    for (int rail = 0; rail < path->transport->rail_count; rail++) {
        const struct ofi_path *other = path->endpoint->paths[rail].state;
        heard += other && rail != path->rail ? other->heard : 0;
    }
    return heard;
}

static void ask_elsewhere(struct path *path)
{
    for (rail_mask rails = path->endpoint->usable & ~RAIL(path->rail); rails;) {
        struct path *other = &path->endpoint->paths[rail_take(&rails)];
        struct frame *frame = path_new_frame(other, FRAME_VOID);
        if (frame) {
            frame->header.wants_ack = true;
            path_queue(other, frame);
        }
    }
}

void ofi_check(struct path *path, int64_t now, int64_t limit, bool has_spare)
{
    struct ofi_path *state = path->state;
    struct silence *silence = &state->silence;
    int64_t patience = path->transport->worker->patience;
    if (state->heard != silence->heard || (path->acknowledged == path->numbered && !path->unsent)) {
        *silence = (struct silence){.checked = now, .heard = state->heard};
        descriptor_close(&state->inquiry.fd);
        state->inquiry.refusals = 0;
        return;
    }
    silence->length += MIN(now - silence->checked, LONGEST_STEP);
    silence->checked = now;
    if (silence->length > INQUIRY_INTERVAL && inquire(path, &state->inquiry, now))
        for (rail_mask rails = path->endpoint->usable | RAIL(path->rail); rails;)
            path_fail(&path->endpoint->paths[rail_take(&rails)], NULL);
    if (has_spare && !silence->asked && silence->length > limit / 2) {
        silence->asked = true;
        silence->heard_elsewhere = heard_elsewhere(path);
        ask_elsewhere(path);
    }
    if (silence->asked && !silence->peer_answered &&
        heard_elsewhere(path) != silence->heard_elsewhere)
        silence->peer_answered = silence->length;
    if ((has_spare && silence->peer_answered &&
         silence->length > silence->peer_answered + limit / 2) ||
        (patience && silence->length > patience + HEARTBEAT_LEAD))
        path_fail(path, "no answer");
}
