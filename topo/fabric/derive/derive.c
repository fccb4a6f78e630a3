#include "topo/fabric/derive/derive.h"

static int find_planes(const struct fabric *fabric, struct planes *planes)
{
    int highest = 0;
    for (int i = 0; i < fabric->switch_count; i++)
        highest = MAX(highest, fabric->switches[i].level);
    for (int tier = 0; tier < FABRIC_MAX_TIERS; tier++) {
        int *sets = planes->at[tier] = ints_create(fabric->switch_count, -1);
        if (!sets)
            return -1;
        if (tier > MAX(highest, 2)) { /* Nothing is left to join. */
            memcpy(sets, planes->at[tier - 1], fabric->switch_count * sizeof *sets);
            continue;
        }
        for (int i = 0; tier > 0 && i < fabric->link_count; i++) {
            const int *ends = fabric->links[i].ends;
            int level = MAX(fabric->switches[ends[0]].level, fabric->switches[ends[1]].level);
            if ((fabric->links[i].global ? 2 : level) <= tier &&
                !derive_is_storage_link(fabric, ends[0], ends[1]))
                sets_join(sets, ends[0], ends[1]);
        }
        /* A parent precedes its members, so it is already final. */
        for (int i = 0; i < fabric->switch_count; i++)
            sets[i] = sets[i] < 0 ? i : sets[sets[i]];
    }
    return 0;
}

static int check_levels(const struct fabric *fabric, struct error *error)
{
    for (int i = 0; i < fabric->switch_count; i++)
        if (fabric->switches[i].level == FABRIC_MAX_TIERS)
            return error_set(error, "switch %s is in tier %d, past the limit of %d tiers",
                             fabric->switches[i].name, FABRIC_MAX_TIERS + 1, FABRIC_MAX_TIERS);
    return 0;
}

int fabric_derive(struct fabric *fabric, struct error *error)
{
    if (derive_order(fabric, error) < 0)
        return -1;
    if (derive_shared(fabric) < 0 || derive_storage(fabric) < 0 || derive_groups(fabric) < 0 ||
        derive_levels(fabric) < 0 || derive_global_links(fabric) < 0)
        return error_no_memory(error);
    if (check_levels(fabric, error) < 0)
        return -1;
    derive_aggregates(fabric);
    struct planes planes = {0};
    bool failed = find_planes(fabric, &planes) < 0 || derive_rails(fabric, &planes) < 0 ||
                  derive_regions(fabric, &planes) < 0;
    derive_shape(fabric);
    failed = failed || derive_capacity(fabric, &planes) < 0 || derive_index(fabric) < 0;
    for (int tier = 0; tier < FABRIC_MAX_TIERS; tier++)
        free(planes.at[tier]);
    return failed ? error_no_memory(error) : 0;
}
