/* Sets of CPU or NUMA numbers, as topology files spell them. hwloc's parsers trust their input, so
 * these vet it first. The caller frees the result, which is NULL for a malformed text. */
#ifndef TOPO_BASE_CPUSET_H
#define TOPO_BASE_CPUSET_H

#include <hwloc.h>

/* "0x000000ff,,0x0000000f" or "ff,00000000,0000000f". A start of "0xf...f" makes it infinite. */
hwloc_bitmap_t cpuset_from_mask(const char *text, int limit);
/* "0-23,48-71". For both, every number must be below `limit`. */
hwloc_bitmap_t cpuset_from_list(const char *text, int limit);

#endif
