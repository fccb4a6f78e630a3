#include "launcher/cli/rendezvous/listener.h"

#include <errno.h>
#include <stdio.h>
#include <sys/random.h>
#include <unistd.h>

#include "runtime/membership/connect/descriptor.h"
#include "topo/base/array.h"
#include "topo/base/netif.h"

static bool is_free(uint16_t port)
{
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(port)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    bool bound = bind(fd, (struct sockaddr *)&any, sizeof any) == 0;
    close(fd);
    return bound;
}

/* Passes over the spare ports first, so that the server never takes one that srun needs. Servers
 * that start together begin at different places. */
static int listen_in_range(const struct port_range *range, uint16_t *port)
{
    int64_t count = range->last - range->first + 1, spare = 0;
    for (int64_t i = 0; i < count; i++) {
        *port = (uint16_t)(range->first + (getpid() * INT64_C(31) + i) % count);
        int fd = is_free(*port) && spare++ >= range->spare ? descriptor_listen(false, port) : -1;
        if (fd >= 0)
            return fd;
    }
    return -1;
}

/* A rank needs only one that it can reach, so those that do not fit are left out. */
static void add_endpoint(struct listener *listener, const char *address, uint16_t port)
{
    size_t used = strlen(listener->address);
    if (used + strlen(address) + sizeof ",:65535" <= sizeof listener->address)
        snprintf(listener->address + used, sizeof listener->address - used, "%s%s:%u",
                 used ? "," : "", address, port);
}

int listener_open(struct listener *listener, bool local, const struct port_range *range,
                  struct error *error)
{
    uint8_t random[SECRET_LENGTH / 2];
    uint16_t port = 0;
    *listener = (struct listener){.fd = range->first ? listen_in_range(range, &port)
                                                     : descriptor_listen(local, &port)};
    if (listener->fd < 0 && range->first)
        return error_set(error, "SrunPortRange has no port to spare");
    if (listener->fd < 0 || getrandom(random, sizeof random, 0) < 0)
        return error_set(error, "cannot listen for the ranks: %s", descriptor_strerror(errno));
    for (size_t i = 0; i < sizeof random; i++)
        snprintf(listener->secret + 2 * i, 3, "%02x", random[i]);
    struct netif_list netifs = {0};
    int result = local ? 0 : netif_list_live(&netifs, NULL);
    for (int management = 1; management >= 0; management--)
        for (int i = 0; i < netifs.count; i++)
            if (netifs.items[i].management == management)
                add_endpoint(listener, address_format(&netifs.items[i].address).text, port);
    if (netifs.count == 0)
        add_endpoint(listener, "127.0.0.1", port);
    free(netifs.items);
    return result < 0 ? error_no_memory(error) : 0;
}
