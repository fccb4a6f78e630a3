/* Setting up a path. The caller sends a hello over the switchboard; the other rank connects its
 * queue pair, answers with its own, and hangs up. A hello may be repeated, so it does not matter if
 * both ranks call at once, or if one calls again. */
#include <sys/socket.h>

#include "runtime/verbs/lane/lane.h"

#define FIRST_PATIENCE (10 * SECOND)
#define WRITE_PATIENCE SECOND
#define MAX_FAILED_DIALS 5
#define TAG_NO_RAIL UINT32_MAX

static int dial(const struct link *link, uint32_t tag)
{
    const struct transport_config *config = &link->lane->config;
    return switchboard_dial(config->switchboard, link->peer, ROUTE_ANY, config->purpose, tag);
}

bool handshake_finds_peer_gone(struct link *link)
{
    int fd = dial(link, TAG_NO_RAIL);
    bool gone = fd < 0 && errno == ECONNREFUSED;
    descriptor_close(&fd);
    return gone;
}

static int prepare_path(struct link *link, int rail)
{
    struct error error;
    if (link->paths[rail].qp || path_create(link, rail, &error) == 0)
        return 0;
    health_fail_here(link->lane->config.health, "%s", error.text);
    return -1;
}

/* A hello without a queue pair says that the rail is lost. */
static int send_hello(const struct link *link, int rail, int fd)
{
    struct hello hello;
    memset(&hello, 0, sizeof hello);
    if (link->alive & RAIL(rail)) {
        hello.queue = link->paths[rail].address;
        hello.mailbox = (uintptr_t)link->mailboxes.inbox;
        hello.mailbox_key = link->mailboxes.region->keys[rail]->rkey;
        hello.ring_bytes = (uint32_t)link->lane->arena->ring_bytes;
    }
    return descriptor_write(fd, &hello, sizeof hello, clock_now() + WRITE_PATIENCE);
}

static void add(struct lane *lane, struct connection connection, bool dialled, int64_t patience)
{
    if (ARRAY_RESERVE(&lane->handshakes, &lane->handshake_capacity, lane->handshake_count + 1) <
        0) {
        health_fail_here(lane->config.health, "is out of memory");
        descriptor_close(&connection.fd);
        return;
    }
    lane->handshakes[lane->handshake_count++] = (struct handshake){
        .connection = connection, .dialled = dialled, .deadline = clock_now() + patience};
}

/* Returns whether to try again. */
static bool note_failed_dial(struct link *link, int number)
{
    struct health *health = link->lane->config.health;
    if (number == ECONNREFUSED) {
        link->gone = true;
    } else if (number == EMFILE || number == ENFILE || number == ENOMEM) {
        health_fail_here(health, "cannot call a peer: %s", strerror(number));
    } else if (++link->failed_dials >= MAX_FAILED_DIALS) {
        struct error cause;
        error_format(&cause, "cannot be called to set up RDMA: %s", strerror(number));
        health_lose_peer(health, link->peer, cause.text);
    }
    return !link->gone && health_status(health) == CT_OK;
}

void handshake_start(struct link *link, int rail)
{
    if (health_status(link->lane->config.health) != CT_OK || prepare_path(link, rail) < 0)
        return;
    struct connection connection = {.peer = link->peer, .tag = (uint32_t)rail};
    while ((connection.fd = dial(link, connection.tag)) < 0 ||
           send_hello(link, rail, connection.fd) < 0) {
        int number = errno;
        descriptor_close(&connection.fd);
        if (!note_failed_dial(link, number))
            return;
    }
    link->dialling |= RAIL(rail);
    add(link->lane, connection, true, MAX(link->patience, FIRST_PATIENCE));
}

static void take_hello(struct link *link, int rail, const struct hello *hello)
{
    const struct lane *lane = link->lane;
    struct path *path = &link->paths[rail];
    if (!hello->queue.number) {
        link->lost_by_peer |= RAIL(rail);
        link_lose_rail(link, rail, NULL);
    }
    if (!(link->alive & ~link->connected & RAIL(rail)) || prepare_path(link, rail) < 0)
        return;
    struct traffic_policy policy = lane->verbs->policy;
    if (link->alive == RAIL(rail))
        policy = traffic_policy_for_last_rail(&policy, lane->config.patience);
    if (queue_connect(path->qp, &lane->verbs->ports[rail], &path->address, &hello->queue, &policy,
                      NULL) < 0) {
        link_lose_rail(link, rail, "the device finds no route");
        return;
    }
    link->connected |= RAIL(rail);
    link->peer_mailbox = hello->mailbox;
    link->ring_bytes = MIN(hello->ring_bytes, lane->arena->ring_bytes);
    path->mailbox_key = hello->mailbox_key;
}

/* `number` is why no whole hello came, or 0. */
static void finish(struct lane *lane, const struct handshake *handshake, int number)
{
    int rail = (int)handshake->connection.tag;
    if (number != 0 && !handshake->dialled)
        return;
    struct link *link = link_to(lane, handshake->connection.peer);
    if (!link)
        return;
    if (number == 0)
        take_hello(link, rail, &handshake->hello);
    else if (number == ETIMEDOUT) /* the route has died, or the peer is only stopped */
        link->patience = 2 * MAX(link->patience, FIRST_PATIENCE);
    else
        note_failed_dial(link, number);

    if (handshake->dialled) {
        link->dialling &= ~RAIL(rail);
        link->ready |= number == 0 ? link->connected & link->alive & RAIL(rail) : 0;
    } else if (health_status(lane->config.health) == CT_OK) {
        send_hello(link, rail, handshake->connection.fd);
    }
    link_pump(link);
}

/* Returns 0 once the hello is whole, EAGAIN while it may yet come, or else why it will not. */
static int read_hello(struct handshake *handshake)
{
    ssize_t count = recv(handshake->connection.fd, (char *)&handshake->hello + handshake->received,
                         sizeof handshake->hello - handshake->received, 0);
    if (count == 0)
        return ECONNRESET;
    if (count < 0 && errno != EAGAIN && errno != EINTR)
        return errno;
    handshake->received += MAX(count, 0);
    if (handshake->received == sizeof handshake->hello)
        return 0;
    return clock_now() > handshake->deadline ? ETIMEDOUT : EAGAIN;
}

bool handshakes_advance(struct lane *lane)
{
    bool happened = false;
    struct connection connection;
    while (switchboard_take(lane->config.switchboard, lane->config.purpose, &connection)) {
        if (connection.tag < (uint32_t)lane->verbs->rail_count)
            add(lane, connection, false, FIRST_PATIENCE);
        else
            descriptor_close(&connection.fd);
    }
    for (size_t i = 0; i < lane->handshake_count;) {
        int number = read_hello(&lane->handshakes[i]);
        if (number == EAGAIN) {
            i++;
            continue;
        }
        struct handshake done = lane->handshakes[i];
        lane->handshakes[i] = lane->handshakes[--lane->handshake_count];
        finish(lane, &done, number);
        descriptor_close(&done.connection.fd);
        happened = true;
    }
    return happened;
}

void handshakes_arm(struct lane *lane, struct poll_set *set)
{
    poll_set_add(set, switchboard_event(lane->config.switchboard, lane->config.purpose), POLLIN);
    for (size_t i = 0; i < lane->handshake_count; i++)
        poll_set_add(set, lane->handshakes[i].connection.fd, POLLIN);
}

void handshakes_release(struct lane *lane)
{
    for (size_t i = 0; i < lane->handshake_count; i++)
        descriptor_close(&lane->handshakes[i].connection.fd);
    free(lane->handshakes);
}
