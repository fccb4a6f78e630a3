#ifndef LAUNCHER_BINDING_BINDING_H
#define LAUNCHER_BINDING_BINDING_H

#include "launcher/plan.h"

/* Gives each host that has a node its binding, and the plan its rails. Returns -1 without memory.
 */
int binding_assign(struct plan *plan);

/* Whether the plan, and not Slurm or the user, decides the order of a host's GPUs. */
bool binding_orders_gpus(const struct plan *plan, const struct node *node);

/* The position in the host's binding of a local task's first GPU, or -1 without GPUs. `count` gets
 * the number of GPUs that the task drives. */
int binding_task_gpus(const struct plan *plan, const struct plan_host *host, int task, int *count);

/* Whether two hosts' tasks get the same GPUs, CPUs and NICs, so that one description serves both.
 */
bool binding_alike(const struct plan_host *a, const struct plan_host *b);

#endif
