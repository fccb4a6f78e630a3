/* What InfiniBand node descriptions and host names say. They are free text, so these are hints. */
#ifndef TOPO_FABRIC_DESCRIPTION_H
#define TOPO_FABRIC_DESCRIPTION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DESCRIPTION_SIZE 128

/* Whether the adapter is built into a switch, as a SHARP aggregation node is. */
bool description_is_switch_part(const char *description);

/* Cuts "host device" after the host, and returns the device, which may be "". Returns NULL, with
 * the text unchanged, if it names no host. */
char *description_split(char *description);

/* Turns "MF0;leaf1:MQM8700/U1" into "leaf1", and a factory text into the GUID, in place. */
void description_to_switch_name(char *description, size_t size, uint64_t guid);

/* A number that is equal for "mlx5_2" and "HCA-3", and rises with them. -1 for no label. */
int device_label(const char *device, int port);

/* Whether two host names differ only in their numbers. */
bool names_alike(const char *a, const char *b);

#endif
