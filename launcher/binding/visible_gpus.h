#ifndef LAUNCHER_BINDING_VISIBLE_GPUS_H
#define LAUNCHER_BINDING_VISIBLE_GPUS_H

#include "launcher/binding/variables.h"

/* Finds which of the job's GPUs on this host the task has, and puts the entries of its
 * CUDA_VISIBLE_DEVICES, or of ROCm's list, in their planned order. `kind` is the host's, from the
 * serialized plan.
 *
 * Returns their number, with the NUMA node of each in `numa`. Returns 0, having set nothing, if the
 * task's GPUs cannot be told, or if the user has ordered them. */
int visible_gpus_order(struct variables *variables, const json_t *kind, int numa[NODE_MAX_GPUS]);

#endif
