#include "topo/fabric/fabric.h"

#include "topo/fabric/derive/derive.h"
#include "topo/hostlist.h"

static void index_destroy(struct fabric_index *index)
{
    if (!index)
        return;
    table_clear(&index->hosts);
    table_clear(&index->ports);
    table_clear(&index->short_names);
    free(index->short_name_text);
    free(index->group_hosts);
    free(index->group_starts);
    free(index->block_hosts);
    free(index->block_starts);
    for (int tier = 0; tier < FABRIC_MAX_TIERS; tier++)
        free(index->uplink_mbit[tier]);
    free(index);
}

void fabric_destroy(struct fabric *fabric)
{
    if (!fabric)
        return;
    for (int i = 0; i < fabric->host_count; i++)
        free(fabric->hosts[i].name);
    for (int i = 0; i < fabric->port_count; i++) {
        free(fabric->ports[i].device);
        free(fabric->ports[i].leaf_port_name);
    }
    for (int i = 0; i < fabric->switch_count; i++)
        free(fabric->switches[i].name);
    for (int i = 0; i < fabric->block_count; i++)
        free(fabric->blocks[i].name);
    for (int i = 0; i < fabric->alias_count; i++) {
        free(fabric->aliases[i].instance);
        free(fabric->aliases[i].host);
    }
    free(fabric->aliases);
    free(fabric->hosts);
    free(fabric->ports);
    free(fabric->switches);
    free(fabric->links);
    free(fabric->switch_links);
    free(fabric->groups);
    free(fabric->blocks);
    index_destroy(fabric->index);
    free(fabric);
}

int fabric_find_host(const struct fabric *fabric, const char *name)
{
    int host = table_find_name(&fabric->index->hosts, name);
    if (host >= 0)
        return host;
    char short_name[HOST_NAME_SIZE];
    host_short_name(short_name, name);
    host = table_find_name(&fabric->index->short_names, short_name);
    if (host < 0 || host == fabric->host_count)
        return -1;
    /* Names in two different domains are two hosts. */
    const char *found = fabric->hosts[host].name;
    return strchr(name, '.') && strchr(found, '.') && strcasecmp(name, found) != 0 ? -1 : host;
}

int fabric_find_port(const struct fabric *fabric, uint64_t guid)
{
    return table_find_number(&fabric->index->ports, guid);
}

int fabric_group_of_guids(const struct fabric *fabric, const uint64_t guids[], int count)
{
    int groups[FABRIC_MAX_HOST_PORTS], found = 0;
    for (int i = 0; i < count && found < FABRIC_MAX_HOST_PORTS; i++) {
        int port = fabric_find_port(fabric, guids[i]);
        if (port >= 0 && fabric->ports[port].rail >= 0)
            groups[found++] = fabric->switches[fabric->ports[port].leaf].group;
    }
    return ints_mode(groups, found, NULL);
}

const char *fabric_shape_name(const struct fabric *fabric)
{
    static const char *const names[] = {
        [FABRIC_DRAGONFLY] = "dragonfly", [FABRIC_DRAGONFLY_PLUS] = "dragonfly+"};
    return names[fabric->shape];
}

int fabric_port_on_rail(const struct fabric *fabric, int host, int rail)
{
    const struct fabric_host *at = &fabric->hosts[host];
    for (int port = at->first_port; port < at->first_port + at->port_count; port++)
        if (fabric->ports[port].rail == rail)
            return port;
    return -1;
}

double fabric_uplink_mbit(const struct fabric *fabric, int tier, int region)
{
    if (tier < 0 || tier >= fabric->tier_count || region < 0 || region >= fabric->group_count)
        return 0;
    return fabric->index->uplink_mbit[tier][region];
}

double fabric_bisection_mbit(const struct fabric *fabric)
{
    return fabric->index->bisection_mbit;
}

const int *fabric_group_hosts(const struct fabric *fabric, int group)
{
    return fabric->index->group_hosts + fabric->index->group_starts[group];
}

const int *fabric_block_hosts(const struct fabric *fabric, int block)
{
    return fabric->index->block_hosts + fabric->index->block_starts[block];
}

char *fabric_hostlist(const struct fabric *fabric, const int hosts[], int count)
{
    const char **names = calloc(count + 1, sizeof *names);
    if (!names)
        return NULL;
    for (int i = 0; i < count; i++)
        names[i] = fabric->hosts[hosts[i]].name;
    char *text = hostlist_format(names, count);
    free(names);
    return text;
}
