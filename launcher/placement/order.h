#ifndef LAUNCHER_PLACEMENT_ORDER_H
#define LAUNCHER_PLACEMENT_ORDER_H

#include "launcher/plan.h"

/* Sets the plan's order and costs, and the hosts' positions. Slurm's order stays unless another is
 * strictly cheaper. Returns -1 without memory. */
int order_hosts(struct plan *plan);

#endif
