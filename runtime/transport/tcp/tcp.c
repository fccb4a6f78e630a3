#include "runtime/transport/tcp/tcp.h"

#include "runtime/transport/tcp/receiver.h"
#include "runtime/transport/tcp/sender.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define INSPECTION_INTERVAL (100 * MILLISECOND)
#define SLAB_LIMIT (TRANSPORT_BUFFER_LIMIT / SLAB_SIZE - 4) /* the rest are for receiving */

struct link {
    struct sender *sender;
    struct receiver *receiver;
    struct link *next;
};

struct tcp {
    struct transport base;
    struct tcp_context context;
    struct link *by_peer;
    struct link *links; /* those in use */
    bool backlogged;    /* some sender may have unwritten data */
    bool owes;          /* some receiver may owe an urgent acknowledgement */
    bool starved;       /* waiting for any peer to free a slab */
    bool closing;
    int64_t next_inspection;
};

static void enlist(struct tcp *tcp, struct link *link, bool made)
{
    if (!made) {
        health_fail_here(tcp->context.config.health, "is out of memory");
    } else if (!link->sender || !link->receiver) {
        link->next = tcp->links;
        tcp->links = link;
    }
}

static struct sender *sender_for(struct tcp *tcp, int peer)
{
    struct link *link = &tcp->by_peer[peer];
    if (!link->sender) {
        link->sender = sender_create(&tcp->context, peer);
        enlist(tcp, link, link->sender != NULL);
    }
    return link->sender;
}

static struct receiver *receiver_for(struct tcp *tcp, int peer)
{
    struct link *link = &tcp->by_peer[peer];
    if (!link->receiver) {
        link->receiver = receiver_create(&tcp->context);
        enlist(tcp, link, link->receiver != NULL);
    }
    return link->receiver;
}

static void collect_all(struct tcp *tcp)
{
    for (struct link *link = tcp->links; link; link = link->next)
        if (link->sender)
            sender_collect(link->sender);
    tcp->backlogged = true; /* that may have found a broken connection */
}

static void *tcp_reserve(struct transport *transport, int peer, rail_mask rails, size_t *bytes)
{
    struct tcp *tcp = (struct tcp *)transport;
    bool pooled = tcp->context.config.purpose == PURPOSE_COLLECTIVES && *bytes > SMALL_FRAGMENT;
    if (pooled && tcp->context.slabs_in_flight >= SLAB_LIMIT)
        collect_all(tcp);
    tcp->starved = pooled && tcp->context.slabs_in_flight >= SLAB_LIMIT;
    struct sender *sender = tcp->starved ? NULL : sender_for(tcp, peer);
    void *room = sender ? sender_reserve(sender, rails, bytes) : NULL;
    tcp->backlogged |= !room;
    return room;
}

static void tcp_commit(struct transport *transport, int peer, const struct signature *signature,
                       size_t bytes)
{
    struct tcp *tcp = (struct tcp *)transport;
    sender_commit(tcp->by_peer[peer].sender, signature, bytes);
    tcp->backlogged |= !sender_is_flushed(tcp->by_peer[peer].sender);
}

static const struct fragment *tcp_peek(struct transport *transport, int peer, void *destination,
                                       size_t room)
{
    struct receiver *receiver = receiver_for((struct tcp *)transport, peer);
    return receiver ? receiver_peek(receiver, destination, room) : NULL;
}

static void tcp_release(struct transport *transport, int peer)
{
    struct tcp *tcp = (struct tcp *)transport;
    tcp->owes |= receiver_release(tcp->by_peer[peer].receiver);
}

static bool adopt_connections(struct tcp *tcp)
{
    const struct transport_config *config = &tcp->context.config;
    struct connection connection;
    bool any = false;
    for (; switchboard_take(config->switchboard, config->purpose, &connection); any = true) {
        struct receiver *receiver = receiver_for(tcp, connection.peer);
        if (receiver)
            receiver_adopt(receiver, &connection);
        else
            descriptor_close(&connection.fd);
    }
    return any;
}

static bool flush_all(struct tcp *tcp)
{
    bool moved = false, backlogged = false;
    for (struct link *link = tcp->links; link && (tcp->backlogged || tcp->owes);
         link = link->next) {
        if (link->sender) {
            moved |= sender_flush(link->sender);
            backlogged |= !sender_is_flushed(link->sender);
        }
        if (link->receiver)
            receiver_acknowledge(link->receiver, true);
    }
    tcp->backlogged = backlogged;
    tcp->owes = false;
    return moved;
}

