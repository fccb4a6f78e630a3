/* Which rail each NIC of each host is on: by its cable where the fabric was swept, else by subnet.
 */
#ifndef LAUNCHER_BINDING_RAILS_H
#define LAUNCHER_BINDING_RAILS_H

#include "launcher/plan.h"

struct nic_rails {
    bool cabled;                 /* the fabric says so; then the other NICs are not for the job */
    int8_t rails[NODE_MAX_NICS]; /* -1 for none */
};

/* One entry for each host, which the caller frees. NULL without memory. */
struct nic_rails *rails_find(const struct plan *plan);

/* The ports of a fabric host that are on rails, in the order of their names. Returns how many. */
int rails_list_ports(const struct fabric *fabric, int host,
                     const struct fabric_port *ports[NODE_MAX_NICS]);

/* Whether all rails are one InfiniBand subnet. On Ethernet, cables do not tell what is routed. */
bool rails_are_joined(const struct fabric *fabric);

#endif
