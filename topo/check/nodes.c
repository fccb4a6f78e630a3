#include "topo/base/ints.h"
#include "topo/check/check.h"

static int rdma_ports(const struct node *node)
{
    int count = 0;
    for (int i = 0; i < node->nic_count; i++)
        count += node->nics[i].rdma;
    return count;
}

static int mix(int hash, int value)
{
    return (int)(((uint32_t)hash + (uint32_t)value + 1) * 2654435761U >> 1);
}

static int count_links(const struct node *node, int gpu)
{
    int links = 0;
    for (int i = 0; i < node->gpu_count; i++)
        links += node->gpus[gpu].links[i];
    return links;
}

/* Equal for nodes that should be built alike. */
static int hash_model(const struct node *node)
{
    int hash = mix(mix(node->links_known, node->gpu_count), rdma_ports(node));
    for (const char *at = node->gpu_count ? node->gpus[0].model : ""; *at; at++)
        hash = mix(hash, *at);
    return hash;
}

static int hash_state(const struct node *node)
{
    int hash = 0;
    for (int i = 0; i < node->gpu_count; i++)
        hash = mix(mix(hash, node->gpus[i].nic), count_links(node, i));
    for (int i = 0; i < rdma_ports(node); i++)
        hash = mix(hash, node->nics[i].state == NIC_DOWN);
    return hash;
}

static void compare_with_peer(const struct node *node, const struct node *peer,
                              struct findings *findings)
{
    bool any_down = false;
    for (int i = 0; i < MIN(rdma_ports(node), peer->nic_count); i++) {
        const struct nic *nic = &node->nics[i];
        if (nic->state != NIC_DOWN || peer->nics[i].state != NIC_ACTIVE)
            continue;
        findings_add(findings, "port-down", node->name,
                     "%s port %d is down, but up on %s; check its cable", nic->name, nic->port,
                     peer->name);
        any_down = true;
    }
    for (int i = 0; i < MIN(node->gpu_count, peer->gpu_count); i++) {
        int nic = node->gpus[i].nic, usual = peer->gpus[i].nic;
        if (count_links(node, i) < count_links(peer, i))
            findings_add(
                findings, "few-gpu-links", node->name,
                "GPU %d has fewer links to other GPUs than on %s; see nvidia-smi nvlink -s", i,
                peer->name);
        if (!any_down && nic != usual && nic >= 0 && usual >= 0 && usual < node->nic_count)
            findings_add(findings, "odd-pairing", node->name,
                         "GPU %d pairs with %s, but on %s with the NIC that is %s here; if its PCI "
                         "tree misleads, give the pairs in a node override",
                         i, node->nics[nic].name, peer->name, node->nics[usual].name);
    }
}

/* This much shows on a single node. */
static void check_near_nics(const struct node *node, struct findings *findings)
{
    for (int i = 0; i < node->gpu_count; i++) {
        const struct gpu *gpu = &node->gpus[i];
        if (gpu->nic >= 0 && gpu->nic_path[gpu->nic] <= PATH_PXB)
            continue;
        for (int j = 0; j < node->nic_count; j++) {
            const struct nic *nic = &node->nics[j];
            if (nic->rdma && nic->state == NIC_DOWN && gpu->nic_path[j] <= PATH_PXB) {
                findings_add(findings, "port-down", node->name,
                             "%s port %d, beside GPU %d, is down, so that GPU has no NIC near it; "
                             "check its cable",
                             nic->name, nic->port, i);
                break;
            }
        }
    }
}

static void check_model(const struct node *const nodes[], int count, int first, int models[],
                        int states[], struct findings *findings)
{
    int model = models[first], members = 0, peer = first;
    for (int i = first; i < count; i++)
        if (models[i] == model)
            states[members++] = hash_state(nodes[i]);
    int usual = ints_mode(states, members, NULL);
    while (models[peer] != model || hash_state(nodes[peer]) != usual)
        peer++;
    for (int i = first; i < count; i++) {
        if (models[i] != model)
            continue;
        size_t before = findings->count;
        compare_with_peer(nodes[i], nodes[peer], findings);
        if (findings->count == before)
            check_near_nics(nodes[i], findings);
        models[i] = -1;
    }
}

/* On Ethernet a rail is a subnet. Only nodes that were probed live know their addresses. */
static void check_subnets(const struct node *const nodes[], int count, struct findings *findings)
{
    const struct netif_list **lists = calloc(count + 1, sizeof *lists);
    int16_t(*rails)[MAX_RAILS] = calloc(count + 1, sizeof *rails);
    bool probed = lists && rails && count > 1;
    findings->incomplete |= !lists || !rails;
    for (int i = 0; probed && i < count; i++)
        probed = (lists[i] = &nodes[i]->netifs)->count > 0;
    int rail_count = probed ? netif_find_rails(lists, count, rails) : 0;
    findings->incomplete |= rail_count < 0;
    for (int rail = 0; rail < rail_count; rail++) {
        int peer = 0;
        while (peer < count - 1 && rails[peer][rail] < 0)
            peer++;
        for (int i = 0; i < count; i++)
            if (rails[i][rail] < 0)
                findings_add(findings, "missing-rail", nodes[i]->name,
                             "has no interface on rail %d, the network of %s on %s; check that "
                             "link and its address",
                             rail, lists[peer]->items[rails[peer][rail]].name, nodes[peer]->name);
    }
    free(lists);
    free(rails);
}

void check_nodes(const struct node *const nodes[], int count, struct findings *findings)
{
    int *models = ints_create(count, 0), *states = ints_create(count, 0);
    findings->incomplete |= !models || !states;
    for (int i = 0; models && i < count; i++)
        models[i] = hash_model(nodes[i]);
    for (int i = 0; models && states && i < count; i++)
        if (models[i] >= 0)
            check_model(nodes, count, i, models, states, findings);
    check_subnets(nodes, count, findings);
    free(models);
    free(states);
}
