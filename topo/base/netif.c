#include "topo/base/netif.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <limits.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "topo/base/array.h"

#define HOST_LOCAL_INTERFACES                                                                      \
    "lo,lo:*,docker*,virbr*,br-*,cni*,flannel*,cali*,cilium*,lxcbr*,lxdbr*,podman*,kube-*,usb*"

bool nic_filter_admits(const char *filter, const char *name)
{
    if (!filter || !*filter)
        return true;
    bool excludes = *filter == '^';
    for (const char *at = filter; *(at += strspn(at, "^, "));) {
        char glob[NIC_NAME_SIZE];
        int length = (int)strcspn(at, ", ");
        snprintf(glob, sizeof glob, "%.*s", length, at);
        if (fnmatch(glob, name, 0) == 0)
            return !excludes;
        at += length;
    }
    return excludes;
}

static uint32_t address_of(const struct sockaddr *address)
{
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr);
}

static uint32_t link_speed(const char *name)
{
    struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};
    struct ifreq request = {.ifr_data = (void *)&settings};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return 0;
    uint32_t speed = 0;
    if (ioctl(fd, SIOCETHTOOL, &request) == 0)
        speed = (uint32_t)settings.speed_hi << 16 | settings.speed;
    close(fd);
    return speed == (uint32_t)SPEED_UNKNOWN ? 0 : speed;
}

static void mark_default_route(struct netif_list *list)
{
    FILE *routes = fopen("/proc/net/route", "re");
    if (!routes)
        return;
    char line[256], name[IF_NAMESIZE], destination[9];
    while (fgets(line, sizeof line, routes)) {
        if (sscanf(line, "%15s %8s", name, destination) != 2 ||
            strcmp(destination, "00000000") != 0)
            continue;
        for (int i = 0; i < list->count; i++)
            list->items[i].management |= strcmp(list->items[i].name, name) == 0;
        break;
    }
    fclose(routes);
}

static void mark_host_address(struct netif_list *list)
{
    char host[HOST_NAME_MAX + 1] = "";
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, *found;
    if (gethostname(host, sizeof host - 1) < 0 || getaddrinfo(host, NULL, &hints, &found) != 0)
        return;
    for (int i = 0; i < list->count; i++)
        list->items[i].management |= list->items[i].address == address_of(found->ai_addr);
    freeaddrinfo(found);
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp(((const struct netif *)left)->name, ((const struct netif *)right)->name);
}

static bool is_listed(const struct netif_list *list, const char *name)
{
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->items[i].name, name) == 0)
            return true;
    return false;
}

void netif_list_live(struct netif_list *list, const char *filter)
{
    memset(list, 0, sizeof *list);
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return;
    for (struct ifaddrs *at = all; at && list->count < MAX_NETIFS; at = at->ifa_next) {
        if (!at->ifa_addr || at->ifa_addr->sa_family != AF_INET || !(at->ifa_flags & IFF_RUNNING) ||
            is_listed(list, at->ifa_name))
            continue;
        bool chosen = nic_filter_admits(filter, at->ifa_name);
        bool named = chosen && filter && *filter && *filter != '^';
        if (!named && nic_filter_admits(HOST_LOCAL_INTERFACES, at->ifa_name))
            continue;
        struct netif *netif = &list->items[list->count++];
        snprintf(netif->name, sizeof netif->name, "%s", at->ifa_name);
        netif->address = address_of(at->ifa_addr);
        netif->prefix = (uint8_t)__builtin_popcount(address_of(at->ifa_netmask));
        netif->mbit = link_speed(at->ifa_name);
        netif->chosen = chosen;
        netif->named = named;
    }
    freeifaddrs(all);
    qsort(list->items, list->count, sizeof *list->items, compare_names);
    if (list->count > 1) {
        mark_default_route(list);
        mark_host_address(list);
    }
}

/* Interfaces that may reach each other: those of one subnet or, on routed fabrics, of one name. */
struct network {
    const struct netif *sample;
    int nth; /* a host may have several interfaces in one subnet */
    int hosts;
    uint32_t mbit; /* of its fastest member */
    bool management;
};

struct survey {
    const struct netif_list *const *hosts;
    int host_count;
    bool by_name;
    int count;
    struct network networks[2 * MAX_NETIFS];
};

