#ifndef LAUNCHER_BINDING_STEP_CPUS_H
#define LAUNCHER_BINDING_STEP_CPUS_H

#include "launcher/binding/task.h"

/* Keeps those of a whole machine's CPUs that the step has, or none if they cannot be told. All its
 * tasks come to the same set. `threads` limits those of each core; 0 does not. */
void step_cpus_keep(struct node *node, const struct task_request *request, int threads);

#endif
