/* IP interfaces, and which of them are rails. */
#ifndef TOPO_BASE_NETIF_H
#define TOPO_BASE_NETIF_H

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

#include "topo/base/seat.h"

#define NICS_VARIABLE "COLL_TOPO_NICS"
#define MAX_NETIFS 20

struct netif {
    char name[IF_NAMESIZE];
    uint32_t address; /* IPv4, in host byte order */
    uint32_t mbit;    /* 0 where unknown */
    uint8_t prefix;
    uint8_t management; /* it has the default route, or the address of the host's name */
    uint8_t chosen;     /* the filter admits it */
    uint8_t named;      /* ... and names it, so no heuristic may drop it */
};

/* Plain data, so that hosts can exchange it. */
struct netif_list {
    int32_t count;
    struct netif items[MAX_NETIFS];
};

/* Whether `filter` admits `name`. A filter is a comma list of globs; a leading ^ turns the whole
 * list into exclusions. NULL and "" admit everything. */
bool nic_filter_admits(const char *filter, const char *name);

/* Lists the interfaces that are up and have an IPv4 address. Loopback and the bridges of container
 * and VM managers are left out, unless the filter names them. */
void netif_list_live(struct netif_list *list, const char *filter);

/* Works out the rails of `host_count` hosts: rails[h][r] is the index in hosts[h] of the interface
 * on rail r, or -1. Returns the number of rails, which is 0 if the hosts share no network. */
int netif_find_rails(const struct netif_list *const hosts[], int host_count,
                     int8_t (*rails)[MAX_RAILS]);

#endif
