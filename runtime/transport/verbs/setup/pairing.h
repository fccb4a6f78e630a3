/* Tells a node's compute ports from its storage ports, by where they sit on the PCI bus. */
#ifndef RUNTIME_TRANSPORT_VERBS_SETUP_PAIRING_H
#define RUNTIME_TRANSPORT_VERBS_SETUP_PAIRING_H

#include "runtime/transport/verbs/device/port.h"

/* Entry i of `list` is the i-th open port. If each GPU has fast ports under its own host bridge,
 * only those that are nearest to some GPU stay chosen. */
void pairing_keep_near_gpus(const struct rdma_port *ports, int count, struct netif_list *list);

#endif