static uint32_t subnet_of(const struct netif *netif)
{
    return netif->prefix ? netif->address & ~0U << (32 - MIN(netif->prefix, 32)) : 0;
}

static bool same_network(const struct survey *survey, const struct netif *a, const struct netif *b)
{
    return survey->by_name ? strncmp(a->name, b->name, sizeof a->name) == 0
                           : a->prefix == b->prefix && subnet_of(a) == subnet_of(b);
}

static int find_member(const struct survey *survey, const struct network *network, int host)
{
    const struct netif_list *list = survey->hosts[host];
    for (int i = 0, nth = 0; i < list->count; i++)
        if (list->items[i].chosen && same_network(survey, &list->items[i], network->sample) &&
            nth++ == network->nth)
            return i;
    return -1;
}

/* Counts the hosts on a network: none if an address repeats, as on a bridge that each host has. */
static void count_hosts(const struct survey *survey, struct network *network)
{
    const struct netif *first = NULL;
    for (int host = 0; host < survey->host_count; host++) {
        int index = find_member(survey, network, host);
        if (index < 0)
            continue;
        const struct netif *netif = &survey->hosts[host]->items[index];
        if (first && first->address == netif->address && !netif->named) {
            network->hosts = 0;
            return;
        }
        first = first ? first : netif;
        network->hosts++;
        network->mbit = MAX(network->mbit, netif->mbit);
        network->management |= netif->management;
    }
}

static void add_networks_of(struct survey *survey, int host)
{
    const struct netif_list *list = survey->hosts[host];
    for (int i = 0; i < list->count && survey->count < (int)ARRAY_LENGTH(survey->networks); i++) {
        struct network network = {.sample = &list->items[i]};
        bool known = !network.sample->chosen;
        for (int j = 0; j < i; j++)
            network.nth +=
                list->items[j].chosen && same_network(survey, &list->items[j], network.sample);
        for (int n = 0; n < survey->count && !known; n++)
            known = survey->networks[n].nth == network.nth &&
                    same_network(survey, survey->networks[n].sample, network.sample);
        if (known)
            continue;
        count_hosts(survey, &network);
        survey->networks[survey->count++] = network;
    }
}

/* Larger is better: speed first, and at equal speed anything but the management network. */
static int64_t merit(const struct network *network)
{
    if (network->sample->named)
        return INT64_MAX;
    return 2 * (int64_t)network->mbit + !network->management;
}

/* Keeps the networks as good as the best one that reaches every host, and returns that merit. */
static int64_t keep_best(struct survey *survey)
{
    for (int host = 0; host < survey->host_count; host++)
        add_networks_of(survey, host);
    int64_t best = -1;
    for (int n = 0; n < survey->count; n++)
        if (survey->networks[n].hosts == survey->host_count)
            best = MAX(best, merit(&survey->networks[n]));
    int kept = 0;
    for (int n = 0; n < survey->count && kept < MAX_RAILS && best >= 0; n++) {
        const struct network *network = &survey->networks[n];
        if (merit(network) >= best && 2 * network->hosts >= survey->host_count &&
            network->hosts >= MIN(2, survey->host_count))
            survey->networks[kept++] = *network;
    }
    survey->count = kept;
    return best;
}

static int compare_networks(const void *left, const void *right)
{
    const struct network *a = left, *b = right;
    if (subnet_of(a->sample) != subnet_of(b->sample))
        return subnet_of(a->sample) < subnet_of(b->sample) ? -1 : 1;
    return a->nth - b->nth;
}

int netif_find_rails(const struct netif_list *const hosts[], int host_count,
                     int8_t (*rails)[MAX_RAILS])
{
    struct survey subnets = {.hosts = hosts, .host_count = host_count};
    struct survey names = {.hosts = hosts, .host_count = host_count, .by_name = true};
    struct survey *survey = keep_best(&subnets) >= keep_best(&names) ? &subnets : &names;
    qsort(survey->networks, survey->count, sizeof *survey->networks, compare_networks);
    for (int host = 0; host < host_count; host++)
        for (int rail = 0; rail < MAX_RAILS; rail++)
            rails[host][rail] =
                (int8_t)(rail < survey->count ? find_member(survey, &survey->networks[rail], host)
                                              : -1);
    return survey->count;
}
