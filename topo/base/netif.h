/* IP interfaces, and which of them are rails. */
#ifndef TOPO_BASE_NETIF_H
#define TOPO_BASE_NETIF_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "topo/base/location.h"

#define NICS_VARIABLE "COLL_TOPO_NICS"

/* Plain data, so that hosts can exchange it. An interface has one for each address family. */
struct netif {
    char name[IF_NAMESIZE];
    struct in6_addr address; /* IPv4 is mapped into it */
    uint32_t mbit;           /* 0 where unknown */
    uint8_t prefix;          /* in bits of its own family */
    uint8_t management;      /* it has the default route, or the address of the host's name */
    uint8_t chosen;          /* the filter admits it */
    uint8_t named;           /* ... and names it, so no heuristic may drop it */
};

/* Start from {0}, and free `items`. */
struct netif_list {
    int count;
    struct netif *items;
};

/* A new, zeroed entry, or NULL without memory. */
struct netif *netif_list_add(struct netif_list *list);

struct address_text {
    char text[INET6_ADDRSTRLEN];
};

struct address_text address_format(const struct in6_addr *address);
bool address_parse(struct in6_addr *address, const char *text);
struct in6_addr address_of_socket(const struct sockaddr *address);

static inline int address_bits(const struct in6_addr *address)
{
    return IN6_IS_ADDR_V4MAPPED(address) ? 32 : 128;
}

/* Whether `filter` admits `name`. A filter is a comma list of globs; a leading ^ turns the whole
 * list into exclusions. NULL and "" admit everything. */
bool nic_filter_admits(const char *filter, const char *name);

/* Lists the interfaces that are up and have an address, other than a link-local IPv6 one. Loopback
 * and the bridges of container and VM managers are left out, unless the filter names them. Returns
 * -1 without memory. */
int netif_list_live(struct netif_list *list, const char *filter);

/* Works out the rails of `host_count` hosts: rails[h][r] is the index in hosts[h] of the interface
 * on rail r, or -1. Returns the number of rails, which is 0 if the hosts share no network, or
 * -1 without memory. */
int netif_find_rails(const struct netif_list *const hosts[], int host_count,
                     int16_t (*rails)[MAX_RAILS]);

#endif