static void inspect_all(struct tcp *tcp, int64_t now)
{
    for (struct link *link = tcp->links; link; link = link->next) {
        if (link->sender)
            sender_inspect(link->sender, now);
        if (link->receiver)
            receiver_acknowledge(link->receiver, false);
    }
    tcp->backlogged = true;
    tcp->next_inspection = now + INSPECTION_INTERVAL;
}

static bool tcp_progress(struct transport *transport)
{
    struct tcp *tcp = (struct tcp *)transport;
    if (health_status(tcp->context.config.health) != CT_OK)
        return false;
    bool adopted = adopt_connections(tcp);
    int64_t now = clock_now();
    if (now >= tcp->next_inspection)
        inspect_all(tcp, now);
    return flush_all(tcp) || adopted;
}

static bool tcp_flushed(struct transport *transport)
{
    struct tcp *tcp = (struct tcp *)transport;
    flush_all(tcp);
    return !tcp->backlogged;
}

static bool tcp_settled(struct transport *transport)
{
    struct tcp *tcp = (struct tcp *)transport;
    bool settled = true;
    tcp->closing = true;
    adopt_connections(tcp);
    collect_all(tcp);
    for (struct link *link = tcp->links; link; link = link->next) {
        if (link->receiver)
            receiver_say_farewell(link->receiver);
        settled &= !link->sender || sender_is_settled(link->sender);
    }
    return settled;
}

static void tcp_arm(struct transport *transport, struct poll_set *set)
{
    struct tcp *tcp = (struct tcp *)transport;
    const struct transport_config *config = &tcp->context.config;
    poll_set_add(set, switchboard_event(config->switchboard, config->purpose), POLLIN);
    for (struct link *link = tcp->links; link; link = link->next) {
        if (link->sender)
            sender_arm(link->sender, tcp->starved || tcp->closing, set);
        if (link->receiver)
            receiver_arm(link->receiver, set);
    }
}

static void tcp_meter(struct transport *transport,
                      void (*visit)(void *context, const struct link_meter *), void *context)
{
    for (struct link *link = ((struct tcp *)transport)->links; link; link = link->next)
        if (link->sender)
            sender_meter(link->sender, visit, context);
}

static void tcp_destroy(struct transport *transport)
{
    struct tcp *tcp = (struct tcp *)transport;
    for (struct link *link = tcp->links; link; link = link->next) {
        sender_destroy(link->sender);
        receiver_destroy(link->receiver);
    }
    while (tcp->context.slabs.free)
        free(slab_take(&tcp->context.slabs, NULL));
    free(tcp->context.lost_rails);
    free(tcp->by_peer);
    free(tcp);
}

static const struct transport_ops tcp_ops = {
    .name = "tcp",
    .reserve = tcp_reserve,
    .commit = tcp_commit,
    .peek = tcp_peek,
    .release = tcp_release,
    .progress = tcp_progress,
    .flushed = tcp_flushed,
    .settled = tcp_settled,
    .arm = tcp_arm,
    .meter = tcp_meter,
    .destroy = tcp_destroy,
};

struct transport *tcp_transport_create(const struct transport_config *config, struct error *error)
{
    if (config->roster->rail_count == 0) {
        error_format(error, "finds no IPv4 network that all hosts share; check " NICS_VARIABLE);
        return NULL;
    }
    struct tcp *tcp = malloc(sizeof *tcp);
    struct link *by_peer = calloc(config->roster->size, sizeof *by_peer);
    rail_mask *lost_rails = calloc(config->roster->hierarchy->host_count, sizeof *lost_rails);
    if (!tcp || !by_peer || !lost_rails) {
        free(tcp);
        free(lost_rails);
        free(by_peer);
        error_format(error, "is out of memory");
        return NULL;
    }
    *tcp = (struct tcp){.base.ops = &tcp_ops,
                        .context = {.config = *config,
                                    .rail_count = config->roster->rail_count,
                                    .lost_rails = lost_rails},
                        .by_peer = by_peer};
    return &tcp->base;
}
