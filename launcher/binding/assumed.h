/* Nodes for planning offline without a node file: one GPU a task, beside the host's adapters in the
 * order of their names. That is enough to see which hosts are cabled differently. */
#ifndef LAUNCHER_BINDING_ASSUMED_H
#define LAUNCHER_BINDING_ASSUMED_H

#include "launcher/plan.h"

#define MAX_ASSUMED_NODES 64

/* Start from {0}. Hosts whose adapters have the same names share a node. */
struct assumed_nodes {
    int count;
    struct node *nodes[MAX_ASSUMED_NODES];
};

/* Gives a node to each host of several tasks on a fabric of several rails. The hosts must all have
 * as many tasks. Returns -1 without memory. */
int assumed_nodes_assign(struct assumed_nodes *assumed, const struct fabric *fabric,
                         struct request_host *hosts, int count);
void assumed_nodes_clear(struct assumed_nodes *assumed);

#endif
