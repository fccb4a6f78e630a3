#include "topo/node/node.h"

#include "topo/base/ints.h"
#include "topo/node/draft.h"

void node_destroy(struct node *node)
{
    if (!node)
        return;
    free(node->cpus);
    free(node->numa_ids);
    free(node->gpus);
    free(node->nics);
    free(node->netifs.items);
    free(node);
}

const char *pci_path_name(enum pci_path path)
{
    static const char *const names[] = {"PIX", "PXB", "PHB", "NODE", "SYS"};
    return names[path];
}

bool nic_usable(const struct nic *nic)
{
    return nic->state != NIC_DOWN && !nic->excluded;
}

bool nic_has_device_name(const struct nic *nic)
{
    const char *name = nic->name;
    bool numbered = !strncmp(name, "NIC", 3) && !name[3 + strspn(name + 3, "0123456789")];
    return name[0] && !numbered && strcmp(name, nic->bus_id) != 0;
}

void node_filter_nics(struct node *node, const char *filter)
{
    for (int i = 0; i < node->nic_count; i++) {
        struct nic *nic = &node->nics[i];
        bool by_name = nic_filter_admits(filter, nic->name);
        bool by_interface = nic->interface[0] ? nic_filter_admits(filter, nic->interface) : by_name;
        nic->excluded |=
            filter && *filter == '^' ? !by_name || !by_interface : !by_name && !by_interface;
    }
    node_pair(node);
}

static void find_domains(struct node *node)
{
    int sets[NODE_MAX_GPUS];
    memset(sets, -1, sizeof sets);
    for (int a = 0; a < node->gpu_count; a++)
        for (int b = 0; b < a; b++)
            if (node->gpus[a].links[b])
                sets_join(sets, a, b);
    node->domain_count = 0;
    for (int i = 0; i < node->gpu_count; i++) {
        int first = sets_find(sets, i);
        node->gpus[i].domain = first == i ? node->domain_count++ : node->gpus[first].domain;
    }
}

void node_domain_sizes(const struct node *node, int sizes[NODE_MAX_GPUS])
{
    memset(sizes, 0, NODE_MAX_GPUS * sizeof *sizes);
    for (int i = 0; i < node->gpu_count; i++)
        sizes[node->gpus[i].domain]++;
}

void node_select_gpus(struct node *node, const int order[], int count)
{
    struct gpu old[NODE_MAX_GPUS];
    for (int i = 0; i < node->gpu_count; i++)
        old[i] = node->gpus[i];
    for (int i = 0; i < count; i++) {
        node->gpus[i] = old[order[i]];
        for (int j = 0; j < NODE_MAX_GPUS; j++)
            node->gpus[i].links[j] = j < count ? old[order[i]].links[order[j]] : 0;
    }
    node->gpu_count = count;
    find_domains(node);
}

void node_keep_gpus(struct node *node, uint64_t keep)
{
    int order[NODE_MAX_GPUS], count = 0;
    for (int i = 0; i < node->gpu_count; i++)
        if (keep >> i & 1)
            order[count++] = i;
    node_select_gpus(node, order, count);
    node_pair(node);
}
