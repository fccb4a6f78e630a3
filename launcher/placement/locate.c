#include "launcher/placement/locate.h"

#include "topo/base/ints.h"
#include "topo/base/table.h"

/* Beyond this many leaf groups in a job, a dragonfly's groups count as equally far apart. */
#define MAX_DRAGONFLY_LEAVES 8192
#define GLOBAL_TIERS 2

/* Live GUIDs beat the name, which a snapshot may lack or have wrong. */
static int find_group(const struct plan *plan, const struct plan_host *host)
{
    const struct fabric *fabric = plan->request.fabric;
    if (fabric->cabled && host->node && !plan->request.offline) {
        uint64_t guids[NODE_MAX_NICS];
        int count = 0;
        for (int i = 0; i < host->node->nic_count; i++)
            if (host->node->nics[i].guid)
                guids[count++] = host->node->nics[i].guid;
        int group = count ? fabric_group_of_guids(fabric, guids, count) : -1;
        if (group >= 0)
            return group;
    }
    return host->fabric_host < 0 ? -1 : fabric->hosts[host->fabric_host].group;
}

static int slurm_block(const struct plan *plan, const struct plan_host *host)
{
    return host->fabric_host < 0 ? -1 : plan->request.fabric->hosts[host->fabric_host].block;
}

static void name_block(const struct plan *plan, struct plan_host *host)
{
    const struct node *live = plan->request.offline ? NULL : host->node;
    if (live && live->nvlink_domain[0]) {
        host->block_name = live->nvlink_domain;
        host->block_is_nvlink = true;
    } else if (slurm_block(plan, host) >= 0) {
        const struct fabric_block *block = &plan->request.fabric->blocks[slurm_block(plan, host)];
        host->block_name = block->name;
        host->block_is_nvlink = !(live && live->links_known) && !block->dims[0];
        host->cell = plan->request.fabric->hosts[host->fabric_host].cell;
        host->dims = host->cell >= 0 ? block->dims : NULL;
    }
}

static int number_blocks(struct plan *plan)
{
    struct table numbers = {0};
    int result = 0;
    for (int i = 0; i < plan->host_count && result == 0; i++) {
        struct plan_host *host = &plan->hosts[i];
        host->block = host->block_name ? table_find_name(&numbers, host->block_name) : -1;
        if (host->block_name && host->block < 0) {
            host->block = plan->block_count++;
            result = table_add_name(&numbers, host->block_name, host->block);
        }
    }
    table_clear(&numbers);
    return result;
}

/* The fabric's number for the region, or -1. Without switches, it is an aggregate of blocks. */
static int fabric_region(const struct plan *plan, const struct plan_host *host, int tier)
{
    const struct fabric *fabric = plan->request.fabric;
    if (plan->has_switches)
        return host->fabric_group < 0 ? -1 : fabric->groups[host->fabric_group].region[tier];
    int block = slurm_block(plan, host);
    return block < 0 ? -1 : fabric->blocks[block].aggregates[tier];
}

static int number_regions(struct plan *plan, int tier)
{
    const struct fabric *fabric = plan->request.fabric;
    int *numbers = calloc(MAX(fabric->group_count, fabric->block_count) + 1, sizeof *numbers);
    if (!numbers)
        return -1;
    for (int i = 0, count = 0; i < plan->host_count; i++) {
        int *number = &numbers[fabric_region(plan, &plan->hosts[i], tier) + 1];
        if (!*number)
            *number = ++count;
        plan->hosts[i].region[tier] = *number - 1;
    }
    free(numbers);
    return 0;
}

static void turn_hops_into_detours(struct plan *plan, const int *groups)
{
    const struct fabric *fabric = plan->request.fabric;
    int direct = fabric->shape == FABRIC_DRAGONFLY ? 1 : 3;
    uint8_t *entry = plan->leaf_detours;
    for (int a = 0; a < plan->leaf_count; a++)
        for (int b = 0; b < plan->leaf_count; b++, entry++) {
            bool global =
                *entry > direct && fabric_group_tiers(fabric, groups[a], groups[b]) == GLOBAL_TIERS;
            *entry = global ? MIN(*entry - direct, DOMAIN_DISTANCE - GLOBAL_TIERS - 1) : 0;
            plan->has_detours |= global;
        }
}

static int measure_dragonfly(struct plan *plan)
{
    int *groups = ints_create(plan->host_count, -1), result = groups ? 0 : -1;
    for (int i = 0; groups && i < plan->host_count; i++) {
        groups[plan->hosts[i].region[0]] = plan->hosts[i].fabric_group;
        plan->leaf_count = MAX(plan->leaf_count, plan->hosts[i].region[0] + 1);
    }
    if (groups && plan->leaf_count <= MAX_DRAGONFLY_LEAVES) {
        plan->leaf_detours = fabric_group_hops(plan->request.fabric, groups, plan->leaf_count);
        if (plan->leaf_detours)
            turn_hops_into_detours(plan, groups);
        else
            result = -1;
    }
    free(groups);
    return result;
}

int locate_hosts(struct plan *plan)
{
    const struct fabric *fabric = plan->request.fabric;
    for (int i = 0; i < plan->host_count; i++) {
        struct plan_host *host = &plan->hosts[i];
        host->fabric_host = fabric ? fabric_find_host(fabric, host->name) : -1;
        host->fabric_group = fabric ? find_group(plan, host) : -1;
        name_block(plan, host);
        if (host->dims) {
            int diameter = host->dims[0] / 2 + host->dims[1] / 2 + host->dims[2] / 2;
            plan->longest_detour = MAX(plan->longest_detour, MIN(diameter - 1, MAX_DETOUR));
        }
        plan->has_switches |= host->fabric_group >= 0;
        plan->has_topology |= host->fabric_group >= 0 || host->block_name;
    }
    if (fabric) {
        int tiers = plan->has_switches ? MAX(fabric->tier_count, 1) : fabric->aggregate_tiers;
        plan->tier_count = MAX(0, MIN(tiers, FABRIC_MAX_TIERS - 1));
    }
    for (int tier = 0; tier < plan->tier_count; tier++)
        if (number_regions(plan, tier) < 0)
            return -1;
    plan->has_detours = plan->longest_detour > 0;
    if (fabric && plan->has_switches && fabric->shape != FABRIC_TREE && measure_dragonfly(plan) < 0)
        return -1;
    return number_blocks(plan);
}
