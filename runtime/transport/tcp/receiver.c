#include "runtime/transport/tcp/receiver.h"

#include <errno.h>
#include <sys/socket.h>

#include "topo/base/array.h"

/* A header and a short fragment come in one read. */
#define READ_AHEAD 2048
#define MOST_AWAITED 49152 /* more would not fit a new socket's buffer */

struct inlet {
    int fd;
    int awaited; /* bytes that poll() waits for, if more than one */
    bool has_header;
    struct frame_header header;
    size_t taken; /* of the data after that header */
    size_t start, end;
    char buffer[READ_AHEAD];
};

struct receiver {
    struct tcp_context *context;
    uint32_t generation;
    uint64_t consumed, acknowledged;
    bool urgent, awaited, complete, closing;
    int rail; /* that the latest fragment came on */
    void *slab;
    struct fragment fragment;
    _Alignas(8) char small[SMALL_FRAGMENT];
    struct inlet inlets[];
};

struct receiver *receiver_create(struct tcp_context *context)
{
    struct receiver *receiver =
        calloc(1, sizeof *receiver + context->rail_count * sizeof *receiver->inlets);
    if (!receiver)
        return NULL;
    receiver->context = context;
    for (int rail = 0; rail < context->rail_count; rail++)
        receiver->inlets[rail].fd = -1;
    return receiver;
}

static void close_inlet(struct inlet *inlet)
{
    descriptor_close(&inlet->fd);
    inlet->awaited = 0;
    inlet->has_header = false;
    inlet->start = inlet->end = 0;
}

/* Waking for each packet of a fragment would take the core from the program each time. */
static void await_bytes(struct inlet *inlet, size_t bytes, struct poll_set *set)
{
    int awaited = bytes > READ_AHEAD ? (int)MIN(bytes, MOST_AWAITED) : 0;
    if (awaited != inlet->awaited && inlet->fd >= 0)
        setsockopt(inlet->fd, SOL_SOCKET, SO_RCVLOWAT, &(int){MAX(awaited, 1)}, sizeof(int));
    inlet->awaited = awaited;
    poll_set_add(set, inlet->fd, POLLIN);
}

static void close_inlets(struct receiver *receiver)
{
    for (int rail = 0; rail < receiver->context->rail_count; rail++)
        close_inlet(&receiver->inlets[rail]);
}

void receiver_destroy(struct receiver *receiver)
{
    if (!receiver)
        return;
    close_inlets(receiver);
    free(receiver->slab);
    free(receiver);
}

static void send_acknowledgement(struct inlet *inlet, uint64_t number)
{
    /* A failure may leave data to read, so only a torn number is reason to close. */
    ssize_t sent = inlet->fd < 0 ? 0 : send(inlet->fd, &number, sizeof number, MSG_NOSIGNAL);
    if (sent > 0 && sent < (ssize_t)sizeof number)
        close_inlet(inlet);
}

void receiver_adopt(struct receiver *receiver, struct connection *connection)
{
    if (connection->tag < receiver->generation || connection->route < 0 ||
        connection->route >= receiver->context->rail_count) {
        descriptor_close(&connection->fd);
        return;
    }
    if (connection->tag > receiver->generation)
        close_inlets(receiver);
    receiver->generation = connection->tag;
    struct inlet *inlet = &receiver->inlets[connection->route];
    close_inlet(inlet);
    inlet->fd = connection->fd;
    /* An acknowledgement may have been lost with the old connections. */
    if (receiver->closing || receiver->consumed > 0)
        send_acknowledgement(inlet, receiver->closing ? FAREWELL : receiver->consumed);
}

/* The end of a stream is no error here: the sender dials again, or the monitor has news. */
static size_t read_some(struct inlet *inlet, void *into, size_t room)
{
    ssize_t got = recv(inlet->fd, into, room, into ? 0 : MSG_TRUNC);
    if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
        close_inlet(inlet);
    return MAX(got, 0);
}

static bool read_header(struct inlet *inlet)
{
    if (inlet->has_header || inlet->fd < 0)
        return inlet->has_header;
    if (inlet->end - inlet->start < sizeof inlet->header) {
        inlet->end -= inlet->start;
        memmove(inlet->buffer, inlet->buffer + inlet->start, inlet->end);
        inlet->start = 0;
        size_t got = read_some(inlet, inlet->buffer + inlet->end, READ_AHEAD - inlet->end);
        inlet->end += got;
        if (inlet->end < sizeof inlet->header)
            return false;
    }
    memcpy(&inlet->header, inlet->buffer + inlet->start, sizeof inlet->header);
    inlet->start += sizeof inlet->header;
    inlet->taken = 0;
    inlet->has_header = true;
    if (inlet->header.bytes > SLAB_SIZE)
        close_inlet(inlet);
    return inlet->has_header;
}

