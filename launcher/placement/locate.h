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

/* It keeps a distance within a byte. */
#define MAX_DETOUR 200

/* The hops beyond the first between two hosts of one ring or torus. */
static inline int locate_detour(const struct plan_host *a, const struct plan_host *b)
{
    int detour = a->dims && b->dims ? torus_hops(a->dims, a->cell, b->cell) - 1 : 0;
    return detour < 0 ? 0 : detour < MAX_DETOUR ? detour : MAX_DETOUR;
}

/* Between two different hosts at these places. */
static inline int locate_distance(const struct plan *plan, const struct plan_host *a,
                                  const struct plan_host *b)
{
    return (locate_same_block(a, b) ? locate_detour(a, b)
                                    : DOMAIN_DISTANCE + plan->longest_detour) +
           locate_tiers(plan, a, b);
}

#endif
