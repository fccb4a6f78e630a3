#include "runtime/membership/rails.h"

#include "topo/base/array.h"

bool host_netifs_check(const struct host_netifs *all)
{
    for (int host = 0; host < all->host_count; host++) {
        struct netif_record *record = host_netifs_of(all, host);
        if (all->stride < sizeof *record || record->count < 0 ||
            (size_t)record->count > (all->stride - sizeof *record) / sizeof *record->items)
            return false;
        for (int i = 0; i < record->count; i++)
            record->items[i].name[IF_NAMESIZE - 1] = '\0';
        for (int rail = 0; rail < MAX_RAILS; rail++)
            if (record->rails[rail] < -1 || record->rails[rail] >= record->count)
                return false;
    }
    return true;
}

static void fill_record(struct netif_record *record, const struct netif_list *own,
                        const struct location *location)
{
    memset(record->rails, -1, sizeof record->rails);
    for (const struct netif *netif = own->items; netif < own->items + own->count; netif++) {
        if ((!netif->chosen && !netif->management) || record->count == INT16_MAX)
            continue;
        for (int rail = 0; location && netif->chosen && rail < location->rail_count; rail++)
            if (record->rails[rail] < 0 &&
                strcmp(netif->name, location->rails[rail].interface) == 0)
                record->rails[rail] = (int16_t)record->count;
        record->items[record->count++] = *netif;
    }
}

int host_netifs_gather(struct host_netifs *all, const struct peers *peers,
                       struct bootstrap *bootstrap, int result, const struct netif_list *own,
                       const struct location *location)
{
    struct netif_record *record = calloc(1, sizeof *record + own->count * sizeof *own->items);
    if (record)
        fill_record(record, own, location);
    else
        result = error_set(bootstrap->error, "is out of memory");
    all->host_count = peers->host_count;
    all->records = bootstrap_gather_hosts(
        bootstrap, result, peers->host_of, peers->host_count, record,
        record ? sizeof *record + record->count * sizeof *record->items : 0, &all->stride);
    free(record);
    if (!all->records || host_netifs_check(all))
        return all->records ? 0 : -1;
    free(all->records);
    return error_set(bootstrap->error, "the ranks' lists of interfaces are garbled");
}

int host_netifs_gather_live(struct host_netifs *all, const struct peers *peers,
                            struct bootstrap *bootstrap, const char *nic_filter)
{
    struct netif_list own;
    int result =
        netif_list_live(&own, nic_filter) < 0 ? error_set(bootstrap->error, "is out of memory") : 0;
    result = host_netifs_gather(all, peers, bootstrap, result, &own, &peers->location);
    free(own.items);
    return result;
}

int host_netifs_find_rails(const struct host_netifs *all)
{
    struct netif_list *lists = calloc(all->host_count, sizeof *lists);
    const struct netif_list **hosts = calloc(all->host_count, sizeof *hosts);
    int16_t(*rails)[MAX_RAILS] = calloc(all->host_count, sizeof *rails);
    int count = -1;
    if (lists && hosts && rails) {
        for (int host = 0; host < all->host_count; host++) {
            struct netif_record *record = host_netifs_of(all, host);
            lists[host] = (struct netif_list){record->count, record->items};
            hosts[host] = &lists[host];
        }
        count = netif_find_rails(hosts, all->host_count, rails);
    }
    for (int host = 0; count >= 0 && host < all->host_count; host++)
        memcpy(host_netifs_of(all, host)->rails, rails[host], sizeof *rails);
    free(lists);
    free(hosts);
    free(rails);
    return count;
}

/* The plan's rails serve if every host has an IP interface on one of them. */
static int count_planned_rails(const struct host_netifs *all)
{
    int count = 0;
    for (int host = 0; host < all->host_count; host++) {
        int last = MAX_RAILS;
        while (last > 0 && host_netifs_of(all, host)->rails[last - 1] < 0)
            last--;
        if (last == 0)
            return 0;
        count = MAX(count, last);
    }
    return count;
}

static void keep_routes(struct peers *peers, int host, const struct netif_record *record)
{
    struct in6_addr *routes = &peers->routes[(size_t)host * (peers->rail_count + 1) + 1];
    for (int i = record->count; i-- > 0;)
        if (record->items[i].management)
            routes[ROUTE_MANAGEMENT] = record->items[i].address;
    for (int rail = 0; rail < peers->rail_count; rail++) {
        if (record->rails[rail] < 0)
            continue;
        const struct netif *netif = &record->items[record->rails[rail]];
        routes[rail] = netif->address;
        if (host == 0 && peers->rail_mbit == 0)
            peers->rail_mbit = netif->mbit;
        if (host == peers->host_of[peers->self])
            memcpy(peers->interfaces[rail], netif->name, IF_NAMESIZE);
    }
}

int rails_assign(struct peers *peers, const struct host_netifs *all)
{
    int count = count_planned_rails(all);
    if (count == 0 && (count = host_netifs_find_rails(all)) < 0)
        return -1;
    if (!(peers->routes = calloc(all->host_count, (count + 1) * sizeof *peers->routes)))
        return -1;
    peers->rail_count = count;
    for (int host = 0; host < all->host_count; host++)
        keep_routes(peers, host, host_netifs_of(all, host));
    return 0;
}
