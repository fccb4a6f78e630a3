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

/* A rail is on half the hosts at least, so a few of them show every candidate. On a routed fabric
 * each host has subnets of its own, and trying them all would take quadratic time. */
#define SAMPLED_HOSTS 8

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

struct netif *netif_list_add(struct netif_list *list)
{
    struct netif *items = reallocarray(list->items, list->count + 1, sizeof *items);
    if (!items)
        return NULL;
    list->items = items;
    return memset(&items[list->count++], 0, sizeof *items);
}

static struct in6_addr map_ipv4(struct in_addr address)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), address.s_addr}};
}

struct address_text address_format(const struct in6_addr *address)
{
    struct address_text made;
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, &address->s6_addr32[3], made.text, sizeof made.text);
    else
        inet_ntop(AF_INET6, address, made.text, sizeof made.text);
    return made;
}

bool address_parse(struct in6_addr *address, const char *text)
{
    struct in_addr ipv4;
    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, address) == 1;
    *address = map_ipv4(ipv4);
    return true;
}

struct in6_addr address_of_socket(const struct sockaddr *address)
{
    return address->sa_family == AF_INET ? map_ipv4(((const struct sockaddr_in *)address)->sin_addr)
                                         : ((const struct sockaddr_in6 *)address)->sin6_addr;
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

static void mark_management(struct netif_list *list, const char *name)
{
    for (int i = 0; i < list->count; i++)
        list->items[i].management |= strcmp(list->items[i].name, name) == 0;
}

static bool mark_default_route(struct netif_list *list, bool ipv6)
{
    FILE *routes = fopen(ipv6 ? "/proc/net/ipv6_route" : "/proc/net/route", "re");
    char line[256], name[IF_NAMESIZE], destination[33];
    bool found = false;
    while (routes && !found && fgets(line, sizeof line, routes)) {
        int fields =
            ipv6 ? sscanf(line, "%32s 00 %*s %*s %*s %*s %*s %*s %*s %15s", destination, name)
                 : sscanf(line, "%15s %8s", name, destination);
        found = fields == 2 && !destination[strspn(destination, "0")] && strcmp(name, "lo") != 0;
    }
    if (routes)
        fclose(routes);
    if (found)
        mark_management(list, name);
    return found;
}

static void mark_host_address(struct netif_list *list)
{
    char host[HOST_NAME_MAX + 1] = "";
    struct addrinfo hints = {.ai_family = AF_INET6, .ai_socktype = SOCK_STREAM}, *found;
    for (int i = 0; i < list->count; i++)
        if (IN6_IS_ADDR_V4MAPPED(&list->items[i].address))
            hints.ai_family = AF_INET;
    if (gethostname(host, sizeof host - 1) < 0 || getaddrinfo(host, NULL, &hints, &found) != 0)
        return;
    struct in6_addr address = address_of_socket(found->ai_addr);
    freeaddrinfo(found);
    for (int i = 0; i < list->count; i++)
        if (IN6_ARE_ADDR_EQUAL(&list->items[i].address, &address))
            mark_management(list, list->items[i].name);
}

static int compare_netifs(const void *left, const void *right)
{
    const struct netif *a = left, *b = right;
    int names = strverscmp(a->name, b->name);
    return names ? names : address_bits(&a->address) - address_bits(&b->address);
}

static bool adds_an_address(const struct netif_list *list, const struct ifaddrs *at)
{
    if (!at->ifa_addr || !(at->ifa_flags & IFF_RUNNING) ||
        (at->ifa_addr->sa_family != AF_INET && at->ifa_addr->sa_family != AF_INET6))
        return false;
    struct in6_addr address = address_of_socket(at->ifa_addr);
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->items[i].name, at->ifa_name) == 0 &&
            address_bits(&list->items[i].address) == address_bits(&address))
            return false;
    return !IN6_IS_ADDR_LINKLOCAL(&address);
}

