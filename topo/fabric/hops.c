/* Breadth-first search from 64 leaf groups at once, each with a bit of its own. */
#include "topo/base/array.h"
#include "topo/fabric/fabric.h"

#define BATCH 64

struct search {
    const struct fabric *fabric;
    const int *groups;
    int count;
    uint64_t *reached, *fresh, *next; /* by switch */
};

static int first_leaf(const struct fabric *fabric, int group)
{
    for (int rail = 0; group >= 0 && rail < fabric->rail_count; rail++)
        if (fabric->groups[group].leaves[rail] >= 0)
            return fabric->groups[group].leaves[rail];
    return -1;
}

/* Returns whether any search has come further. */
static bool spread(struct search *search)
{
    const struct fabric *fabric = search->fabric;
    uint64_t any = 0;
    for (int i = 0; i < fabric->link_count; i++) {
        const int *ends = fabric->links[i].ends;
        search->next[ends[0]] |= search->fresh[ends[1]];
        search->next[ends[1]] |= search->fresh[ends[0]];
    }
    for (int i = 0; i < fabric->switch_count; i++) {
        search->fresh[i] = fabric->switches[i].storage ? 0 : search->next[i] & ~search->reached[i];
        search->reached[i] |= search->fresh[i];
        search->next[i] = 0;
        any |= search->fresh[i];
    }
    return any != 0;
}

static void search_batch(struct search *search, int first, uint8_t *hops)
{
    const struct fabric *fabric = search->fabric;
    memset(search->reached, 0, fabric->switch_count * sizeof *search->reached);
    for (int i = first; i < MIN(first + BATCH, search->count); i++)
        if (first_leaf(fabric, search->groups[i]) >= 0)
            search->reached[first_leaf(fabric, search->groups[i])] |= UINT64_C(1) << (i - first);
    memcpy(search->fresh, search->reached, fabric->switch_count * sizeof *search->fresh);
    for (int depth = 1; depth <= UINT8_MAX && spread(search); depth++)
        for (int i = 0; i < search->count; i++) {
            int leaf = first_leaf(fabric, search->groups[i]);
            for (uint64_t bits = leaf < 0 ? 0 : search->fresh[leaf]; bits; bits &= bits - 1)
                hops[(size_t)i * search->count + first + __builtin_ctzll(bits)] = (uint8_t)depth;
        }
}

uint8_t *fabric_group_hops(const struct fabric *fabric, const int groups[], int count)
{
    size_t switches = fabric->switch_count;
    uint64_t *masks = calloc(3 * switches + 1, sizeof *masks);
    uint8_t *hops = masks ? calloc(count + 1, count + 1) : NULL;
    for (int first = 0; hops && first < count; first += BATCH)
        search_batch(
            &(struct search){fabric, groups, count, masks, masks + switches, masks + 2 * switches},
            first, hops);
    free(masks);
    return hops;
}
