#include "topo/fabric/summary.h"

#include "topo/base/array.h"

struct fabric_summary fabric_summarise(const struct fabric *fabric)
{
    struct fabric_summary summary = {0};
    for (int i = 0; i < fabric->host_count; i++)
        summary.compute_hosts += fabric->hosts[i].compute;
    for (int i = 0; i < fabric->port_count; i++)
        summary.unnamed_ports += fabric->ports[i].host < 0;
    for (int i = 0; i < fabric->switch_count; i++) {
        summary.leaf_switches += fabric->switches[i].host_ports > 0;
        summary.storage_switches += fabric->switches[i].storage;
    }
    for (int i = 0; i < fabric->block_count; i++) {
        const int *dims = fabric->blocks[i].dims;
        summary.rings += torus_is_ring(dims);
        summary.toruses += dims[0] && !torus_is_ring(dims);
    }
    double pod_mbit = 0;
    for (int i = 0, pod = -1; i < fabric->group_count; i++) {
        const struct fabric_group *group = &fabric->groups[i];
        if (!group->compute)
            continue;
        summary.groups++;
        summary.pods += group->region[1] != pod;
        pod_mbit = (group->region[1] == pod ? pod_mbit : 0) + group->host_mbit;
        pod = group->region[1];
        double uplink = fabric->tier_count > 2 ? fabric_uplink_mbit(fabric, 1, pod) : 0;
        if (uplink > 0)
            summary.pod_oversubscription = MAX(summary.pod_oversubscription, pod_mbit / uplink);
        summary.oversubscription = MAX(summary.oversubscription, group->oversubscription);
    }
    return summary;
}
