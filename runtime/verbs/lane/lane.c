#include "runtime/verbs/lane/lane.h"

#define PORT_CHECK_INTERVAL (50 * MILLISECOND)
#define LONGEST_POLLING_GAP MILLISECOND

/* A completion that nobody looked for may have come long ago. One that woke a sleeper has not. */
int64_t lane_tick(struct lane *lane)
{
    int64_t now = clock_now(), gap = now - lane->last_tick;
    lane->last_tick = now;
    return lane->watched_ns += lane->armed ? gap : MIN(gap, LONGEST_POLLING_GAP);
}

static void check_ports(struct lane *lane)
{
    struct verbs *verbs = lane->verbs;
    for (int rail = 0; rail < verbs->rail_count; rail++)
        if (verbs->ports[rail].context && rdma_port_has_failed(&verbs->ports[rail]))
            verbs->down |= RAIL(rail);
    if (lane->down == verbs->down)
        return;
    lane->down = verbs->down;
    for (struct link *link = lane->first_link; link; link = link->next) {
        link_avoid_failed_ports(link);
        link_pump(link);
    }
}

/* The program gets its buffers back when an operation fails, so nothing may land in them later. */
static void halt(struct lane *lane)
{
    for (struct link *link = lane->first_link; link && !lane->halted; link = link->next) {
        link->alive = link->ready = 0;
        for (int rail = 0; rail < lane->verbs->rail_count; rail++)
            if (link->paths[rail].qp)
                queue_halt(link->paths[rail].qp);
    }
    lane->halted = true;
}

static bool progress(struct transport *transport)
{
    struct lane *lane = lane_of(transport);
    if (health_status(lane->config.health) != CT_OK) {
        halt(lane);
        return false;
    }
    lane_tick(lane);
    bool happened = paths_poll(lane);
    lane->armed &= !happened;
    happened |= handshakes_advance(lane);
    if (lane->last_tick >= lane->next_port_check) {
        lane->next_port_check = lane->last_tick + PORT_CHECK_INTERVAL;
        check_ports(lane);
    }
    return happened;
}

/* What a record refers to is safe only once the peer has read it. A collective waits for that, so
 * that a rank may exit after its last one. A message must not wait for another peer's. */
static bool flushed(struct transport *transport)
{
    struct lane *lane = lane_of(transport);
    bool collectives = lane->config.purpose == PURPOSE_COLLECTIVES;
    if (!lane->unposted && !(collectives && lane->references))
        return true;
    for (struct link *link = lane->first_link; link; link = link->next) {
        bool unread = collectives && link->out.references;
        if (unread)
            link_fail_if_gone(link);
        if (unread || (link->out.unposted && !link->gone))
            return false;
    }
    return true;
}

/* Whether all requests have completed. It asks for a completion where none is coming. */
static bool drain(struct link *link)
{
    bool drained = true;
    for (rail_mask rails = link->ready; rails;) {
        int rail = rail_take(&rails);
        const struct path *path = &link->paths[rail];
        if (path->signalled < path->posted)
            link_post_notice(link, rail, IMMEDIATE_NOTICE, true);
        drained &= path->completed == path->posted;
    }
    return drained;
}

/* Ends with a goodbye, without which the peer would take this rank's silence for lost rails. */
static bool settle(struct link *link)
{
    if (link->gone)
        return true;
    if (!drain(link) || link->out.unposted || link->notice_due)
        return false;
    bool unread = link->out.references && !link->peer_is_closing;
    enum immediate_kind farewell = unread ? IMMEDIATE_CLOSING : IMMEDIATE_GOODBYE;
    if (!link->ready || link->farewell >= farewell)
        return !unread;
    link_post_notice(link, __builtin_ctz(link->ready), farewell, true);
    link_pump(link);
    return false;
}

static bool settled(struct transport *transport)
{
    bool all = true;
    for (struct link *link = lane_of(transport)->first_link; link; link = link->next)
        all &= settle(link);
    return all;
}

static void arm(struct transport *transport, struct poll_set *set)
{
    struct lane *lane = lane_of(transport);
    if (lane->halted)
        return;
    lane_tick(lane);
    lane->armed = true;
    paths_arm(lane, set);
    handshakes_arm(lane, set);
}

static void meter(struct transport *transport,
                  void (*visit)(void *context, const struct link_meter *), void *context)
{
    struct lane *lane = lane_of(transport);
    for (const struct link *link = lane->first_link; link; link = link->next)
        for (int rail = 0; rail < lane->verbs->rail_count; rail++) {
            const struct path *path = &link->paths[rail];
            struct link_meter reading = {
                .peer = link->peer,
                .rail = rail,
                .bytes = path->bytes_written + path->read_by_peer.bytes,
                .busy_ns = path->writing.total + path->read_by_peer.busy_ns,
                .lost = link->lost & RAIL(rail),
            };
            if (reading.bytes || reading.lost)
                visit(context, &reading);
        }
}

static void destroy(struct transport *transport)
{
    struct lane *lane = lane_of(transport);
    for (struct link *link = lane->first_link, *next; link; link = next) {
        next = link->next;
        link_destroy(link);
    }
    paths_release(lane);
    handshakes_release(lane);
    free(lane->links);
    free(lane);
}

static const struct transport_ops operations = {
    .name = "verbs",
    .reserve = outbound_reserve,
    .commit = outbound_commit,
    .lend = outbound_lend,
    .peek = inbound_peek,
    .release = inbound_release,
    .progress = progress,
    .flushed = flushed,
    .settled = settled,
    .arm = arm,
    .meter = meter,
    .destroy = destroy,
};

struct transport *verbs_transport_create(struct verbs *verbs, const struct transport_config *config,
                                         struct error *error)
{
    struct lane *lane = calloc(1, sizeof *lane);
    struct link **links = calloc(config->roster->size, sizeof *links);
    if (!lane || !links) {
        error_format(error, "out of memory");
        free(lane);
        free(links);
        return NULL;
    }
    lane->transport.ops = &operations;
    lane->config = *config;
    lane->verbs = verbs;
    lane->arena = &verbs->arenas[config->purpose];
    lane->links = links;
    return &lane->transport;
}
