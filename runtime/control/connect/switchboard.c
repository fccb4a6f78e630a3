#include "runtime/control/connect/switchboard.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "runtime/control/connect/lobby.h"
#include "runtime/control/digest.h"
#include "runtime/control/thread.h"
#include "topo/base/array.h"
#include "topo/base/clock.h"

/* The token is the called rank's own, and new for each group. So it also keeps groups apart, and
 * tells nothing to a stranger who takes over a dead rank's port. */
struct greeting {
    uint8_t token[TOKEN_SIZE];
    int32_t rank;
    int32_t route;
    uint32_t purpose;
    uint32_t tag;
};

struct inbox {
    struct connection *items;
    size_t capacity;
    _Atomic size_t count;
    int event; /* made when first asked for */
};

struct switchboard {
    struct contact contact;
    struct health *health;
    int local_listener, network_listener, stop;
    bool answering;
    _Atomic int refusal; /* why connections could not be accepted */
    pthread_t thread;
    struct lobby lobby;
    pthread_mutex_t lock;
    struct inbox inboxes[PURPOSE_COUNT];
};

static socklen_t local_address(const struct contact *contact, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(address->sun_path + 1, sizeof address->sun_path - 1,
                          "coll-topo-%016" PRIx64, contact->socket_name);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static bool admit(void *context, int fd, const void *data)
{
    struct switchboard *board = context;
    const struct greeting *greeting = data;
    if (!secret_equal(greeting->token, board->contact.token, TOKEN_SIZE) || greeting->rank < 0 ||
        greeting->rank >= board->health->roster->size || greeting->purpose >= PURPOSE_COUNT ||
        greeting->route < ROUTE_ANY || greeting->route >= MAX_RAILS)
        return false;
    struct inbox *inbox = &board->inboxes[greeting->purpose];
    pthread_mutex_lock(&board->lock);
    bool kept = ARRAY_RESERVE(&inbox->items, &inbox->capacity, inbox->count + 1) == 0;
    if (kept) {
        inbox->items[inbox->count] =
            (struct connection){fd, greeting->rank, greeting->route, greeting->tag};
        inbox->count++;
        event_raise(inbox->event);
    }
    pthread_mutex_unlock(&board->lock);
    if (!kept)
        health_fail_here(board->health, "is out of memory");
    return kept;
}

static void *answer(void *argument)
{
    struct switchboard *board = argument;
    struct poll_set set = {0};
    int64_t pause = 0;
    while (descriptor_await(board->stop, POLLIN, clock_now() + pause) < 0) {
        set.count = 0;
        poll_set_add(&set, board->stop, POLLIN);
        poll_set_add(&set, board->local_listener, POLLIN);
        poll_set_add(&set, board->network_listener, POLLIN);
        lobby_arm(&board->lobby, &set);
        poll_set_wait(&set, set.count ? 10 * SECOND : MILLISECOND);
        lobby_progress(&board->lobby);
        pause = 0;
        if (lobby_accept(&board->lobby, board->local_listener) < 0 ||
            lobby_accept(&board->lobby, board->network_listener) < 0) {
            board->refusal = errno;
            health_fail_here(board->health, "cannot accept a connection: %s",
                             descriptor_strerror(errno));
            pause = 100 * MILLISECOND;
        }
    }
    free(set.items);
    return NULL;
}

static int start_listening(struct switchboard *board)
{
    struct contact *contact = &board->contact;
    struct sockaddr_un address;
    if (getrandom(contact->token, TOKEN_SIZE, 0) < 0 ||
        getrandom(&contact->socket_name, sizeof contact->socket_name, 0) < 0 ||
        (board->stop = event_create()) < 0 ||
        (board->local_listener = descriptor_socket(AF_UNIX, SOCK_STREAM)) < 0)
        return -1;
    socklen_t length = local_address(contact, &address);
    if (bind(board->local_listener, (struct sockaddr *)&address, length) < 0 ||
        listen(board->local_listener, SOMAXCONN) < 0)
        return -1;
    board->network_listener = descriptor_listen(INADDR_ANY, 0, &contact->port);
    return board->network_listener < 0 ? -1 : 0;
}

struct switchboard *switchboard_create(struct contact *contact, struct error *error)
{
    struct switchboard *board = calloc(1, sizeof *board);
    if (board) {
        board->local_listener = board->network_listener = board->stop = -1;
        for (int purpose = 0; purpose < PURPOSE_COUNT; purpose++)
            board->inboxes[purpose].event = -1;
        pthread_mutex_init(&board->lock, NULL);
        board->lobby.greeting_size = sizeof(struct greeting);
        board->lobby.admit = admit;
        board->lobby.context = board;
    }
    if (!board || start_listening(board) < 0) {
        error_format(error, "cannot listen for its peers: %s", descriptor_strerror(errno));
        switchboard_destroy(board);
        return NULL;
    }
    *contact = board->contact;
    return board;
}

int switchboard_open(struct switchboard *board, struct health *health, struct error *error)
{
    board->health = health;
    if (health->roster->hierarchy->host_count == 1)
        descriptor_close(&board->network_listener);
    board->answering = thread_start(&board->thread, "ct-switchboard", answer, board, error) == 0;
    return board->answering ? 0 : -1;
}

void switchboard_destroy(struct switchboard *board)
{
    if (!board)
        return;
    if (board->answering) {
        event_raise(board->stop);
        pthread_join(board->thread, NULL);
    }
    descriptor_close(&board->local_listener);
    descriptor_close(&board->network_listener);
    descriptor_close(&board->stop);
    lobby_release(&board->lobby);
    for (struct inbox *inbox = board->inboxes; inbox < board->inboxes + PURPOSE_COUNT; inbox++) {
        for (size_t i = 0; i < inbox->count; i++)
            descriptor_close(&inbox->items[i].fd);
        free(inbox->items);
        descriptor_close(&inbox->event);
    }
    pthread_mutex_destroy(&board->lock);
    free(board);
}

static int dial_local(const struct contact *contact)
{
    struct sockaddr_un address;
    socklen_t length = local_address(contact, &address);
    int fd = descriptor_socket(AF_UNIX, SOCK_STREAM);
    if (fd >= 0 && descriptor_connect(fd, &address, length, clock_now() + DIAL_TIME, -1) < 0)
        descriptor_close(&fd);
    return fd;
}

static const struct netif *management_of(const struct roster *roster, int rank)
{
    const struct netif_list *list = &roster_host_of(roster, rank)->netifs;
    for (int i = 0; i < list->count; i++)
        if (list->items[i].management)
            return &list->items[i];
    return NULL;
}

/* Without this, rails in one subnet would all leave by one NIC, and a dead rail's traffic by the
 * default route. Older kernels refuse the device to ordinary users, which only loses that. */
static void pin_to(int fd, const struct netif *from, const struct netif *to)
{
    struct sockaddr_in source = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(from->address)};
    setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)&source, sizeof source) == 0 && from->address != to->address)
        setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, from->name, strlen(from->name));
}

