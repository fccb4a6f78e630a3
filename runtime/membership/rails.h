/* Finds the rails of a peer table's hosts, from their interfaces. */
#ifndef RUNTIME_MEMBERSHIP_RAILS_H
#define RUNTIME_MEMBERSHIP_RAILS_H

#include "runtime/membership/peers.h"

struct netif_record {
    int16_t rails[MAX_RAILS]; /* indexes in `items`, or -1 */
    int32_t count;
    struct netif items[];
};

/* A record for each host. Free `records`. */
struct host_netifs {
    char *records;
    size_t stride;
    int host_count;
};

static inline struct netif_record *host_netifs_of(const struct host_netifs *all, int host)
{
    return (struct netif_record *)(all->records + host * all->stride);
}

/* Collective. `own` lists this rank's interfaces, and `result` is as in bootstrap_exchange(). The
 * rails are those that `location` plans, unless that is NULL. */
int host_netifs_gather(struct host_netifs *all, const struct peers *peers,
                       struct bootstrap *bootstrap, int result, const struct netif_list *own,
                       const struct location *location);

/* The same for the IP interfaces that `nic_filter` admits, and the management network. */
int host_netifs_gather_live(struct host_netifs *all, const struct peers *peers,
                            struct bootstrap *bootstrap, const char *nic_filter);

/* Whether records from other ranks can be indexed safely. It ends their names. */
bool host_netifs_check(const struct host_netifs *all);

/* Replaces the records' rails with those that the addresses suggest. Returns their number, or -1
 * without memory. */
int host_netifs_find_rails(const struct host_netifs *all);

/* Fills in the IP rails of `peers`. Returns -1 without memory. */
int rails_assign(struct peers *peers, const struct host_netifs *all);

#endif
