/* Nests the leaf groups into pods and larger regions, and puts them in tree order. */
#include "topo/fabric/derive/derive.h"

/* Joins each group to the first one in the planes of most of its leaves, so that a stray uplink on
 * one rail cannot fuse two pods. Returns whether any regions merged. */
static bool join_groups(const struct fabric *fabric, const int planes[], int firsts[], int sets[])
{
    bool merged = false;
    for (int i = 0; i < fabric->switch_count; i++)
        firsts[i] = -1;
    for (int rails = fabric->rail_count; rails > 0; rails--) {
        for (int i = 0; i < fabric->group_count; i++) {
            const struct fabric_group *group = &fabric->groups[i];
            int votes[MAX_RAILS], count = 0;
            for (int rail = 0; group->rail_count == rails && rail < fabric->rail_count; rail++) {
                if (group->leaves[rail] < 0)
                    continue;
                int *first = &firsts[planes[group->leaves[rail]]];
                *first = *first < 0 ? i : *first;
                votes[count++] = *first;
            }
            if (count > 0)
                merged |= sets_join(sets, i, ints_mode(votes, count, NULL));
        }
    }
    return merged;
}

/* Names each region after its first host, so that the order does not depend on the source's. */
static void name_regions(struct fabric *fabric, int tier, int sets[], int first_hosts[])
{
    for (int pass = 0; pass < 2; pass++) {
        for (int i = fabric->host_count - 1; i >= 0; i--) {
            const struct fabric_host *host = &fabric->hosts[i];
            /* Regions with only service hosts come last. */
            if (host->group >= 0 && host->compute == pass)
                first_hosts[sets_find(sets, host->group)] = pass ? i : fabric->host_count + i;
        }
    }
    for (int i = 0; i < fabric->group_count; i++)
        fabric->groups[i].region[tier] = first_hosts[sets_find(sets, i)];
}

static int compare_groups(const void *left, const void *right)
{
    const struct fabric_group *a = left, *b = right;
    for (int tier = FABRIC_MAX_TIERS - 1; tier >= 0; tier--)
        if (a->region[tier] != b->region[tier])
            return a->region[tier] - b->region[tier];
    return 0;
}

static void renumber(struct fabric *fabric, int places[])
{
    qsort(fabric->groups, fabric->group_count, sizeof *fabric->groups, compare_groups);
    for (int tier = 0; tier < FABRIC_MAX_TIERS; tier++) {
        for (int i = 0, number = -1, name = -1; i < fabric->group_count; i++) {
            number += fabric->groups[i].region[tier] != name;
            name = fabric->groups[i].region[tier];
            fabric->groups[i].region[tier] = number;
        }
    }
    for (int i = 0; i < fabric->group_count; i++) {
        for (int rail = 0; rail < fabric->rail_count; rail++) {
            if (fabric->groups[i].leaves[rail] < 0)
                continue;
            struct fabric_switch *leaf = &fabric->switches[fabric->groups[i].leaves[rail]];
            places[leaf->group] = i;
            leaf->group = i;
        }
    }
    for (int i = 0; i < fabric->host_count; i++) {
        struct fabric_host *host = &fabric->hosts[i];
        if (host->group >= 0) {
            host->group = places[host->group];
            host->pod = fabric->groups[host->group].region[1];
        }
    }
    fabric->pod_count = fabric->groups[fabric->group_count - 1].region[1] + 1;
}

int derive_regions(struct fabric *fabric, const struct planes *planes)
{
    int *sets = ints_create(fabric->group_count, -1);
    int *scratch = ints_create(fabric->switch_count, -1); /* no fewer than the groups */
    int result = sets && scratch ? 0 : -1;
    if (result == 0 && fabric->group_count > 0) {
        for (int tier = 0; tier < FABRIC_MAX_TIERS; tier++) {
            if (tier == 0 || join_groups(fabric, planes->at[tier], scratch, sets))
                fabric->tier_count = tier + 1;
            name_regions(fabric, tier, sets, scratch);
        }
        renumber(fabric, scratch);
    }
    free(sets);
    free(scratch);
    return result;
}