static int dial_route(const struct roster *roster, int peer, int route, int64_t time, int cancel)
{
    bool on_rail = route != ROUTE_MANAGEMENT;
    const struct netif *from =
        on_rail ? roster_rail(roster, roster->rank, route) : management_of(roster, roster->rank);
    const struct netif *to =
        on_rail ? roster_rail(roster, peer, route) : management_of(roster, peer);
    if (!to || (on_rail && !from) || (!on_rail && from && from->address == to->address)) {
        errno = ENETUNREACH;
        return -1;
    }
    int fd = descriptor_socket(AF_INET, SOCK_STREAM);
    if (fd < 0)
        return -1;
    if (on_rail)
        pin_to(fd, from, to);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(roster->members[peer].contact.port),
                                  .sin_addr.s_addr = htonl(to->address)};
    if (descriptor_connect(fd, &address, sizeof address, clock_now() + time, cancel) < 0)
        descriptor_close(&fd);
    return fd;
}

static int dial_any(const struct roster *roster, int peer, int64_t time, int cancel)
{
    int cause = ENETUNREACH;
    for (int route = ROUTE_MANAGEMENT; route < roster->rail_count; route++) {
        int fd = dial_route(roster, peer, route, time, cancel);
        /* On the management network a refusal may come from a firewall. */
        if (fd >= 0 || errno == ECANCELED || errno == EMFILE ||
            (errno == ECONNREFUSED && route >= 0))
            return fd;
        if (errno != ENETUNREACH)
            cause = errno;
    }
    errno = cause;
    return -1;
}

int switchboard_dial(struct switchboard *board, int peer, int route, enum purpose purpose,
                     uint32_t tag)
{
    return switchboard_dial_within(board, peer, route, purpose, tag, DIAL_TIME);
}

int switchboard_dial_within(struct switchboard *board, int peer, int route, enum purpose purpose,
                            uint32_t tag, int64_t time)
{
    const struct roster *roster = board->health->roster;
    const struct contact *contact = &roster->members[peer].contact;
    bool outlives_failure = purpose == PURPOSE_REGROUP || purpose == PURPOSE_REPORT;
    int cancel = outlives_failure ? -1 : board->health->event;
    int fd = roster_is_local(roster, peer) ? dial_local(contact)
             : route == ROUTE_ANY          ? dial_any(roster, peer, time, cancel)
                                           : dial_route(roster, peer, route, time, cancel);
    struct greeting greeting = {
        .rank = roster->rank, .route = route, .purpose = purpose, .tag = tag};
    memcpy(greeting.token, contact->token, TOKEN_SIZE);
    if (fd >= 0 && descriptor_write(fd, &greeting, sizeof greeting, clock_now() + DIAL_TIME) < 0)
        descriptor_close(&fd);
    /* A listener that closes with the call in its queue resets it. */
    if (fd < 0 && (errno == ECONNRESET || errno == EPIPE))
        errno = ECONNREFUSED;
    return fd;
}

bool switchboard_take(struct switchboard *board, enum purpose purpose,
                      struct connection *connection)
{
    struct inbox *inbox = &board->inboxes[purpose];
    if (inbox->count == 0)
        return false;
    pthread_mutex_lock(&board->lock);
    bool found = inbox->count > 0;
    if (found) {
        *connection = inbox->items[0];
        size_t left = --inbox->count;
        memmove(inbox->items, inbox->items + 1, left * sizeof *inbox->items);
        if (left == 0)
            event_clear(inbox->event);
    }
    pthread_mutex_unlock(&board->lock);
    return found;
}

int switchboard_event(struct switchboard *board, enum purpose purpose)
{
    struct inbox *inbox = &board->inboxes[purpose];
    pthread_mutex_lock(&board->lock);
    if (inbox->event < 0) {
        inbox->event = event_create();
        if (inbox->count > 0)
            event_raise(inbox->event);
    }
    int event = inbox->event;
    pthread_mutex_unlock(&board->lock);
    return event;
}

int switchboard_await(struct switchboard *board, enum purpose purpose, int64_t deadline)
{
    int event = switchboard_event(board, purpose);
    while (event >= 0 && !board->refusal) {
        if (descriptor_await(event, POLLIN, MIN(deadline, clock_now() + 100 * MILLISECOND)) == 0)
            return 0;
        if (clock_now() >= deadline)
            return -1;
    }
    errno = event < 0 ? EMFILE : board->refusal;
    return -1;
}
