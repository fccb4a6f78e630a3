#include "runtime/transport/tcp/sender.h"

#include <errno.h>
#include <sys/socket.h>

#include "runtime/transport/tcp/outlet.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

#define RAIL_TIMEOUT (3 * SECOND)                /* while another rail is left */
#define DOUBTED_RAIL_TIMEOUT (700 * MILLISECOND) /* ... and this one has failed elsewhere */
#define PING_INTERVAL SECOND
#define STRIPE_THRESHOLD 8192 /* below this, a second rail costs more than it saves */
#define SLABS_PER_PEER 16     /* on the messages lane */
#define RESET_LIMIT 8         /* connections reset in a row, with nothing acknowledged */

struct frame {
    struct frame_header header;
    int rail;
    char *slab;
    _Alignas(8) char small[SMALL_FRAGMENT];
};

struct sender {
    struct tcp_context *context;
    int peer;
    uint32_t generation;
    int resets;
    rail_mask usable, lost;
    bool gone;    /* the peer takes no more */
    bool blocked; /* the last reserve() needs an acknowledgement */
    int last_rail;
    size_t message_left, stripe;
    uint64_t committed, acknowledged;
    int slabs;
    int64_t last_news;
    struct frame frames[WINDOW];
    struct outlet outlets[];
};

struct sender *sender_create(struct tcp_context *context, int peer)
{
    struct sender *sender = calloc(1, sizeof *sender + context->rail_count * sizeof(struct outlet));
    if (!sender)
        return NULL;
    const struct roster *roster = context->config.roster;
    sender->context = context;
    sender->peer = peer;
    sender->last_rail = (roster->rank + peer) % context->rail_count;
    for (int rail = 0; rail < context->rail_count; rail++) {
        sender->outlets[rail].fd = -1;
        if (roster_rail(roster, roster->rank, rail) && roster_rail(roster, peer, rail))
            sender->usable |= 1U << rail;
    }
    return sender;
}

static struct frame *frame_of(struct sender *sender, uint64_t number)
{
    return &sender->frames[number % WINDOW];
}

static void close_outlets(struct sender *sender)
{
    for (int rail = 0; rail < sender->context->rail_count; rail++)
        outlet_close(&sender->outlets[rail]);
}

void sender_destroy(struct sender *sender)
{
    if (!sender)
        return;
    close_outlets(sender);
    for (int i = 0; i < WINDOW; i++)
        free(sender->frames[i].slab);
    free(sender);
}

static void retire(struct sender *sender, uint64_t through)
{
    for (; sender->acknowledged < through; sender->resets = 0, sender->last_news = 0) {
        struct frame *frame = frame_of(sender, ++sender->acknowledged);
        if (!frame->slab)
            continue;
        slab_give(&sender->context->slabs, frame->slab);
        frame->slab = NULL;
        sender->slabs--;
        sender->context->slabs_in_flight--;
    }
}

/* Whether the peer's going is a failure is for the monitor to say. */
static void abandon(struct sender *sender)
{
    sender->gone = true;
    close_outlets(sender);
    retire(sender, sender->committed);
}

static int next_rail(struct sender *sender, rail_mask rails)
{
    for (int turn = 0; turn < sender->context->rail_count; turn++) {
        sender->last_rail = (sender->last_rail + 1) % sender->context->rail_count;
        if (rails & 1U << sender->last_rail)
            break;
    }
    return sender->last_rail;
}

static void start_over(struct sender *sender)
{
    close_outlets(sender);
    sender->generation++;
    for (uint64_t number = sender->acknowledged + 1; number <= sender->committed; number++) {
        struct frame *frame = frame_of(sender, number);
        frame->rail = next_rail(sender, sender->usable);
        sender->outlets[frame->rail].backlogged = true;
    }
}

static void cut_off(struct sender *sender, const char *cause)
{
    const struct transport_config *config = &sender->context->config;
    struct error text;
    error_format(&text, "cannot be reached from %s on any rail: %s",
                 roster_describe(config->roster, config->roster->rank).text, cause);
    health_lose_peer(config->health, sender->peer, text.text);
    abandon(sender);
}

static rail_mask *lost_to_host(const struct sender *sender)
{
    return &sender->context
                ->lost_rails[sender->context->config.roster->hierarchy->host_of[sender->peer]];
}

static bool has_spare_rail(const struct sender *sender)
{
    return __builtin_popcount(sender->usable) > 1;
}

static bool is_doubted(const struct sender *sender, int rail)
{
    return has_spare_rail(sender) && sender->context->config.health->doubted_rails & 1U << rail;
}

