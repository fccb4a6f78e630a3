#ifndef LAUNCHER_PLACEMENT_LOCATE_H
#define LAUNCHER_PLACEMENT_LOCATE_H

#include "launcher/plan.h"

/* Finds each host's block and regions. Returns -1 without memory. */
int locate_hosts(struct plan *plan);

/* Leaving an NVLink domain costs more than any climb through the switches. */
#define DOMAIN_DISTANCE FABRIC_MAX_TIERS

static inline int locate_tiers(const struct plan *plan, const struct plan_host *a,
                               const struct plan_host *b)
{
    int tiers = 0;
    while (tiers < plan->tier_count && a->region[tiers] != b->region[tiers])
        tiers++;
    return tiers;
}

static inline bool locate_same_block(const struct plan_host *a, const struct plan_host *b)
{
    return a->block >= 0 && a->block == b->block;
}

static inline bool locate_joined_by_nvlink(const struct plan_host *a, const struct plan_host *b)
{
    return locate_same_block(a, b) && a->block_is_nvlink && b->block_is_nvlink;
}

/* It keeps a distance within a byte. */
#define MAX_DETOUR 200

/* Extra hops: those beyond the first within a ring or torus, and between two groups of a dragonfly
 * those beyond what a direct global link takes. */
static inline int locate_detour(const struct plan *plan, const struct plan_host *a,
                                const struct plan_host *b)
{
    if (a->dims && b->dims && a->block == b->block) {
        int detour = torus_hops(a->dims, a->cell, b->cell) - 1;
        return detour < 0 ? 0 : detour < MAX_DETOUR ? detour : MAX_DETOUR;
    }
    return plan->leaf_detours ? plan->leaf_detours[a->region[0] * plan->leaf_count + b->region[0]]
                              : 0;
}

/* Between two different hosts at these places. */
static inline int locate_distance(const struct plan *plan, const struct plan_host *a,
                                  const struct plan_host *b)
{
    return (locate_same_block(a, b) ? 0 : DOMAIN_DISTANCE + plan->longest_detour) +
           locate_tiers(plan, a, b) + locate_detour(plan, a, b);
}

#endif
