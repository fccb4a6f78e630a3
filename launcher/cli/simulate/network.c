#include "launcher/cli/simulate/network.h"

#include <stdio.h>

#include "topo/base/array.h"

#define BYTES_PER_MBIT 125000.0

int network_add_cable(struct network *network, struct network_link link)
{
    if (ARRAY_RESERVE(&network->links, &network->link_capacity, network->link_count + 2) < 0)
        return -1;
    network->links[network->link_count++] = link;
    network->links[network->link_count++] =
        (struct network_link){link.to, link.from, link.host, link.rail, link.rate};
    return network->link_count - 2;
}

static int attach_host(struct network *network, int host, int rail, int leaf, double rate)
{
    int link = network_add_cable(network, (struct network_link){-1, leaf, host, rail, rate});
    network->nic[host * network->request.rail_count + rail] = link;
    network->is_leaf[leaf] = true;
    return link < 0 ? -1 : 0;
}

int network_add_switches(struct network *network, int count)
{
    int first = network->switch_count;
    size_t names = first, flags = first;
    if (ARRAY_RESERVE(&network->switch_names, &names, first + count) < 0 ||
        ARRAY_RESERVE(&network->is_leaf, &flags, first + count) < 0)
        return -1;
    network->switch_count += count;
    return first;
}

static double rate_of(const struct network *network, struct link_rate rate)
{
    return rate.mbit > 0 ? rate.mbit * BYTES_PER_MBIT : network->request.rate;
}

static int copy_cabling(struct network *network)
{
    const struct network_request *request = &network->request;
    const struct fabric *fabric = request->fabric;
    if (network_add_switches(network, fabric->switch_count) < 0)
        return -1;
    for (int i = 0; i < fabric->switch_count; i++) {
        network->is_leaf[i] = fabric->switches[i].level == 0;
        if (!(network->switch_names[i] = strdup(fabric->switches[i].name)))
            return -1;
    }
    for (int host = 0; host < request->host_count; host++) {
        int found = fabric_find_host(fabric, request->hosts[host]);
        for (int rail = 0; rail < request->rail_count; rail++) {
            int port = fabric_port_on_rail(fabric, found, rail);
            if (port >= 0 && attach_host(network, host, rail, fabric->ports[port].leaf,
                                         rate_of(network, fabric->ports[port].rate)) < 0)
                return -1;
        }
    }
    for (int i = 0; i < fabric->link_count; i++) {
        const struct fabric_link *link = &fabric->links[i];
        if (network_add_cable(network, (struct network_link){link->ends[0], link->ends[1], -1, -1,
                                                             rate_of(network, link->rate)}) < 0)
            return -1;
    }
    return 0;
}

/* Without real cables, each rail is a tree with a switch for every region below the top tier, and
 * one above them all. A host under no switch hangs from that one. */
struct tree_shape {
    int tiers;  /* below the top */
    int groups; /* no tier has more regions */
};

static int tree_switch(struct tree_shape shape, const struct fabric *fabric, int rail, int group,
                       int tier)
{
    int first = rail * (shape.tiers * shape.groups + 1);
    if (group < 0 || tier == shape.tiers)
        return first;
    return first + 1 + tier * shape.groups + fabric->groups[group].region[tier];
}

static int name_switch(struct network *network, int index, int rail, const char *name, int number)
{
    if (network->switch_names[index])
        return 0;
    char **text = &network->switch_names[index];
    int length = number < 0 ? asprintf(text, "rail %d %s", rail, name)
                            : asprintf(text, "rail %d %s %d", rail, name, number);
    if (length < 0)
        *text = NULL;
    return length < 0 ? -1 : 0;
}

