#ifndef LAUNCHER_BINDING_GPU_LIST_H
#define LAUNCHER_BINDING_GPU_LIST_H

#include "launcher/binding/variables.h"

/* Sets CUDA_VISIBLE_DEVICES to `gpus`, a list of [index in PCI order, PCI address]. Returns false,
 * having set nothing, if the task was not given those GPUs. */
bool gpu_list_set(struct variables *variables, const json_t *gpus);

#endif
