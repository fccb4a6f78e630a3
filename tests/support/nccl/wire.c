#include "tests/support/nccl/wire.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_RANKS 256
#define RAILS 2

static struct address {
    char host[64];
    in_addr_t management, rails[RAILS];
    in_port_t port;
} addresses[MOST_RANKS];
static int own, listener, local_rank, local_size;
static struct wire outgoing[MOST_RANKS][CHANNELS], incoming[MOST_RANKS][CHANNELS];

struct hello {
    int rank, channel, is_data;
};

void wire_fail(const char *what)
{
    fprintf(stderr, "player: rank %d: %s: %s\n", own, what, strerror(errno));
    exit(1);
}

/* Outside the example cluster, all of them are loopback. */
static in_addr_t address_of(const char *interface)
{
    struct ifaddrs *all = NULL;
    in_addr_t found = htonl(INADDR_LOOPBACK);
    getifaddrs(&all);
    for (const struct ifaddrs *one = all; one; one = one->ifa_next)
        if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET &&
            !strcmp(one->ifa_name, interface))
            found = ((struct sockaddr_in *)one->ifa_addr)->sin_addr.s_addr;
    freeifaddrs(all);
    return found;
}

static void listen_here(struct address *self)
{
    *self = (struct address){.management = address_of("mgmt"),
                             .rails = {address_of("rail0"), address_of("rail1")}};
    bool is_alone = self->management == htonl(INADDR_LOOPBACK);
    struct sockaddr_in any = {AF_INET, .sin_addr = {is_alone ? self->management : INADDR_ANY}};
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&any, sizeof any) < 0 ||
        listen(listener, 1024) < 0 ||
        getsockname(listener, (struct sockaddr *)&any, &(socklen_t){sizeof any}) < 0)
        wire_fail("listen");
    gethostname(self->host, sizeof self->host - 1);
    self->port = any.sin_port;
}

void wire_meet(const char *folder, int rank, int size)
{
    char path[4096];
    struct address self;
    own = rank;
    listen_here(&self);
    snprintf(path, sizeof path, "%s/ranks", folder);
    int fd = open(path, O_RDWR | O_CREAT, 0600);
    if (size > MOST_RANKS || fd < 0 ||
        pwrite(fd, &self, sizeof self, (off_t)sizeof self * rank) < 0)
        wire_fail(path);
    for (int peer = 0; peer < size; peer++) {
        while (pread(fd, &addresses[peer], sizeof self, (off_t)sizeof self * peer) <= 0 ||
               !addresses[peer].port)
            usleep(5000);
        local_rank += peer < rank && !strcmp(addresses[peer].host, self.host);
        local_size += !strcmp(addresses[peer].host, self.host);
    }
    close(fd);
}

int wire_host_of(int rank)
{
    int first = 0;
    while (strcmp(addresses[first].host, addresses[rank].host) != 0)
        first++;
    return first;
}

static int tuned(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    fcntl(fd, F_SETFL, O_NONBLOCK);
    return fd;
}

static int dial(int peer, in_addr_t address, struct hello hello)
{
    struct sockaddr_in to = {AF_INET, addresses[peer].port, .sin_addr = {address}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&to, sizeof to) < 0 ||
        write(fd, &hello, sizeof hello) < 0)
        wire_fail("connect");
    return tuned(fd);
}

/* As with NCCL, each GPU has its nearest NIC, and a host's only one spreads its channels over all.
 */
struct wire wire_to(int peer, int channel)
{
    struct wire *wire = &outgoing[peer][channel];
    int rail = local_size == 1 ? channel : local_rank * RAILS / local_size;
    if (!wire->data) {
        wire->data = dial(peer, addresses[peer].rails[rail], (struct hello){own, channel, true});
        wire->answers = dial(peer, addresses[peer].management, (struct hello){own, channel, false});
    }
    return *wire;
}

struct wire wire_from(int peer, int channel)
{
    while (!incoming[peer][channel].data || !incoming[peer][channel].answers) {
        struct hello hello;
        int fd = accept(listener, NULL, NULL);
        if (fd < 0 || recv(fd, &hello, sizeof hello, MSG_WAITALL) != sizeof hello)
            wire_fail("accept");
        struct wire *wire = &incoming[hello.rank][hello.channel];
        *(hello.is_data ? &wire->data : &wire->answers) = tuned(fd);
    }
    return incoming[peer][channel];
}