/* Each leaf group adds its hosts' share to the uplinks above it. */
static int add_tree_uplinks(struct network *network, struct tree_shape shape, int rail,
                            int *uplinks)
{
    const struct network_request *request = &network->request;
    const struct fabric *fabric = request->fabric;
    for (int group = 0; group < shape.groups; group++)
        for (int tier = 0; tier < shape.tiers; tier++) {
            int lower = tree_switch(shape, fabric, rail, group, tier);
            int upper = tree_switch(shape, fabric, rail, group, tier + 1);
            if (!network->switch_names[lower])
                uplinks[lower] =
                    network_add_cable(network, (struct network_link){lower, upper, -1, -1, 0});
            if (uplinks[lower] < 0 || name_switch(network, lower, rail,
                                                  tier == 0   ? "leaf"
                                                  : tier == 1 ? "pod"
                                                              : "region",
                                                  fabric->groups[group].region[tier]) < 0)
                return -1;
            double rate =
                fabric->groups[group].host_count * request->rate / request->oversubscription;
            network->links[uplinks[lower]].rate += rate;
            network->links[uplinks[lower] ^ 1].rate += rate;
        }
    return name_switch(network, tree_switch(shape, fabric, rail, -1, 0), rail, "top", -1);
}

static int build_trees(struct network *network)
{
    const struct network_request *request = &network->request;
    const struct fabric *fabric = request->fabric;
    struct tree_shape shape = {0, 0};
    if (fabric && fabric->group_count > 1)
        shape = (struct tree_shape){MAX(1, fabric->tier_count - 1), fabric->group_count};
    if (network_add_switches(network, request->rail_count * (shape.tiers * shape.groups + 1)) < 0)
        return -1;
    for (int host = 0; host < request->host_count; host++) {
        int group =
            fabric ? fabric->hosts[fabric_find_host(fabric, request->hosts[host])].group : -1;
        for (int rail = 0; rail < request->rail_count; rail++)
            if (attach_host(network, host, rail, tree_switch(shape, fabric, rail, group, 0),
                            request->rate) < 0)
                return -1;
    }
    int *uplinks = calloc(network->switch_count, sizeof(int)), result = uplinks ? 0 : -1;
    for (int rail = 0; result == 0 && rail < request->rail_count; rail++)
        result = add_tree_uplinks(network, shape, rail, uplinks);
    free(uplinks);
    return result;
}

static int build(struct network *network, struct error *error)
{
    const struct network_request *request = &network->request;
    size_t nics = (size_t)request->host_count * request->rail_count;
    if (!(network->nic = reallocarray(NULL, nics, sizeof(int))))
        return error_no_memory(error);
    memset(network->nic, -1, nics * sizeof(int));
    bool cabled = request->fabric && request->fabric->cabled && request->fabric->link_count > 0;
    if ((cabled ? copy_cabling(network) : build_trees(network)) < 0)
        return error_no_memory(error);
    if (request->fabric && !cabled && network_add_toruses(network, error) < 0)
        return -1;
    network->routing = routing_create(network);
    return network->routing ? 0 : error_no_memory(error);
}

struct network *network_create(const struct network_request *request, struct error *error)
{
    for (int host = 0; request->fabric && host < request->host_count; host++)
        if (fabric_find_host(request->fabric, request->hosts[host]) < 0) {
            error_format(error, "the fabric has no host \"%s\"", request->hosts[host]);
            return NULL;
        }
    struct network *network = calloc(1, sizeof *network);
    if (network)
        network->request = *request;
    if ((network ? build(network, error) : error_no_memory(error)) == 0)
        return network;
    network_destroy(network);
    return NULL;
}

void network_destroy(struct network *network)
{
    if (!network)
        return;
    for (int i = 0; i < network->switch_count; i++)
        free(network->switch_names[i]);
    free(network->switch_names);
    free(network->is_leaf);
    free(network->links);
    free(network->nic);
    free(network->torus_nic);
    free(network->torus_of);
    routing_destroy(network->routing);
    free(network);
}

const char *network_link_name(const struct network *network, int link, char *text, size_t size)
{
    const struct network_link *cable = &network->links[link];
    const char *host = link_has_host(cable) ? network->request.hosts[cable->host] : "";
    snprintf(text, size, "%s -> %s", cable->from < 0 ? host : network->switch_names[cable->from],
             cable->to < 0 ? host : network->switch_names[cable->to]);
    return text;
}
