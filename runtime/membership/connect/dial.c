#include "runtime/membership/connect/dial.h"

#include <errno.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>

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

static int dial_route(const struct peers *peers, int peer, int route, struct dial_tag tag)
{
    struct greeting greeting = dial_greeting(peers, peer, tag);
    int64_t deadline = clock_now() + DIAL_TIME;
    int fd = dial_start(peers, peer, route);
    if (fd >= 0 && (descriptor_await_connected(fd, deadline) < 0 ||
                    descriptor_write(fd, &greeting, sizeof greeting, deadline) < 0))
        descriptor_close(&fd);
    /* A listener that closes with the call in its queue resets it. */
    if (fd < 0 && (errno == ECONNRESET || errno == EPIPE))
        errno = ECONNREFUSED;
    return fd;
}

int dial(const struct peers *peers, int peer, int route, struct dial_tag tag)
{
    if (route != ROUTE_ANY || peers_is_local(peers, peer))
        return dial_route(peers, peer, route, tag);
    int cause = ENETUNREACH;
    for (route = ROUTE_MANAGEMENT; route < peers->rail_count; route++) {
        int fd = dial_route(peers, peer, route, tag);
        /* On the management network a refusal may come from a firewall. */
        if (fd >= 0 || descriptor_is_shortage(errno) || (errno == ECONNREFUSED && route >= 0))
            return fd;
        if (errno != ENETUNREACH)
            cause = errno;
    }
    errno = cause;
    return -1;
}
