#ifndef LAUNCHER_BINDING_GPU_ORDER_H
#define LAUNCHER_BINDING_GPU_ORDER_H

#include "topo/node/node.h"

/* Improves an order of a node's GPUs, of which GPU i is on rails[i] (-1 where unknown). NVLink
 * domains stay whole. Given `wanted`, position i gets rail wanted[i], and an NVLink ring is the
 * second aim. With NULL, the ring comes first, and rails ascend as far as it lets them. */
void gpu_order(const struct node *node, const int *rails, const int *wanted, int *order);

#endif
