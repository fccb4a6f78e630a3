#ifndef LAUNCHER_BINDING_BINDING_H
#define LAUNCHER_BINDING_BINDING_H

#include "launcher/plan.h"

/* Gives each host that has a node its binding, and the plan its rails. Returns -1 without memory.
 */
int binding_assign(struct plan *plan);

/* Whether the plan, and not Slurm or the user, decides the order of a host's GPUs. */
bool binding_orders_gpus(const struct plan *plan, const struct node *node);

/* Of a host's `gpus` in their planned order, the position of a local task's first, or -1 without
 * GPUs. `count` gets the number that the task drives. */
int binding_task_gpus(int gpus, int tasks, bool counts_gpus, int task, int *count);

/* The value for NCCL_IB_HCA, or a JSON null if the host has no HCA for the job. */
json_t *binding_hca_list(const struct plan_host *host);

/* ["mlx5_0:1", NUMA node] for each of those HCAs. */
json_t *binding_hca_names(const struct plan_host *host);

/* Whether two hosts' tasks get the same GPUs, CPUs and NICs, so that one description serves both.
 */
bool binding_alike(const struct plan_host *a, const struct plan_host *b);

#endif
