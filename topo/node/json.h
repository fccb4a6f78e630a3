/* The words for a NIC's enums, in JSON and in summaries. */
#ifndef TOPO_NODE_JSON_H
#define TOPO_NODE_JSON_H

#include "topo/node/node.h"

extern const char *const nic_state_names[3];
extern const char *const link_layer_names[3];

#endif
