/* Finding a dead rail. A provider need not report one, and it answers only while its process runs.
 * So silence is the rail's fault only if the peer answers on another. */
#include "runtime/transport/ofi/ofi.h"

#define LONGEST_STEP (300 * MILLISECOND) /* more, and the whole job may have been suspended */
#define HEARTBEAT_LEAD SECOND            /* it knows better why a peer is silent on all rails */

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
        return;
    }
    silence->length += MIN(now - silence->checked, LONGEST_STEP);
    silence->checked = now;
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
