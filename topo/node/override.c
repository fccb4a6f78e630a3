#include <string.h>

#include "topo/node/node.h"

static int match_gpu(const struct node *node, int index, const struct node *override)
{
    const struct gpu *gpu = &node->gpus[index];
    for (int i = 0; i < override->gpu_count; i++) {
        const struct gpu *other = &override->gpus[i];
        if ((gpu->bus_id[0] && !strcmp(gpu->bus_id, other->bus_id)) ||
            (gpu->uuid[0] && !strcmp(gpu->uuid, other->uuid)))
            return i;
    }
    /* nvidia-smi's matrix has only positions, which mean something only for the whole node. */
    bool by_position = override->gpu_count == node->gpu_count && !override->gpus[index].bus_id[0] &&
                       !override->gpus[index].uuid[0];
    return by_position ? index : -1;
}

static int match_nic(const struct nic *nic, const struct node *override)
{
    int same_card = -1;
    for (int i = 0; i < override->nic_count; i++) {
        const struct nic *other = &override->nics[i];
        bool same_name = !strcmp(nic->name, other->name) && nic->port == other->port;
        if (!other->bus_id[0] ? same_name : !strcmp(nic->bus_id, other->bus_id)) {
            if (same_name)
                return i;
            same_card = i;
        }
    }
    return same_card;
}

static void override_gpu(struct node *node, struct gpu *gpu, const struct gpu *stated,
                         const int nic_matches[], const struct node *override)
{
    if (stated && stated->numa >= 0)
        gpu->numa = stated->numa;
    for (int i = 0; i < node->nic_count; i++) {
        int match = nic_matches[i];
        if (stated && stated->pinned && match >= 0 && stated->nic == match) {
            gpu->nic = i;
            gpu->pinned = true;
        }
        /* A bare list of pairs says nothing about paths. */
        if (override->numa_count == 0 && stated && stated->pinned)
            continue;
        if (stated && match >= 0)
            gpu->nic_path[i] = stated->nic_path[match];
        else if (gpu->nic_path[i] >= PATH_PHB && gpu->numa != node->nics[i].numa)
            gpu->nic_path[i] = PATH_SYS;
        else if (gpu->nic_path[i] == PATH_SYS && gpu->numa >= 0)
            gpu->nic_path[i] = PATH_NODE;
    }
}

void node_apply_override(struct node *node, const struct node *override)
{
    int nic_matches[NODE_MAX_NICS];
    for (int i = 0; i < node->nic_count; i++) {
        int match = nic_matches[i] = match_nic(&node->nics[i], override);
        if (match >= 0 && override->nics[match].numa >= 0)
            node->nics[i].numa = override->nics[match].numa;
    }
    for (int i = 0; i < node->gpu_count; i++) {
        int match = match_gpu(node, i, override);
        override_gpu(node, &node->gpus[i], match < 0 ? NULL : &override->gpus[match], nic_matches,
                     override);
    }
    node_pair(node);
}