static void lose_rail(struct sender *sender, int rail, const char *cause)
{
    const struct roster *roster = sender->context->config.roster;
    sender->usable &= ~(1U << rail);
    sender->lost |= 1U << rail;
    if (!sender->usable) {
        cut_off(sender, cause);
        return;
    }
    if (health_status(sender->context->config.health) == CT_OK &&
        !(*lost_to_host(sender) & 1U << rail))
        say("warning: %s lost %s to %s (%s); using the other rails",
            roster_describe(roster, roster->rank).text,
            roster_rail(roster, roster->rank, rail)->name,
            roster_describe(roster, sender->peer).text, cause);
    *lost_to_host(sender) |= 1U << rail;
    sender->context->config.health->doubted_rails |= 1U << rail;
    start_over(sender);
}

static void shun_lost_rails(struct sender *sender)
{
    rail_mask lost = *lost_to_host(sender) & sender->usable;
    if (lost && has_spare_rail(sender))
        lose_rail(sender, __builtin_ctz(lost), "no answer");
}

/* Returns false if the peer has closed. */
static bool read_acknowledgements(struct sender *sender, int *broken)
{
    uint64_t through = sender->acknowledged;
    for (int rail = 0; rail < sender->context->rail_count; rail++)
        if (outlet_read(&sender->outlets[rail], &through) < 0)
            *broken = rail;
    if (through == FAREWELL)
        abandon(sender);
    else
        retire(sender, MIN(through, sender->committed));
    return !sender->gone;
}

/* `broken` is a rail whose connection is known to have ended, or -1. */
static void recover(struct sender *sender, int broken)
{
    if (!read_acknowledgements(sender, &broken) || broken < 0)
        return;
    if (++sender->resets > RESET_LIMIT)
        lose_rail(sender, broken, "its connections keep breaking");
    else
        start_over(sender);
}

void sender_collect(struct sender *sender)
{
    if (!sender_is_settled(sender))
        recover(sender, -1);
}

static bool dial(struct sender *sender, int rail)
{
    const struct transport_config *config = &sender->context->config;
    sender->outlets[rail].fd = switchboard_dial_within(
        config->switchboard, sender->peer, rail, config->purpose, sender->generation,
        is_doubted(sender, rail) ? DOUBTED_RAIL_TIMEOUT : DIAL_TIME);
    if (sender->outlets[rail].fd >= 0)
        return true;
    int cause = errno;
    bool exhausted = cause == EMFILE || cause == ENFILE || cause == ENOMEM || cause == ENOBUFS;
    if (exhausted)
        health_fail_here(config->health, "cannot open a connection: %s",
                         descriptor_strerror(cause));
    /* A peer that took calls before and now refuses has closed. */
    bool refused = cause == ECONNREFUSED;
    if (exhausted || cause == ECANCELED || (refused && sender->generation > 0))
        abandon(sender);
    else
        lose_rail(sender, rail,
                  refused ? "it has left, or a firewall refuses the connection" : strerror(cause));
    return false;
}