/* Returns whether all the data has come. With `into` NULL it is thrown away. */
static bool read_data(struct inlet *inlet, char *into)
{
    size_t buffered = MIN(inlet->end - inlet->start, inlet->header.bytes - inlet->taken);
    if (into)
        memcpy(into + inlet->taken, inlet->buffer + inlet->start, buffered);
    inlet->start += buffered;
    inlet->taken += buffered;
    if (inlet->taken < inlet->header.bytes)
        inlet->taken +=
            read_some(inlet, into ? into + inlet->taken : NULL, inlet->header.bytes - inlet->taken);
    if (inlet->taken < inlet->header.bytes)
        return false;
    inlet->has_header = false;
    return true;
}

/* Skips pings and fragments that were sent again. */
static bool offers_next(const struct receiver *receiver, struct inlet *inlet)
{
    while (read_header(inlet) && inlet->header.number <= receiver->consumed)
        if (!read_data(inlet, NULL))
            return false;
    return inlet->has_header && inlet->header.number == receiver->consumed + 1;
}

static char *choose_target(struct receiver *receiver, size_t bytes, void *destination, size_t room)
{
    if (bytes > 0 && bytes <= room)
        return destination;
    if (bytes <= SMALL_FRAGMENT)
        return receiver->small;
    if (!receiver->slab)
        receiver->slab = slab_take(&receiver->context->slabs, receiver->context->config.health);
    return receiver->slab;
}

const struct fragment *receiver_peek(struct receiver *receiver, void *destination, size_t room)
{
    int rail_count = receiver->context->rail_count;
    for (int turn = 0, rail = receiver->rail; turn < rail_count && !receiver->complete; turn++) {
        struct inlet *inlet = &receiver->inlets[(rail + turn) % rail_count];
        if (!offers_next(receiver, inlet))
            continue;
        char *target = choose_target(receiver, inlet->header.bytes, destination, room);
        receiver->rail = (rail + turn) % rail_count;
        receiver->fragment =
            (struct fragment){inlet->header.signature, target, inlet->header.bytes};
        receiver->complete = target && read_data(inlet, target);
        break;
    }
    receiver->awaited = !receiver->complete;
    return receiver->complete ? &receiver->fragment : NULL;
}

void receiver_acknowledge(struct receiver *receiver, bool urgent_only)
{
    if (receiver->acknowledged == receiver->consumed || (urgent_only && !receiver->urgent))
        return;
    send_acknowledgement(&receiver->inlets[receiver->rail], receiver->consumed);
    receiver->acknowledged = receiver->consumed;
    receiver->urgent = false;
}

bool receiver_release(struct receiver *receiver)
{
    slab_give(&receiver->context->slabs, receiver->slab);
    receiver->slab = NULL;
    receiver->complete = false;
    receiver->consumed++;
    receiver->urgent |= receiver->fragment.bytes > SMALL_FRAGMENT;
    /* For a short fragment the system call can wait until there is nothing else to do. */
    if (receiver->fragment.bytes >= SLAB_SIZE / 2 ||
        receiver->consumed - receiver->acknowledged >= WINDOW / 4)
        receiver_acknowledge(receiver, false);
    return receiver->urgent;
}

void receiver_say_farewell(struct receiver *receiver)
{
    for (int rail = 0; rail < receiver->context->rail_count && !receiver->closing; rail++)
        send_acknowledgement(&receiver->inlets[rail], FAREWELL);
    receiver->closing = true;
}

void receiver_arm(struct receiver *receiver, struct poll_set *set)
{
    if (!receiver->awaited || receiver->closing)
        return;
    /* While the next fragment is coming in on one rail, the others are not read. */
    struct inlet *current = &receiver->inlets[receiver->rail];
    if (current->has_header && current->header.number == receiver->consumed + 1) {
        await_bytes(current, current->header.bytes - current->taken, set);
        return;
    }
    for (int rail = 0; rail < receiver->context->rail_count; rail++) {
        struct inlet *inlet = &receiver->inlets[rail];
        if (!inlet->has_header || inlet->header.number <= receiver->consumed)
            await_bytes(inlet, 1, set);
    }
}
