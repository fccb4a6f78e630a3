#ifndef LAUNCHER_BINDING_CPUS_H
#define LAUNCHER_BINDING_CPUS_H

#include "launcher/plan.h"

/* For each local task, {"cpus": "0-3,64-67", "memory": NUMA node}, with either left out where it
 * stays as it is. The list is empty if the plan binds nothing on the host. NULL without memory. */
json_t *cpus_describe(const struct plan *plan, const struct plan_host *host);

/* The value for NCCL_IB_HCA, or a JSON null if the host has no HCA for the job. */
json_t *binding_hca_list(const struct plan_host *host);

#endif
