#ifndef RUNTIME_TRANSPORT_FABRIC_H
#define RUNTIME_TRANSPORT_FABRIC_H

#include <stdbool.h>

/* Whether the kernel knows a Slingshot NIC, or an active RDMA port, which includes EFA and
 * Omni-Path. */
bool fabric_is_present(void);

/* Whether that is one of those three, whose own interface only libfabric drives. */
bool fabric_needs_libfabric(void);

#endif
