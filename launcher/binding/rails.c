#include "launcher/binding/rails.h"

#include "topo/base/ints.h"
#include "topo/hostlist.h"

static void set_port(struct nic_rails *found, int nic, const struct fabric_port *port)
{
    found->rails[nic] = (int8_t)(port->rail <= INT8_MAX ? port->rail : -1);
    found->cabled |= port->rail >= 0;
}

static bool has_guid(const struct node *node, uint64_t guid)
{
    for (int i = 0; i < node->nic_count; i++)
        if (guid && node->nics[i].guid == guid)
            return true;
    return false;
}

/* The host's port that calls itself as the NIC does. On a live host, that finds an adapter that was
 * replaced after the sweep. */
static const struct fabric_port *port_by_name(const struct plan *plan, const struct plan_host *host,
                                              const struct nic *nic)
{
    const struct fabric *fabric = plan->request.fabric;
    const struct fabric_host *listed = &fabric->hosts[host->fabric_host];
    for (int i = 0; i < listed->port_count; i++) {
        const struct fabric_port *port = &fabric->ports[listed->first_port + i];
        if (port->leaf_port_name && !strcmp(port->device, nic->interface))
            return port;
        if (nic->layer != LAYER_ETHERNET && port->device && !strcmp(port->device, nic->name) &&
            port->number == MAX(nic->port, 1) &&
            (plan->request.offline || !has_guid(host->node, port->guid)))
            return port;
    }
    return NULL;
}

static int compare_ports(const void *left, const void *right)
{
    const struct fabric_port *a = *(const struct fabric_port *const *)left;
    const struct fabric_port *b = *(const struct fabric_port *const *)right;
    int difference = host_name_compare(a->device ? a->device : "", b->device ? b->device : "");
    return difference ? difference : a->number - b->number;
}

int rails_list_ports(const struct fabric *fabric, int host,
                     const struct fabric_port *ports[NODE_MAX_NICS])
{
    int count = 0;
    for (int i = 0; i < fabric->hosts[host].port_count && count < NODE_MAX_NICS; i++) {
        ports[count] = &fabric->ports[fabric->hosts[host].first_port + i];
        count += ports[count]->rail >= 0;
    }
    qsort(ports, count, sizeof *ports, compare_ports);
    return count;
}

/* A node file and a sweep may name adapters differently, as mlx5_0 and HCA-1. If they agree on how
 * many there are, they are taken to be in the same order. */
static void match_in_order(const struct plan *plan, const struct plan_host *host,
                           struct nic_rails *found)
{
    const struct fabric_port *ports[NODE_MAX_NICS];
    bool paired[NODE_MAX_NICS] = {0};
    int paired_count = 0, count = rails_list_ports(plan->request.fabric, host->fabric_host, ports);
    for (int i = 0; i < host->node->gpu_count; i++) {
        int nic = host->node->gpus[i].nic;
        if (nic >= 0 && !paired[nic]) {
            paired[nic] = true;
            paired_count++;
        }
    }
    if (paired_count != count)
        return;
    memset(found->rails, -1, sizeof found->rails);
    for (int nic = 0, next = 0; next < count; nic++)
        if (paired[nic])
            set_port(found, nic, ports[next++]);
}

static void follow_cables(const struct plan *plan, const struct plan_host *host,
                          struct nic_rails *found)
{
    const struct fabric *fabric = plan->request.fabric;
    int matched = 0;
    for (int i = 0; i < host->node->nic_count; i++) {
        const struct nic *nic = &host->node->nics[i];
        if (!nic->rdma)
            continue;
        int index = plan->request.offline || !nic->guid ? -1 : fabric_find_port(fabric, nic->guid);
        const struct fabric_port *port = index >= 0 ? &fabric->ports[index] : NULL;
        if (!port && host->fabric_host >= 0)
            port = port_by_name(plan, host, nic);
        if (port)
            set_port(found, i, port);
        matched += port != NULL;
    }
    if (plan->request.offline && host->fabric_host >= 0 &&
        matched < fabric->hosts[host->fabric_host].port_count)
        match_in_order(plan, host, found);
}

static void mark_subnets(const struct node *node, const int16_t netifs[MAX_RAILS], int rail_count,
                         struct nic_rails *found)
{
    for (int rail = 0; rail < rail_count; rail++)
        for (int i = 0; netifs[rail] >= 0 && i < node->nic_count; i++)
            if (!strcmp(node->nics[i].interface, node->netifs.items[netifs[rail]].name))
                found->rails[i] = (int8_t)rail;
}

static int follow_subnets(const struct plan *plan, struct nic_rails *found)
{
    for (int i = 0; i < plan->host_count; i++)
        if (!plan->hosts[i].node || !plan->hosts[i].node->gpu_count)
            return 0;
    unsigned count = plan->host_count;
    const struct netif_list **lists = calloc(count, sizeof *lists);
    int16_t(*netifs)[MAX_RAILS] = calloc(count, sizeof *netifs);
    int result = lists && netifs ? 0 : -1;
    for (int i = 0; result == 0 && i < plan->host_count; i++)
        lists[i] = &plan->hosts[i].node->netifs;
    int rail_count = result == 0 ? netif_find_rails(lists, plan->host_count, netifs) : 0;
    for (int i = 0; rail_count > 0 && i < plan->host_count; i++)
        mark_subnets(plan->hosts[i].node, netifs[i], rail_count, &found[i]);
    free(lists);
    free(netifs);
    return rail_count < 0 ? -1 : result;
}

struct nic_rails *rails_find(const struct plan *plan)
{
    const struct fabric *fabric = plan->request.fabric;
    struct nic_rails *found = calloc(plan->host_count, sizeof *found);
    bool cabled = false;
    for (int i = 0; found && i < plan->host_count; i++) {
        memset(found[i].rails, -1, sizeof found[i].rails);
        if (fabric && fabric->cabled && plan->hosts[i].node)
            follow_cables(plan, &plan->hosts[i], &found[i]);
        cabled |= found[i].cabled;
    }
    if (found && !cabled && !plan->request.offline && follow_subnets(plan, found) < 0) {
        free(found);
        return NULL;
    }
    return found;
}

bool rails_are_joined(const struct fabric *fabric)
{
    int *sets = ints_create(fabric->switch_count, -1), first = -1;
    bool joined = sets != NULL;
    for (int i = 0; sets && i < fabric->link_count; i++)
        sets_join(sets, fabric->links[i].ends[0], fabric->links[i].ends[1]);
    for (int i = 0; joined && i < fabric->port_count; i++) {
        const struct fabric_port *port = &fabric->ports[i];
        if (port->rail < 0)
            continue;
        first = first < 0 ? sets_find(sets, port->leaf) : first;
        joined = !port->leaf_port_name && sets_find(sets, port->leaf) == first;
    }
    free(sets);
    return joined;
}