static uint8_t prefix_of(const struct ifaddrs *at)
{
    struct in6_addr mask = address_of_socket(at->ifa_netmask);
    int bits = 0;
    for (int word = at->ifa_addr->sa_family == AF_INET ? 3 : 0; word < 4; word++)
        bits += __builtin_popcount(mask.s6_addr32[word]);
    return (uint8_t)bits;
}

static int add_live(struct netif_list *list, const struct ifaddrs *at, const char *filter)
{
    bool chosen = nic_filter_admits(filter, at->ifa_name);
    bool named = chosen && filter && *filter && *filter != '^';
    if (!named && nic_filter_admits(HOST_LOCAL_INTERFACES, at->ifa_name))
        return 0;
    struct netif *netif = netif_list_add(list);
    if (!netif)
        return -1;
    snprintf(netif->name, sizeof netif->name, "%s", at->ifa_name);
    netif->address = address_of_socket(at->ifa_addr);
    netif->prefix = prefix_of(at);
    netif->mbit = link_speed(at->ifa_name);
    netif->chosen = chosen;
    netif->named = named;
    return 0;
}

int netif_list_live(struct netif_list *list, const char *filter)
{
    *list = (struct netif_list){0};
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return 0;
    int result = 0;
    for (struct ifaddrs *at = all; at && result == 0; at = at->ifa_next)
        if (adds_an_address(list, at))
            result = add_live(list, at, filter);
    freeifaddrs(all);
    if (list->count > 1) {
        qsort(list->items, list->count, sizeof *list->items, compare_netifs);
        if (!mark_default_route(list, false))
            mark_default_route(list, true);
        mark_host_address(list);
    }
    return result;
}

/* Interfaces that may reach each other: those of one subnet or, on routed fabrics, of one name. */
struct network {
    const struct netif *sample;
    int host; /* that the sample is from */
    int nth;  /* a host may have several interfaces in one subnet */
    int hosts;
    uint32_t mbit; /* of its fastest member */
    bool management;
};

struct survey {
    const struct netif_list *const *hosts;
    int host_count;
    bool by_name;
    int count;
    size_t capacity;
    struct network *networks;
    int64_t best; /* the merit of the best one that reaches every host, or -1 */
};

/* IPv4 sorts first. */
static int compare_subnets(const struct netif *a, const struct netif *b)
{
    int bits = address_bits(&a->address);
    if (bits != address_bits(&b->address))
        return bits - address_bits(&b->address);
    int shared = 128 - bits + MIN(MIN(a->prefix, b->prefix), bits);
    int order = memcmp(&a->address, &b->address, shared / 8);
    if (order == 0 && shared % 8)
        order = (a->address.s6_addr[shared / 8] >> (8 - shared % 8)) -
                (b->address.s6_addr[shared / 8] >> (8 - shared % 8));
    return order ? order : a->prefix - b->prefix;
}

static bool same_network(const struct survey *survey, const struct netif *a, const struct netif *b)
{
    if (!survey->by_name)
        return compare_subnets(a, b) == 0;
    return strncmp(a->name, b->name, sizeof a->name) == 0 &&
           address_bits(&a->address) == address_bits(&b->address);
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
        if (first && IN6_ARE_ADDR_EQUAL(&first->address, &netif->address) && !netif->named) {
            network->hosts = 0;
            return;
        }
        first = first ? first : netif;
        network->hosts++;
        network->mbit = MAX(network->mbit, netif->mbit);
        network->management |= netif->management;
    }
}

static int add_networks_of(struct survey *survey, int host)
{
    const struct netif_list *list = survey->hosts[host];
    for (int i = 0; i < list->count; i++) {
        struct network network = {.sample = &list->items[i], .host = host};
        bool known = !network.sample->chosen;
        for (int j = 0; j < i; j++)
            network.nth +=
                list->items[j].chosen && same_network(survey, &list->items[j], network.sample);
        for (int n = 0; n < survey->count && !known; n++)
            known = survey->networks[n].nth == network.nth &&
                    same_network(survey, survey->networks[n].sample, network.sample);
        if (known)
            continue;
        if (ARRAY_RESERVE(&survey->networks, &survey->capacity, survey->count + 1U) < 0)
            return -1;
        count_hosts(survey, &network);
        survey->networks[survey->count++] = network;
    }
    return 0;
}

