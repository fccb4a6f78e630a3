/* The parts of the live probe. Only hwloc's can fail: what the others cannot learn stays unknown.
 */
#ifndef TOPO_PROBE_PROBES_H
#define TOPO_PROBE_PROBES_H

#include "topo/node/draft.h"

/* `real` is false where HWLOC_XMLFILE or the like describes some other machine. */
int probe_hwloc(struct draft *draft, bool all_cpus, bool *real, struct error *error);

/* Gives a UUID to each NVIDIA GPU that this process may open. Returns whether NVML answered. */
bool probe_nvidia(struct draft *draft);

/* Links the AMD GPUs of each xGMI hive. `pci_devices` is sysfs's folder of them. */
void probe_amd(struct draft *draft, const char *pci_devices);
bool amd_gpu_is_reachable(const struct gpu *gpu);

/* Fills in each RDMA port, and marks as down those that this process cannot open. */
void probe_verbs(struct draft *draft);

#endif
