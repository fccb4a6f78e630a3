/* There is no cabling plan to compare with, so each check compares a thing with its peers. */
#ifndef TOPO_CHECK_CHECK_H
#define TOPO_CHECK_CHECK_H

#include "topo/check/findings.h"
#include "topo/fabric/fabric.h"
#include "topo/node/node.h"

/* Hosts' cables that are swapped, astray or missing. */
void check_rails(const struct fabric *fabric, struct findings *findings);
/* Slow cables, missing uplinks, loops and unnamed adapters. */
void check_links(const struct fabric *fabric, struct findings *findings);

static inline void check_fabric(const struct fabric *fabric, struct findings *findings)
{
    check_rails(fabric, findings);
    check_links(fabric, findings);
}

/* Where Slurm's switches and blocks differ from a sweep's switches and NVML's domains. */
void check_against_slurm(const struct fabric *observed, const struct fabric *slurm,
                         struct findings *findings);

/* Nodes that differ from the others of their model. Each must have a name. */
void check_nodes(const struct node *const nodes[], int count, struct findings *findings);

struct port_text {
    char text[400];
};

/* "mlx5_0 port 1", an Ethernet interface, or the GUID of a port whose description names no device.
 */
struct port_text port_name(const struct fabric_port *port);
/* The far end of its cable: "leaf1 port 9". */
struct port_text leaf_port_name(const struct fabric *fabric, const struct fabric_port *port);

#endif
