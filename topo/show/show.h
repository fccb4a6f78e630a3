/* Nodes and fabrics as text, as pictures and for Slurm. Those that return an int give 0, or -1 if
 * memory or the stream failed. */
#ifndef TOPO_SHOW_SHOW_H
#define TOPO_SHOW_SHOW_H

#include <stdio.h>

#include "topo/fabric/fabric.h"
#include "topo/node/node.h"

void node_print(const struct node *node, FILE *out);
int node_draw(const struct node *node, FILE *out);
/* node_to_json(), with a "summary". NULL without memory. */
json_t *node_to_summarised_json(const struct node *node);
/* Dual-port devices count once. */
int node_count_rdma_devices(const struct node *node);

int fabric_print(const struct fabric *fabric, FILE *out);
/* Hosts and leaves that check_fabric() names are marked. */
int fabric_draw(const struct fabric *fabric, FILE *out);

/* topology.conf for topology/tree: a switch for each leaf group, pod and larger region. */
int fabric_export_tree(const struct fabric *fabric, FILE *out);
int fabric_export_blocks(const struct fabric *fabric, FILE *out);

#endif
