#include "launcher/output/loads.h"

#include "launcher/placement/figures.h"
#include "launcher/placement/locate.h"
#include "launcher/placement/map/map.h"
#include "topo/base/ints.h"

/* `ways` has a row for the hosts' own links, and one for each tier's regions. */
static void add_edge(const struct plan *plan, int host, int peer, double bytes, double *ways,
                     struct loads *loads)
{
    const struct plan_host *from = &plan->hosts[host], *to = &plan->hosts[peer];
    int tiers = plan->has_switches ? locate_tiers(plan, from, to) : 0;
    /* The other end adds the other half. */
    loads->between_hosts += bytes / 2;
    loads->between_blocks += from->block != to->block ? bytes / 2 : 0;
    loads->between_leaves += tiers > 0 ? bytes / 2 : 0;
    loads->between_pods += tiers > 1 ? bytes / 2 : 0;
    loads->detours += locate_detour(plan, from, to) * bytes / 2;
    if (locate_joined_by_nvlink(from, to))
        return;
    ways[host] += bytes;
    for (int tier = 0; tier < tiers; tier++)
        ways[(tier + 1) * plan->host_count + from->region[tier]] += bytes;
}

static void find_busiest(const struct plan *plan, const double *ways, struct loads *loads)
{
    for (int i = 0; i < plan->host_count; i++) {
        const struct plan_host *host = &plan->hosts[i];
        loads->busiest_host = MAX(loads->busiest_host, ways[i]);
        for (int tier = 0; host->fabric_group >= 0 && tier < plan->tier_count; tier++) {
            double bytes = ways[(tier + 1) * plan->host_count + host->region[tier]];
            loads->busiest_way_up =
                MAX(loads->busiest_way_up, bytes / figures_uplinks(plan, host, tier));
        }
    }
}

int loads_measure(const struct plan *plan, const int *host_of, struct loads *loads)
{
    int *slurms = host_of ? NULL : ints_create(plan->rank_count, 0);
    double *ways = calloc((size_t)(plan->tier_count + 1) * plan->host_count, sizeof *ways);
    if (slurms) {
        map_consecutive(plan, NULL, slurms);
        host_of = slurms;
    }
    int result = ways && host_of ? 0 : -1;
    *loads = (struct loads){0};
    for (int rank = 0; result == 0 && rank < plan->rank_count; rank++)
        FOR_EDGES (edge, &plan->traffic, rank)
            if (host_of[rank] != host_of[edge->to])
                add_edge(plan, host_of[rank], host_of[edge->to], edge->weight, ways, loads);
    if (result == 0)
        find_busiest(plan, ways, loads);
    free(slurms);
    free(ways);
    return result;
}
