/* Which device an entry of a task's list of GPUs stands for, where its position cannot tell. */
#ifndef LAUNCHER_BINDING_DEVICES_H
#define LAUNCHER_BINDING_DEVICES_H

#include "topo/node/node.h"

/* As ROCm numbers them: those that the process can open, in the kernel driver's order, which need
 * not be that of PCI. */
struct rocm_gpus {
    int count;
    int minors[NODE_MAX_GPUS];
    uint64_t ids[NODE_MAX_GPUS];
};

/* `root` is where /sys and /dev are, or "". */
void devices_list_rocm(const char *root, struct rocm_gpus *gpus);

/* The render minor of an ordinal or a UUID, or -1. */
int devices_find_rocm(const struct rocm_gpus *gpus, const char *entry);

/* Asks NVML for the GPU that holds a MIG instance, or that another entry names. */
int devices_find_parent(const char *entry, int *minor, int *numa);

/* A device cgroup refuses access() too, which unlike open() does not wake the GPU. `path` is what
 * comes before the minor number. */
bool devices_is_denied(const char *root, const char *path, int minor);

#endif
