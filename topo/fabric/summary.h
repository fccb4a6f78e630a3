/* A fabric in figures. */
#ifndef TOPO_FABRIC_SUMMARY_H
#define TOPO_FABRIC_SUMMARY_H

#include "topo/fabric/fabric.h"

struct fabric_summary {
    int compute_hosts;
    int groups, pods;  /* those with compute hosts */
    int leaf_switches; /* every switch with a host or an unnamed adapter on it */
    int storage_switches;
    int rings, toruses; /* among the blocks */
    int unnamed_ports;
    /* Hosts' bandwidth over the uplinks', in the worst compute group or pod; 0 where unknown. */
    double oversubscription, pod_oversubscription;
};

struct fabric_summary fabric_summarise(const struct fabric *fabric);

#endif