/* Larger is better: speed first, and at equal speed anything but the management network. */
static int64_t merit(const struct network *network)
{
    if (network->sample->named)
        return INT64_MAX;
    return 2 * (int64_t)network->mbit + !network->management;
}

static int compare_networks(const void *left, const void *right)
{
    const struct network *a = left, *b = right;
    int subnets = compare_subnets(a->sample, b->sample);
    return subnets ? subnets : a->nth - b->nth;
}

/* An interface with both kinds of address is one rail. */
static bool shares_an_interface(const struct survey *survey, const struct network *network,
                                int kept)
{
    for (int n = 0; n < kept; n++) {
        int member = find_member(survey, &survey->networks[n], network->host);
        if (member >= 0 &&
            address_bits(&network->sample->address) >
                address_bits(&survey->networks[n].sample->address) &&
            strncmp(survey->hosts[network->host]->items[member].name, network->sample->name,
                    IF_NAMESIZE) == 0)
            return true;
    }
    return false;
}

/* Keeps the networks as good as the best one that reaches every host. */
static int keep_best(struct survey *survey)
{
    int samples = MIN(survey->host_count, SAMPLED_HOSTS), kept = 0;
    for (int i = 0; i < samples; i++)
        if (add_networks_of(survey, (int)((int64_t)i * survey->host_count / samples)) < 0)
            return -1;
    survey->best = -1;
    for (int n = 0; n < survey->count; n++)
        if (survey->networks[n].hosts == survey->host_count)
            survey->best = MAX(survey->best, merit(&survey->networks[n]));
    if (survey->count > 0)
        qsort(survey->networks, survey->count, sizeof *survey->networks, compare_networks);
    for (int n = 0; n < survey->count && kept < MAX_RAILS && survey->best >= 0; n++) {
        const struct network *network = &survey->networks[n];
        if (merit(network) >= survey->best && 2 * network->hosts >= survey->host_count &&
            network->hosts >= MIN(2, survey->host_count) &&
            !shares_an_interface(survey, network, kept))
            survey->networks[kept++] = *network;
    }
    survey->count = kept;
    return 0;
}

static bool is_among(const struct survey *subnets, const struct network *network)
{
    for (int n = 0; n < subnets->count; n++)
        if (compare_subnets(subnets->networks[n].sample, network->sample) == 0)
            return true;
    return false;
}

/* Where most of the fastest networks are routed, they are the fabric, and the few that share a
 * subnet lead elsewhere, as to storage. Returns whether it has left only the former in `names`. */
static bool keep_routed(struct survey *names, const struct survey *subnets)
{
    int routed = 0;
    for (int n = 0; n < names->count; n++)
        routed += !is_among(subnets, &names->networks[n]) && names->networks[n].mbit > 0;
    if (routed <= subnets->count)
        return false;
    routed = 0;
    for (int n = 0; n < names->count; n++)
        if (!is_among(subnets, &names->networks[n]) || names->networks[n].sample->named)
            names->networks[routed++] = names->networks[n];
    names->count = routed;
    return true;
}

int netif_find_rails(const struct netif_list *const hosts[], int host_count,
                     int16_t (*rails)[MAX_RAILS])
{
    struct survey subnets = {.hosts = hosts, .host_count = host_count};
    struct survey names = {.hosts = hosts, .host_count = host_count, .by_name = true};
    int count = -1;
    if (keep_best(&subnets) == 0 && keep_best(&names) == 0) {
        bool routed = names.best > subnets.best ||
                      (names.best == subnets.best && keep_routed(&names, &subnets));
        const struct survey *survey = routed ? &names : &subnets;
        count = survey->count;
        for (int host = 0; host < host_count; host++)
            for (int rail = 0; rail < MAX_RAILS; rail++)
                rails[host][rail] =
                    (int16_t)(rail < count ? find_member(survey, &survey->networks[rail], host)
                                           : -1);
    }
    free(subnets.networks);
    free(names.networks);
    return count;
}
