#ifndef TOPO_PROBE_THROTTLE_H
#define TOPO_PROBE_THROTTLE_H

#include <stddef.h>

/* Why NVML says that a GPU's clocks are held down, as a comma list in `text`. The GPU is named by
 * UUID, PCI address or NVML's index. Returns the number of reasons, or -1 if NVML cannot say. It is
 * in libvendors.la, which needs only libc. */
int gpu_throttle_reasons(const char *gpu, char *text, size_t size);

#endif
