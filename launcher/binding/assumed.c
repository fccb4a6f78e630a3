#include "launcher/binding/assumed.h"

#include "launcher/binding/rails.h"
#include "topo/base/array.h"

struct ports {
    int count;
    const struct fabric_port *items[NODE_MAX_NICS];
};

static bool all_named(const struct ports *ports)
{
    for (int i = 0; i < ports->count; i++) {
        const struct fabric_port *port = ports->items[i];
        if (!port->device || !port->device[0] || port->leaf_port_name ||
            (i && !strcmp(port->device, ports->items[i - 1]->device) &&
             port->number == ports->items[i - 1]->number))
            return false;
    }
    return ports->count > 0;
}

/* Both lists are in the order of their names. */
static bool has_ports(const struct node *node, const struct ports *ports)
{
    int found = 0;
    for (int i = 0; i < node->nic_count && found < ports->count; i++)
        found += !strcmp(node->nics[i].name, ports->items[found]->device) &&
                 node->nics[i].port == ports->items[found]->number;
    return found == ports->count;
}

static struct node *create_node(const struct ports *ports, int gpu_count)
{
    struct node *node = calloc(1, sizeof *node);
    if (!node)
        return NULL;
    node->gpus = calloc(gpu_count, sizeof *node->gpus);
    node->nics = calloc(ports->count, sizeof *node->nics);
    if (!node->gpus || !node->nics) {
        node_destroy(node);
        return NULL;
    }
    node->gpu_count = node->domain_count = gpu_count;
    node->nic_count = ports->count;
    for (int i = 0; i < ports->count; i++) {
        node->nics[i] = (struct nic){.rdma = true, .port = ports->items[i]->number, .numa = -1};
        snprintf(node->nics[i].name, sizeof node->nics[i].name, "%s", ports->items[i]->device);
    }
    for (int i = 0; i < gpu_count; i++) {
        struct gpu *gpu = &node->gpus[i];
        *gpu = (struct gpu){.minor = -1, .numa = -1, .domain = i};
        gpu->nic = i * ports->count / gpu_count;
        memset(gpu->nic_path, PATH_SYS, sizeof gpu->nic_path);
        gpu->nic_path[gpu->nic] = PATH_PIX;
    }
    return node;
}

static int assign_node(struct assumed_nodes *assumed, const struct ports *ports,
                       struct request_host *host)
{
    int kind = 0;
    while (kind < assumed->count && !has_ports(assumed->nodes[kind], ports))
        kind++;
    if (kind == MAX_ASSUMED_NODES)
        return 0;
    if (kind == assumed->count &&
        !(assumed->nodes[assumed->count++] = create_node(ports, host->tasks)))
        return -1;
    host->node = assumed->nodes[kind];
    return 0;
}

int assumed_nodes_assign(struct assumed_nodes *assumed, const struct fabric *fabric,
                         struct request_host *hosts, int count)
{
    if (!fabric->cabled || fabric->rail_count < 2)
        return 0;
    /* Hosts with every rail go first, so that one that lacks a cable is taken for one of them. */
    for (int whole = 1; whole >= 0; whole--)
        for (int i = 0; i < count; i++) {
            int host = hosts[i].node ? -1 : fabric_find_host(fabric, hosts[i].name);
            if (host < 0 || hosts[i].tasks < 2 || hosts[i].tasks > NODE_MAX_GPUS)
                continue;
            struct ports ports;
            ports.count = rails_list_ports(fabric, host, ports.items);
            if (all_named(&ports) && (!whole || ports.count >= fabric->rail_count) &&
                assign_node(assumed, &ports, &hosts[i]) < 0)
                return -1;
        }
    return 0;
}

void assumed_nodes_clear(struct assumed_nodes *assumed)
{
    while (assumed->count > 0)
        node_destroy(assumed->nodes[--assumed->count]);
}
