/* Sums up what the cables can carry: into each group, out of each region, and across the middle. */
#include "topo/fabric/derive/derive.h"

static void sum_host_ports(struct fabric *fabric)
{
    for (int i = 0; i < fabric->port_count; i++) {
        const struct fabric_port *port = &fabric->ports[i];
        if (port->rail < 0)
            continue;
        struct fabric_group *group = &fabric->groups[fabric->switches[port->leaf].group];
        group->host_mbit += (double)port->rate.mbit / group->rail_count;
    }
}

/* Adds up, over all rails, the cables that leave each region. `regions` is scratch, by plane. */
static void sum_uplinks(const struct fabric *fabric, int tier, const int planes[], int regions[],
                        double mbit[])
{
    for (int i = 0; i < fabric->switch_count; i++)
        regions[i] = -1;
    for (int i = 0; i < fabric->switch_count; i++)
        if (fabric->switches[i].group >= 0)
            regions[planes[i]] = fabric->groups[fabric->switches[i].group].region[tier];
    for (int i = 0; i < fabric->link_count; i++) {
        const struct fabric_link *link = &fabric->links[i];
        for (int end = 0; end < 2; end++) {
            int region = regions[planes[link->ends[end]]];
            if (region >= 0 && region != regions[planes[link->ends[!end]]])
                mbit[region] += link->rate.mbit;
        }
    }
}

/* Walks the regions of a tier. `flow` holds, at a region's first group, what its compute hosts can
 * send up through the tiers so far. Turns `mbit` into a figure per rail, and returns the most that
 * can cross a cut through the middle of the regions. */
static double narrow_flow(const struct fabric *fabric, int tier, double mbit[], double flow[])
{
    double total = 0;
    int senders = 0;
    for (int first = 0, next; first < fabric->group_count; first = next) {
        int region = fabric->groups[first].region[tier], rails = 1;
        double sent = 0;
        for (next = first;
             next < fabric->group_count && fabric->groups[next].region[tier] == region; next++) {
            rails = MAX(rails, fabric->groups[next].rail_count);
            sent += flow[next];
            flow[next] = 0;
        }
        flow[first] = MIN(sent, mbit[region]);
        mbit[region] /= rails;
        total += flow[first];
        senders += sent > 0;
    }
    return senders > 1 ? total / 2 : -1;
}

/* A cut through a dragonfly meets only the global links between its two halves. */
static double global_cut_mbit(const struct fabric *fabric)
{
    double total = 0, groups = fabric->pod_count;
    for (int i = 0; i < fabric->link_count; i++)
        total += fabric->links[i].global ? fabric->links[i].rate.mbit : 0;
    int half = fabric->pod_count / 2;
    return total * half * (groups - half) / (groups * (groups - 1) / 2);
}

static int sum_tiers(struct fabric *fabric, const struct planes *planes, int scratch[],
                     double flow[])
{
    struct fabric_index *index = fabric->index;
    for (int i = 0; i < fabric->group_count; i++) {
        const struct fabric_group *group = &fabric->groups[i];
        flow[i] = group->compute ? group->host_mbit * group->rail_count : 0;
        index->bisection_mbit += flow[i] / 2;
    }
    for (int tier = 0; tier < fabric->tier_count; tier++) {
        if (!(index->uplink_mbit[tier] = calloc(fabric->group_count, sizeof(double))))
            return -1;
        sum_uplinks(fabric, tier, planes->at[tier], scratch, index->uplink_mbit[tier]);
        double across = narrow_flow(fabric, tier, index->uplink_mbit[tier], flow);
        if (across >= 0)
            index->bisection_mbit = across;
    }
    if (fabric->shape != FABRIC_TREE)
        index->bisection_mbit = MIN(index->bisection_mbit, global_cut_mbit(fabric));
    for (int i = 0; i < fabric->group_count; i++) {
        struct fabric_group *group = &fabric->groups[i];
        group->uplink_mbit = fabric_uplink_mbit(fabric, 0, i);
        if (group->uplink_mbit > 0)
            group->oversubscription = group->host_mbit / group->uplink_mbit;
    }
    return 0;
}

int derive_capacity(struct fabric *fabric, const struct planes *planes)
{
    int *scratch = ints_create(fabric->switch_count, -1);
    double *flow = calloc(fabric->group_count + 1, sizeof *flow);
    sum_host_ports(fabric);
    int result = scratch && flow ? sum_tiers(fabric, planes, scratch, flow) : -1;
    free(scratch);
    free(flow);
    return result;
}