static ssize_t write_frame(const struct outlet *outlet, struct frame *frame)
{
    size_t header_done = MIN(outlet->written, sizeof frame->header);
    size_t data_done = outlet->written - header_done;
    struct iovec parts[] = {
        {(char *)&frame->header + header_done, sizeof frame->header - header_done},
        {(frame->slab ? frame->slab : frame->small) + data_done, frame->header.bytes - data_done}};
    return sendmsg(outlet->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
}

static bool flush_rail(struct sender *sender, int rail)
{
    struct outlet *outlet = &sender->outlets[rail];
    if (outlet->fd < 0 && !dial(sender, rail))
        return true;
    /* A fragment sent again may be acknowledged when half written, and its buffer is then gone. */
    if (outlet->written > 0 && outlet->next <= sender->acknowledged) {
        start_over(sender);
        return true;
    }
    bool moved = false;
    outlet->next = MAX(outlet->next, sender->acknowledged + 1);
    for (; outlet->next <= sender->committed; outlet->next++) {
        struct frame *frame = frame_of(sender, outlet->next);
        if (frame->rail != rail)
            continue;
        ssize_t sent = write_frame(outlet, frame);
        if (sent < 0 && (errno == EAGAIN || errno == EINTR))
            return moved;
        if (sent < 0) {
            recover(sender, rail);
            return true;
        }
        moved = true;
        outlet->written += sent;
        if (outlet->written < sizeof frame->header + frame->header.bytes)
            return true;
        outlet->written = 0;
    }
    outlet->backlogged = false;
    return moved;
}

bool sender_flush(struct sender *sender)
{
    bool moved = false;
    for (int rail = 0; rail < sender->context->rail_count; rail++)
        if (sender->outlets[rail].backlogged)
            moved |= flush_rail(sender, rail);
    return moved;
}

bool sender_is_flushed(const struct sender *sender)
{
    for (int rail = 0; rail < sender->context->rail_count; rail++)
        if (sender->outlets[rail].backlogged)
            return false;
    return true;
}

bool sender_is_settled(const struct sender *sender)
{
    return sender->acknowledged == sender->committed;
}

static bool has_room(const struct sender *sender, size_t bytes)
{
    return sender->committed - sender->acknowledged < WINDOW &&
           (bytes <= SMALL_FRAGMENT || sender->context->config.purpose != PURPOSE_MESSAGES ||
            sender->slabs < SLABS_PER_PEER);
}

/* Cuts a message into equal fragments, as many on each rail. */
static size_t stripe_size(size_t bytes, rail_mask rails)
{
    if (bytes < STRIPE_THRESHOLD)
        return bytes;
    size_t ways = MIN((size_t)__builtin_popcount(rails), 2 * bytes / STRIPE_THRESHOLD);
    size_t count = roundup(howmany(bytes, SLAB_SIZE), ways);
    return roundup(howmany(bytes, count), 64);
}

void *sender_reserve(struct sender *sender, rail_mask rails, size_t *bytes)
{
    shun_lost_rails(sender);
    if (!has_room(sender, *bytes) || (*bytes > SMALL_FRAGMENT && sender->slabs >= 8))
        sender_collect(sender);
    if (sender->gone)
        health_lose_peer(sender->context->config.health, sender->peer,
                         "is gone; it exited or left the group");
    else if (!sender->usable)
        cut_off(sender, "the hosts have none in common");
    sender->blocked = !has_room(sender, *bytes);
    if (sender->gone || sender->blocked)
        return NULL;

    rails = rails & sender->usable ? rails & sender->usable : sender->usable;
    if (*bytes != sender->message_left)
        sender->stripe = stripe_size(*bytes, rails);
    size_t room = MIN(*bytes, sender->stripe);
    struct frame *frame = frame_of(sender, sender->committed + 1);
    if (room > SMALL_FRAGMENT) {
        frame->slab = slab_take(&sender->context->slabs, sender->context->config.health);
        if (!frame->slab)
            return NULL;
        sender->slabs++;
        sender->context->slabs_in_flight++;
    }
    /* Small messages stay on one rail, where the receiver looks first. */
    if (frame->slab || !(rails & 1U << sender->last_rail))
        next_rail(sender, rails);
    frame->rail = sender->last_rail;
    sender->message_left = *bytes - room;
    *bytes = room;
    return frame->slab ? frame->slab : frame->small;
}

void sender_commit(struct sender *sender, const struct signature *signature, size_t bytes)
{
    struct frame *frame = frame_of(sender, ++sender->committed);
    frame->header = (struct frame_header){sender->committed, bytes, *signature};
    sender->outlets[frame->rail].backlogged = true;
    flush_rail(sender, frame->rail);
}

void sender_inspect(struct sender *sender, int64_t now)
{
    shun_lost_rails(sender);
    sender_collect(sender);
    if (sender_is_settled(sender)) {
        for (int rail = 0; rail < sender->context->rail_count; rail++)
            sender->outlets[rail].unanswered_since = 0;
        return;
    }
    if (!sender->last_news)
        sender->last_news = now;
    bool ping = now - sender->last_news >= PING_INTERVAL;
    if (ping)
        sender->last_news = now;
    for (int rail = 0; rail < sender->context->rail_count; rail++) {
        int64_t limit = is_doubted(sender, rail) ? DOUBTED_RAIL_TIMEOUT
                        : has_spare_rail(sender) ? RAIL_TIMEOUT
                                                 : sender->context->config.patience;
        if (limit && outlet_silence(&sender->outlets[rail], now) >= limit) {
            lose_rail(sender, rail, "no answer");
            return;
        }
        if (ping)
            outlet_ping(&sender->outlets[rail]);
    }
}

void sender_arm(const struct sender *sender, bool for_acknowledgements, struct poll_set *set)
{
    bool reads = (for_acknowledgements || sender->blocked) && !sender_is_settled(sender);
    for (int rail = 0; rail < sender->context->rail_count; rail++) {
        const struct outlet *outlet = &sender->outlets[rail];
        if (reads || outlet->backlogged)
            poll_set_add(set, outlet->fd,
                         (reads ? POLLIN : 0) | (outlet->backlogged ? POLLOUT : 0));
    }
}

void sender_meter(const struct sender *sender,
                  void (*visit)(void *context, const struct link_meter *), void *context)
{
    for (int rail = 0; rail < sender->context->rail_count; rail++) {
        struct link_meter meter = {
            .peer = sender->peer, .rail = rail, .lost = sender->lost & 1U << rail};
        outlet_meter(&sender->outlets[rail], &meter);
        if (meter.bytes || meter.lost)
            visit(context, &meter);
    }
}
