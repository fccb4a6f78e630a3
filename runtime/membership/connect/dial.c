#include "runtime/membership/connect/dial.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

/* How long a route has before the next is tried beside it. */
#define HEAD_START (250 * MILLISECOND)

struct greeting dial_greeting(const struct peers *peers, int peer, struct dial_tag tag)
{
    struct greeting greeting = {.tag = tag, .peer = peers->self};
    memcpy(greeting.token, peers->addresses[peer].token, TOKEN_SIZE);
    return greeting;
}

socklen_t dial_local_address(uint64_t id, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length =
        snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "coll-topo-%016" PRIx64, id);
    return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

static int start_connecting(int fd, const struct sockaddr *address, socklen_t length)
{
    if (fd >= 0 && connect(fd, address, length) < 0 && errno != EINPROGRESS)
        descriptor_close(&fd);
    return fd;
}

/* Without this, rails in one subnet would all leave by one NIC, and a dead rail's traffic by the
 * default route. Older kernels refuse the device to ordinary users, which only loses that. */
static void pin_to(int fd, const char *interface, const struct in6_addr *from,
                   const struct in6_addr *to)
{
    struct socket_address source = socket_address_of(from, 0);
    setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int));
    if (bind(fd, &source.any, source.length) == 0 && !IN6_ARE_ADDR_EQUAL(from, to))
        setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, interface, strlen(interface));
}

int dial_start(const struct peers *peers, int peer, int route)
{
    if (peers_is_local(peers, peer)) {
        struct sockaddr_un address;
        socklen_t length = dial_local_address(peers->ids[peer], &address);
        return start_connecting(descriptor_socket(AF_UNIX, SOCK_STREAM),
                                (struct sockaddr *)&address, length);
    }
    bool on_rail = route != ROUTE_MANAGEMENT;
    const struct in6_addr *from = peers_route(peers, peers->self, route),
                          *to = peers_route(peers, peer, route);
    if (!to || (on_rail && !from) || (!on_rail && from && IN6_ARE_ADDR_EQUAL(from, to))) {
        errno = ENETUNREACH;
        return -1;
    }
    struct socket_address address = socket_address_of(to, (uint16_t)peers->addresses[peer].port);
    int fd = descriptor_socket(address.any.sa_family, SOCK_STREAM);
    if (fd < 0)
        return -1;
    if (on_rail)
        pin_to(fd, peers->interfaces[route], from, to);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return start_connecting(fd, &address.any, address.length);
}

/* Calls on several routes at once. */
struct race {
    struct pollfd calls[MAX_RAILS + 1]; /* by route, from ROUTE_MANAGEMENT */
    int pending;
    int cause;
    bool hopeless;
};

static void note_failure(struct race *race, int route, int cause)
{
    /* A listener that closes with the call in its queue resets it. */
    cause = cause == ECONNRESET || cause == EPIPE ? ECONNREFUSED : cause;
    race->cause = cause == ENETUNREACH || race->hopeless ? race->cause : cause;
    /* On the management network a refusal may come from a firewall. */
    race->hopeless |= descriptor_is_shortage(cause) || (cause == ECONNREFUSED && route >= 0);
}

/* Returns the first call that has connected and been greeted, or -1. */
static int take_winner(struct race *race, const struct greeting *greeting, int *route)
{
    for (int i = 0; i <= MAX_RAILS; i++) {
        int fd = race->calls[i].fd;
        if (fd < 0 || !race->calls[i].revents)
            continue;
        race->calls[i].fd = -1;
        race->pending--;
        *route = ROUTE_MANAGEMENT + i;
        if (descriptor_await_connected(fd, 0) == 0 &&
            descriptor_write(fd, greeting, sizeof *greeting, clock_now() + DIAL_TIME) == 0)
            return fd;
        note_failure(race, *route, errno);
        descriptor_close(&fd);
    }
    return -1;
}

static int dial_routes(const struct peers *peers, int peer, int *route, int end,
                       struct dial_tag tag)
{
    struct greeting greeting = dial_greeting(peers, peer, tag);
    struct race race = {.cause = ENETUNREACH};
    for (int i = 0; i <= MAX_RAILS; i++)
        race.calls[i] = (struct pollfd){.fd = -1, .events = POLLOUT};
    int fd = -1, next = *route;
    for (int64_t until = 0; fd < 0 && !race.hopeless && (next < end || race.pending > 0);) {
        int64_t now = clock_now();
        if (next < end && (race.pending == 0 || now >= until)) {
            if ((race.calls[next - ROUTE_MANAGEMENT].fd = dial_start(peers, peer, next)) >= 0)
                race.pending++;
            else
                note_failure(&race, next, errno);
            until = now + (++next < end ? HEAD_START : DIAL_TIME);
            continue;
        }
        int wait = now < until ? (int)((until - now) / MILLISECOND + 1) : 0;
        if (poll(race.calls, next - ROUTE_MANAGEMENT, wait) > 0) {
            fd = take_winner(&race, &greeting, route);
        } else if (wait == 0) {
            note_failure(&race, ROUTE_MANAGEMENT, ETIMEDOUT);
            break;
        }
    }
    for (int i = 0; i <= MAX_RAILS; i++)
        descriptor_close(&race.calls[i].fd);
    errno = race.cause;
    return fd;
}

int dial_from(const struct peers *peers, int peer, int *route, struct dial_tag tag)
{
    return dial_routes(peers, peer, route,
                       peers_is_local(peers, peer) ? *route + 1 : peers->rail_count, tag);
}

int dial(const struct peers *peers, int peer, int route, struct dial_tag tag)
{
    return route == ROUTE_ANY ? dial_from(peers, peer, &(int){ROUTE_MANAGEMENT}, tag)
                              : dial_routes(peers, peer, &route, route + 1, tag);
}
