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

/* Between two different hosts at these places. */
static inline int locate_distance(const struct plan *plan, const struct plan_host *a,
                                  const struct plan_host *b)
{
    return (locate_same_block(a, b) ? 0 : DOMAIN_DISTANCE) + locate_tiers(plan, a, b);
}

#endif
