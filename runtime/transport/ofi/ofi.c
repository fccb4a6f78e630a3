#include "runtime/transport/ofi/ofi.h"

#include <sys/timerfd.h>

#define SHORTEST_PAUSE (50 * MICROSECOND)
#define LONGEST_PAUSE MILLISECOND
#define LONGEST_LOOK_AWAY MILLISECOND
#define LETTING_GO_TIME (50 * MILLISECOND)

/* ---- Paths and their messages ---- */

struct ofi_path *ofi_path_of(struct path *path)
{
    struct ofi *ofi = ofi_of(path);
    struct ofi_path *state = path->state;
    if (!ofi->rails[path->rail].ep)
        path_fail(path, "its endpoint was closed to end a stuck transfer");
    if (state || path->failed)
        return path->failed ? NULL : state;
    if (!(path->state = state = malloc(sizeof *state))) {
        path_fail_here(path, "is out of memory");
        return NULL;
    }
    *state = (struct ofi_path){path, &ofi->rails[path->rail], ofi->paths, &ofi->paths,
                               .address = ofi_resolve(ofi, path->peer, path->rail)};
    if (state->next)
        state->next->link = &state->next;
    ofi->paths = state;
    if (state->address == FI_ADDR_NOTAVAIL)
        path_fail(path, "libfabric finds no route");
    return path->failed ? NULL : state;
}

static void fail_with(struct path *path, int error)
{
    bool closed_by_peer = error == FI_ECONNRESET || error == FI_ECONNREFUSED ||
                          error == FI_ECONNABORTED || error == FI_ENOTCONN ||
                          error == FI_ESHUTDOWN || error == FI_ECANCELED || error == EPIPE;
    path_fail(path, closed_by_peer ? NULL : libfabric.strerror(error));
}

bool ofi_path_has_posted(struct ofi_path *state, ssize_t status)
{
    if (status != 0 && status != -FI_EAGAIN)
        fail_with(state->path, (int)-status);
    return status == 0;
}

static bool is_pending(const struct message *message)
{
    return message->of_envelope.pending || message->of_data.pending;
}

bool message_is_done(struct ofi_path *state, const struct message *message)
{
    if (message->of_envelope.error || message->of_data.error)
        fail_with(state->path, MAX(message->of_envelope.error, message->of_data.error));
    return !message->envelope_due && !message->data_due && !is_pending(message) &&
           !state->path->failed;
}

struct message *message_create(struct ofi_path *state)
{
    struct message *message = pool_take(&state->path->transport->worker->pool, sizeof *message);
    if (!message)
        path_fail_here(state->path, "is out of memory");
    return message ? memset(message, 0, sizeof *message) : NULL;
}

void message_destroy(struct ofi *ofi, struct ofi_rail *rail, struct message *message)
{
    struct pool *pool = &ofi->base.worker->pool;
    ofi_region_close(&message->region);
    buffer_give(rail, message->envelope_buffer);
    buffer_give(rail, message->data_buffer);
    if (message->envelope && !message->envelope_buffer)
        pool_give(pool, message->envelope, message->envelope_bytes);
    pool_give(pool, message, sizeof *message);
}

int message_take_buffer(struct ofi_path *state, struct message *message, size_t bytes)
{
    if (!(message->data_buffer = buffer_take(state->rail, bytes))) {
        path_fail_here(state->path, "is out of memory for libfabric");
        return -1;
    }
    message->data = message->data_buffer->data;
    message->descriptor = message->data_buffer->region.descriptor;
    return 0;
}

/* ---- Progress ---- */

static void give_up_rail(struct ofi *ofi, struct ofi_rail *rail)
{
    ofi_rail_halt(rail);
    for (struct ofi_path *state = ofi->paths; state; state = state->next) {
        if (state->rail != rail || state->path->failed)
            continue;
        if (state->path->endpoint->usable == RAIL(state->path->rail))
            path_fail_here(state->path, "has closed its last libfabric endpoint after a fault");
        else
            ofi_path_of(state->path);
    }
}

static void reap_orphans(struct ofi *ofi, int rail)
{
    for (struct message **link = &ofi->orphans[rail], *message; (message = *link);) {
        if (ofi->rails[rail].ep && is_pending(message)) {
            link = &message->next;
            continue;
        }
        *link = message->next;
        message_destroy(ofi, &ofi->rails[rail], message);
    }
}

static bool poll_rail(struct ofi *ofi, int number)
{
    struct ofi_rail *rail = &ofi->rails[number];
    int count = ofi_rail_collect(rail);
    bool happened = count != 0 || rail->arrived;
    if (count < 0)
        give_up_rail(ofi, rail);
    for (struct buffer *buffer; (buffer = rail->arrived); rail->unposted = buffer) {
        rail->arrived = buffer->next;
        ofi_take_envelope(ofi, number, (struct envelope *)buffer->data, buffer->operation.bytes);
        buffer->next = rail->unposted;
    }
    if (count != 0)
        reap_orphans(ofi, number);
    return happened;
}

static void tick(struct ofi *ofi)
{
    int64_t now = clock_now(), passed = now - ofi->last_look;
    ofi->last_look = now;
    ofi->watched += ofi->armed ? passed : MIN(passed, LONGEST_LOOK_AWAY);
}

static bool ofi_poll(struct transport *transport)
{
    struct ofi *ofi = (struct ofi *)transport;
    bool happened = false;
    tick(ofi);
    bool usable = libfabric_lock();
    for (int rail = 0; usable && rail < transport->rail_count; rail++)
        happened |= ofi->rails[rail].ep && poll_rail(ofi, rail);
    libfabric_unlock();
    ofi->has_moved |= happened;
    return happened;
}

static bool ofi_send(struct path *path)
{
    struct ofi *ofi = ofi_of(path);
    struct ofi_path *state = libfabric_lock() ? ofi_path_of(path) : NULL;
    bool moved = state && ofi_pump_outgoing(state);
    libfabric_unlock();
    ofi->has_moved |= moved;
    return moved;
}

static bool ofi_receive(struct path *path)
{
    struct ofi_path *state = path->state;
    if (!state->incoming)
        return false;
    bool moved = libfabric_lock() && ofi_pump_incoming(state);
    libfabric_unlock();
    return moved;
}

/* Not every provider has a descriptor to wait on, and those that do charge each message for it. So
 * a sleep is short, and grows while nothing happens. */
static void ofi_arm(struct transport *transport, bool sleeping)
{
    struct ofi *ofi = (struct ofi *)transport;
    tick(ofi);
    if (!(ofi->armed = sleeping) || !transport->worker->uses_network)
        return;
    /* Not when it is made, which is without the context's lock. */
    if (!ofi->timer_is_watched)
        ofi->timer_is_watched = poller_add(transport->worker->poller, ofi->timer, EPOLLIN) == 0;
    ofi->pause = ofi->has_moved ? 0 : MIN(2 * ofi->pause, LONGEST_PAUSE);
    ofi->pause = MAX(ofi->pause, SHORTEST_PAUSE);
    ofi->has_moved = false;
    timerfd_settime(ofi->timer, 0, &(struct itimerspec){.it_value.tv_nsec = ofi->pause}, NULL);
}

/* ---- Closing ---- */

static bool holds_a_callers_buffer(const struct message *message)
{
    while (message && !(message->of_data.pending && !message->data_buffer))
        message = message->next;
    return message;
}

/* A peer that leaves at once may never let the provider know what it has had. */
static const struct message *first_unacknowledged(const struct ofi_path *state)
{
    const struct path *path = state->path;
    const struct message *message = state->outgoing;
    int32_t acknowledged = (int32_t)(path->acknowledged - path->retired);
    bool posted = false;
    for (const struct frame *frame = path->oldest; message && acknowledged > 0;
         frame = frame->next) {
        posted |= frame == path->unsent;
        acknowledged -= frame->header.kind < FRAME_ACK;
        message = posted ? message->next : message;
    }
    return message;
}

static bool is_held(const struct ofi_path *state)
{
    return state->rail->ep && (holds_a_callers_buffer(state->incoming) ||
                               holds_a_callers_buffer(first_unacknowledged(state)));
}

static void orphan(struct ofi *ofi, int rail, struct message *message)
{
    message->next = ofi->orphans[rail];
    ofi->orphans[rail] = message;
}

/* libfabric cannot take back a transfer that has begun. If one does not end by itself, all peers
 * lose the rail: otherwise it could yet write to memory that the program has reused. */
static void let_go(struct path *path)
{
    struct ofi *ofi = ofi_of(path);
    struct ofi_path *state = path->state;
    for (struct message *message = state->incoming; message; message = message->next)
        if (message->of_data.pending && state->rail->ep)
            fi_cancel(&state->rail->ep->fid, &message->of_data);
    for (int64_t deadline = clock_now() + LETTING_GO_TIME; is_held(state);)
        if (clock_now() > deadline || ofi_rail_collect(state->rail) < 0)
            give_up_rail(ofi, state->rail);
    while (state->incoming)
        orphan(ofi, path->rail, ofi_dequeue_incoming(state));
    for (struct message *message; (message = state->outgoing); orphan(ofi, path->rail, message))
        state->outgoing = message->next;
    for (struct message *message = ofi->orphans[path->rail]; message; message = message->next)
        ofi_region_close(&message->region);
    reap_orphans(ofi, path->rail);
}

static void ofi_disconnect(struct path *path)
{
    path->failed = true;
    if (libfabric_lock())
        let_go(path);
    libfabric_unlock();
}

static void ofi_release(struct path *path)
{
    struct ofi_path *state = path->state;
    if ((*state->link = state->next))
        state->next->link = state->link;
    free(state);
}

void ofi_close(struct transport *transport)
{
    struct ofi *ofi = (struct ofi *)transport;
    for (int rail = 0; rail < MAX_RAILS; rail++) {
        ofi_rail_halt(&ofi->rails[rail]);
        reap_orphans(ofi, rail);
        ofi_rail_close(&ofi->rails[rail]);
    }
    ofi_clear_registry(ofi);
    provider_release(&ofi->provider);
    descriptor_close(&ofi->timer);
    free(ofi->rails_of);
    free(ofi->addresses);
    free(ofi);
}

static rail_mask ofi_rails(const struct transport *transport, int peer)
{
    return ((const struct ofi *)transport)->rails_of[peer];
}

static const char *ofi_nic_name(const struct transport *transport, int rail)
{
    return ((const struct ofi *)transport)->provider.nics[rail];
}

/* In software, a send is complete once the kernel has it, which says nothing of the link. */
static void ofi_meter(const struct path *path, struct link_meter *meter)
{
    const struct ofi_path *state = path->state;
    meter->bytes = state->bytes_sent;
    meter->busy_ns = path->transport->rdma ? state->busy_ns : 0;
}

const struct transport_ops ofi_transport = {
    .name = "ofi",
    .open = ofi_open,
    .close = ofi_close,
    .rails = ofi_rails,
    .nic_name = ofi_nic_name,
    .poll = ofi_poll,
    .send = ofi_send,
    .receive = ofi_receive,
    .arm = ofi_arm,
    .check = ofi_check,
    .disconnect = ofi_disconnect,
    .release = ofi_release,
    .meter = ofi_meter,
    .register_memory = ofi_register,
    .deregister_memory = ofi_deregister,
};
